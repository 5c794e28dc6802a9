// A crowd under the social force. The state is four columns: x, y, vx, vy.
// With `kFormula`, a formula takes the place of the exponential force between walkers.
#pragma once
#include "fields/pushes.h"

namespace pineugode::PINEUGODE_TARGET {

template <bool kFormula>
class CrowdField {
 public:
  static constexpr bool kLanesAreAgents = true;

  HOST_DEVICE explicit CrowdField(Tile& tile)
      : tile_(tile), with_goal_(tile.job.settings[1] != 0), goal_(tile, tile.job.inputs[kGoal]),
        parameters_(tile, tile.job.inputs[kParameterInput]),
        pushes_(tile, parameters_, tile.job.inputs + kPushInputs) {}

  HOST_DEVICE int components() const { return 4; }
  HOST_DEVICE int size() const { return 4 * tile_.stride; }
  HOST_DEVICE size_t memo_size() const { return 0; }
  DEVICE int offset(int agent, int component) const { return component * tile_.stride + agent; }
  DEVICE int nonnegative_from() const { return size(); }

  DEVICE void prepare() const {
    pushes_.prepare();
    goal_.read();
    parameters_.read();
    each_inverted([&](int c, int i) { store(parameters_.column(c) + i, 1.f / parameters_(c, i)); });
  }

  template <class Update>
  DEVICE void evaluate(double, const float* state, float*, float*, Update update) const {
    const int stride = tile_.stride;
    pushes_.evaluate(state, [&](int i, Points force) {
      const Points velocity = load_points(state + 2 * stride + i, stride);
      if (with_goal_) force = force + goal_force(i)(to_goal(state, i), velocity);
      update(i, velocity.x), update(stride + i, velocity.y);
      update(2 * stride + i, force.x), update(3 * stride + i, force.y);
    });
  }

  DEVICE void pull_back(double, const float* state, const float*, const float* slope_grad,
                        float* state_grad) const {
    const int stride = tile_.stride;
    const float* force_grads = slope_grad + 2 * stride;
    pushes_.pull_back(state, force_grads, [&](int i, Points position_grad, Points velocity_grad) {
      velocity_grad = velocity_grad + load_points(slope_grad + i, stride);
      if (with_goal_) {
        const auto grad =
            goal_force(i).pull_back(to_goal(state, i), load_points(state + 2 * stride + i, stride),
                                    load_points(force_grads + i, stride));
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
    pushes_.write_grads();
  }

 private:
  enum { kState, kGoal, kParameterInput, kPushInputs };

  template <class Body>
  DEVICE void each_inverted(Body body) const {
    team::each_pack(tile_.stride, [&](int i) {
      for (int c = kRate; c < kWalkerParameters; c += 2) body(c, i);
    });
  }

  DEVICE Points to_goal(const float* state, int i) const {
    return Points{goal_(0, i), goal_(1, i)} - load_points(state + i, tile_.stride);
  }
  DEVICE GoalForce goal_force(int i) const {
    return {parameters_(kDesiredSpeed, i), parameters_(kRate, i)};
  }

  const Tile& tile_;
  bool with_goal_;
  Columns<2> goal_;
  Columns<kWalkerParameters> parameters_;
  Pushes<kFormula> pushes_;
};

}  // namespace pineugode::PINEUGODE_TARGET
