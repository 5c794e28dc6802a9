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
    length = sqrt_of(squared);
    inverse_length = 1.f / length;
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

// strength x exp(-distance / range), away from another agent or from a wall
struct Repulsion {
  static constexpr float kContactDistance = .01f;
  Pack strength, inverse_range;

  struct Grad {
    Points offset;
    Pack strength, inverse_range;
  };

  DEVICE Points operator()(Points offset) const {
    const Direction away(offset, kContactDistance);
    return offset * (strength * away.inverse_length * exp_of(-away.length * inverse_range));
  }

  DEVICE Grad pull_back(Points offset, Points force_grad) const {
    const Direction away(offset, kContactDistance);
    const Pack decay = exp_of(-away.length * inverse_range);
    // What does not need the exponential is worked out beside it, and scaled at the end.
    const Pack along = force_grad.dot(offset) * away.inverse_length;
    const Pack radial = only_if(away.outside_floor, along * (inverse_range + away.inverse_length));
    const Points offset_grad = (force_grad - offset * radial) * (strength * away.inverse_length);
    return {offset_grad * decay, along * decay, -(along * strength * away.length) * decay};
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
