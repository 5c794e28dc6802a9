// A crowd under the social force. The state is four columns: x, y, vx, vy.
// With `kFormula`, a formula takes the place of the exponential force between walkers.
#pragma once
#include <type_traits>

#include "fields/near_walls.h"
#include "fields/neighbours.h"
#include "fields/pair_formula.h"
#include "laws/social_force.h"

namespace pineugode::PINEUGODE_TARGET {

template <bool kFormula>
class CrowdField {
 public:
  static constexpr bool kLanesAreAgents = true;

  HOST_DEVICE explicit CrowdField(Tile& tile)
      : tile_(tile), with_goal_(tile.job.settings[1] != 0), goal_(tile, tile.job.inputs[kGoal]),
        parameters_(tile, tile.job.inputs[kParameterInput]),
        walls_(tile, tile.job.inputs[kWalls], tile.job.inputs[kWallSpans], cutoff()),
        neighbours_(tile, cutoff(), tile.job.settings[2] != 0),
        formula_(tile, tile.job.inputs + kFormulaInputs, tile.job.settings + 3) {}

  HOST_DEVICE int components() const { return 4; }
  HOST_DEVICE int size() const { return 4 * tile_.stride; }
  HOST_DEVICE int memo_size() const { return 0; }
  DEVICE int offset(int agent, int component) const { return component * tile_.stride + agent; }
  DEVICE int nonnegative_from() const { return size(); }

  // The relaxation time and both ranges are held as their inverses.
  DEVICE void prepare() const {
    goal_.read();
    parameters_.read();
    walls_.prepare();
    each_inverted([&](int c, int i) { store(parameters_.column(c) + i, 1.f / parameters_(c, i)); });
    neighbours_.prepare();
    if constexpr (kFormula) formula_.prepare();
  }

  DEVICE void evaluate(double, const float* state, float* slope, float*) const {
    const int stride = tile_.stride;
    team::each_pack(stride, [&](int i) {
      const Points position = load_points(state + i, stride);
      const Points velocity = load_points(state + 2 * stride + i, stride);
      Points force = with_goal_ ? goal_force(i)(to_goal(i, position), velocity) : no_points();
      if constexpr (kFormula) {
        force = force + formula_.force(neighbours_, state, i);
      } else {
        const Repulsion from_pair = repulsion(kPairStrength, i);
        neighbours_.each(state, i, [&](int, Points offset, Mask acts) {
          force = force + only_if(acts, from_pair(offset));
        });
      }
      const Repulsion from_wall = repulsion(kWallStrength, i);
      each_wall(i, position, [&](const WallOffset& wall, Mask acts) {
        force = force + only_if(acts, from_wall(wall.offset));
      });
      store_points(slope + i, stride, velocity);
      store_points(slope + 2 * stride + i, stride, force);
    });
  }

  DEVICE void pull_back(double, const float* state, const float*, const float* slope_grad,
                        float* state_grad) const {
    const int stride = tile_.stride;
    const float* force_grads = slope_grad + 2 * stride;
    team::each_pack(stride, [&](int i) {
      const Points position = load_points(state + i, stride);
      const Points force_grad = load_points(force_grads + i, stride);
      Points position_grad = pull_back_walls(position, force_grad, i);
      Points velocity_grad = load_points(slope_grad + i, stride);
      if constexpr (kFormula) {
        const PairFormula::Grad grad = formula_.pull_back(neighbours_, state, force_grads, i);
        position_grad = position_grad + grad.position;
        velocity_grad = velocity_grad + grad.velocity;
      } else {
        position_grad = position_grad + pull_back_pairs(state, force_grads, i);
      }
      if (with_goal_) {
        const Points velocity = load_points(state + 2 * stride + i, stride);
        const auto grad = goal_force(i).pull_back(to_goal(i, position), velocity, force_grad);
        position_grad = position_grad - grad.to_goal;
        velocity_grad = velocity_grad + grad.velocity;
        add_to(goal_.grad(0) + i, grad.to_goal.x);
        add_to(goal_.grad(1) + i, grad.to_goal.y);
        add_to(parameters_.grad(kDesiredSpeed) + i, grad.desired_speed);
        add_to(parameters_.grad(kRate) + i, grad.rate);
      }
      store_points(state_grad + i, stride, position_grad);
      store_points(state_grad + 2 * stride + i, stride, velocity_grad);
    });
  }

  DEVICE void write_grads() const {
    each_inverted([&](int c, int i) {
      float* grad = parameters_.grad(c) + i;
      store(grad, -load(grad) * parameters_(c, i) * parameters_(c, i));
    });
    goal_.write_grads();
    parameters_.write_grads();
    if constexpr (kFormula) formula_.write_grads();
  }

 private:
  enum { kState, kGoal, kParameterInput, kWalls, kWallSpans, kFormulaInputs };
  enum { kDesiredSpeed, kRate, kPairStrength, kPairRange, kWallStrength, kWallRange, kParameters };

  struct NoFormula {
    HOST_DEVICE NoFormula(Tile&, const Array*, const double*) {}
  };

  HOST_DEVICE float cutoff() const { return static_cast<float>(tile_.job.settings[0]); }

  template <class Body>
  DEVICE void each_inverted(Body body) const {
    team::each_pack(tile_.stride, [&](int i) {
      for (int c = kRate; c < kParameters; c += 2) body(c, i);
    });
  }

  DEVICE Points to_goal(int i, Points position) const {
    return Points{goal_(0, i), goal_(1, i)} - position;
  }
  DEVICE GoalForce goal_force(int i) const {
    return {parameters_(kDesiredSpeed, i), parameters_(kRate, i)};
  }
  DEVICE Repulsion repulsion(int strength, int i) const {
    return {parameters_(strength, i), parameters_(strength + 1, i)};
  }

  template <class Visit>
  DEVICE void each_wall(int i, Points position, Visit visit) const {
    walls_.each(i, position, [&](const float* segment, Mask applies) {
      const WallOffset wall(position, segment);
      visit(wall, applies & neighbours_.within_cutoff(wall.offset));
    });
  }

  // Each agent gathers from the forces that it felt and from those that it exerted.
  DEVICE Points pull_back_pairs(const float* state, const float* force_grads, int i) const {
    const Repulsion own = repulsion(kPairStrength, i);
    const Points force_grad = load_points(force_grads + i, tile_.stride);
    Repulsion::Grad total{no_points(), Pack(0.f), Pack(0.f)};
    // The force is odd in the offset, so its Jacobian is the same from either side.
    const auto their_grad = [&](int j) {
      return spread(read_point(force_grads + j, tile_.stride));
    };
    if (parameters_.is_shared()) {
      // One pull-back serves both sides. Each pair then counts twice in the parameters' sums.
      neighbours_.each(state, i, [&](int j, Points offset, Mask acts) {
        accumulate(total, own.pull_back(offset, force_grad - their_grad(j)), acts);
      });
      total.strength *= .5f, total.inverse_range *= .5f;
    } else {
      neighbours_.each(state, i, [&](int j, Points offset, Mask acts) {
        const Repulsion theirs{Pack(parameters_.column(kPairStrength)[j]),
                               Pack(parameters_.column(kPairRange)[j])};
        Repulsion::Grad grad = own.pull_back(offset, force_grad);
        grad.offset = grad.offset - theirs.pull_back(offset, their_grad(j)).offset;
        accumulate(total, grad, acts);
      });
    }
    return keep_parameter_grads(total, kPairStrength, i);
  }

  DEVICE Points pull_back_walls(Points position, Points force_grad, int i) const {
    const Repulsion from_wall = repulsion(kWallStrength, i);
    Repulsion::Grad total{no_points(), Pack(0.f), Pack(0.f)};
    each_wall(i, position, [&](const WallOffset& wall, Mask acts) {
      Repulsion::Grad grad = from_wall.pull_back(wall.offset, force_grad);
      grad.offset = wall.pull_back(grad.offset);
      accumulate(total, grad, acts);
    });
    return keep_parameter_grads(total, kWallStrength, i);
  }

  static DEVICE void accumulate(Repulsion::Grad& total, const Repulsion::Grad& grad, Mask acts) {
    total.offset = total.offset + only_if(acts, grad.offset);
    total.strength += only_if(acts, grad.strength);
    total.inverse_range += only_if(acts, grad.inverse_range);
  }

  DEVICE Points keep_parameter_grads(const Repulsion::Grad& total, int strength, int i) const {
    add_to(parameters_.grad(strength) + i, total.strength);
    add_to(parameters_.grad(strength + 1) + i, total.inverse_range);
    return total.offset;
  }

  const Tile& tile_;
  bool with_goal_;
  Columns<2> goal_;
  Columns<kParameters> parameters_;
  NearWalls walls_;
  Neighbours neighbours_;
  std::conditional_t<kFormula, PairFormula, NoFormula> formula_;
};

}  // namespace pineugode::PINEUGODE_TARGET
