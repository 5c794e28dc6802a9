// The graph neural ODE: agents move with their velocity, which the network changes.
#pragma once
#include "laws/graph_network.h"

namespace pineugode::PINEUGODE_TARGET {

class GraphField : public GraphNetwork {
 public:
  static constexpr bool kLanesAreAgents = false;

  HOST_DEVICE explicit GraphField(Tile& tile) : GraphNetwork(tile) {}

  template <class Update>
  DEVICE void evaluate(double, const float* state, float* slope, float* memo, Update update) const {
    locate([&](int agent) { return read_motion(state + offset(agent, 0)); });
    GraphNetwork::evaluate(state, slope, memo, update, [&](int slot, Point acceleration) {
      return Motion{surroundings().motion(slot).velocity, acceleration};
    });
  }

  DEVICE void pull_back(double, const float* state, float* memo, const float* slope_grad,
                        float* state_grad) const {
    locate([&](int agent) { return read_motion(state + offset(agent, 0)); });
    GraphNetwork::pull_back(
        memo, slope_grad, state_grad,
        [&](int slot) { return read_point(entries_at(slope_grad, slot) + 2); },
        [&](int slot, Motion grad) {
          return Motion{grad.position, grad.velocity + read_point(entries_at(slope_grad, slot))};
        });
  }
};

}  // namespace pineugode::PINEUGODE_TARGET
