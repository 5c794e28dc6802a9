// The three terms of the social force, each beside its adjoint. Masses are 1.
#pragma once
#include "math/vector.h"

namespace pineugode::PINEUGODE_TARGET {

// offset / max(|offset|, floor): a unit vector that shrinks to zero inside the floor.
struct Direction {
  Points offset;
  Pack length, inverse_length;
  Mask outside_floor;

  Direction() = default;
  DEVICE Direction(Points offset, float floor) : offset(offset) {
    const Pack squared = at_least(offset.dot(offset), Pack(floor * floor));
    inverse_length = inverse_root_of(squared);
    length = squared * inverse_length;
    outside_floor = squared > Pack(floor * floor);
  }

  DEVICE Points unit() const { return offset * inverse_length; }

  DEVICE Points pull_back(Points unit_grad) const {
    return (unit_grad - unit() * only_if(outside_floor, unit_grad.dot(unit()))) * inverse_length;
  }
};

// (desired speed x direction of the goal - velocity) / relaxation time
struct GoalForce {
  static constexpr float kArrivalRadius = .5f;
  Pack desired_speed, rate;

  struct Grad {
    Points to_goal, velocity;
    Pack desired_speed, rate;
  };

  DEVICE Points operator()(Points to_goal, Points velocity) const {
    return (Direction(to_goal, kArrivalRadius).unit() * desired_speed - velocity) * rate;
  }

  DEVICE Grad pull_back(Points to_goal, Points velocity, Points force_grad) const {
    const Direction way(to_goal, kArrivalRadius);
    return {way.pull_back(force_grad * (desired_speed * rate)), force_grad * -rate,
            force_grad.dot(way.unit()) * rate,
            force_grad.dot(way.unit() * desired_speed - velocity)};
  }
};

// exp(-distance / range), away from another agent or from a wall. Its strength multiplies the sum.
struct Repulsion {
  static constexpr float kContactDistance = .01f;
  Pack inverse_range, decay_rate;

  // For a strength of one. The range's is that for -1 / range.
  struct Grad {
    Points offset = no_points();
    Pack strength = Pack(0.f), range = Pack(0.f);

    DEVICE void add_if(Mask acts, const Grad& term) {
      offset = plus_if(acts, offset, term.offset);
      strength = plus_if(acts, strength, term.strength);
      range = plus_if(acts, range, term.range);
    }
  };

  DEVICE explicit Repulsion(Pack inverse_range)
      : inverse_range(inverse_range), decay_rate(inverse_range * -kLog2OfE) {}

  DEVICE Points operator()(Points offset) const {
    const Direction away(offset, kContactDistance);
    return offset * (away.inverse_length * exp2_of(away.length * decay_rate));
  }

  DEVICE Grad pull_back(Points offset, Points force_grad) const {
    const Direction away(offset, kContactDistance);
    const Pack decay = exp2_of(away.length * decay_rate), along = force_grad.dot(offset);
    const Pack unit_along = along * away.inverse_length;
    const Pack radial =
        only_if(away.outside_floor, unit_along * (inverse_range + away.inverse_length));
    return {(force_grad - offset * radial) * (away.inverse_length * decay), unit_along * decay,
            along * decay};
  }
};

// From the nearest point of a wall to each position.
struct WallOffset {
  Points offset, along;
  Pack inverse_square;
  Mask beside;

  DEVICE WallOffset(Points position, const float* wall) {
    const Point start = read_point(wall), span = read_point(wall + 2) - start;
    along = spread(span);
    inverse_square = Pack(1.f / (span.dot(span) + 1e-12f));
    const Points from_start = position - spread(start);
    const Pack fraction = from_start.dot(along) * inverse_square;
    beside = (fraction > Pack(0.f)) & (fraction < Pack(1.f));
    offset = from_start - along * at_most(at_least(fraction, Pack(0.f)), Pack(1.f));
  }

  DEVICE Points pull_back(Points offset_grad) const {
    return offset_grad - along * only_if(beside, offset_grad.dot(along) * inverse_square);
  }
};

}  // namespace pineugode::PINEUGODE_TARGET
