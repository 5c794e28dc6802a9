// The graph neural ODE around a guide, with avoidance. A row of the state is (x, w, latent).
//
//   v                     = w + guide(time)
//   slopes of (w, latent) = the network's at (x, v, latent), but a prescribed agent keeps its w
//   slope of x            = v, steered clear of other agents and of walls
#pragma once
#include "fields/guide.h"
#include "fields/steering.h"
#include "laws/graph_network.h"

namespace pineugode::PINEUGODE_TARGET {

class SteeredField : public GraphNetwork {
 public:
  static constexpr bool kLanesAreAgents = false;

  HOST_DEVICE explicit SteeredField(Tile& tile)
      : GraphNetwork(tile), tile_(tile),
        steering_(tile, surroundings(), tile.job.inputs + kSteering,
                  tile.job.settings + kAvoidance) {}

  HOST_DEVICE size_t memo_size() const { return steering_.memo_size() + GraphNetwork::memo_size(); }

  DEVICE void prepare() const {
    GraphNetwork::prepare();
    steering_.prepare();
  }

  template <class Update>
  DEVICE void evaluate(double time, const float* state, float* slope, float* memo,
                       Update update) const {
    locate_guided(state, guide_at(time));
    const float* velocities = steering_.evaluate(memo);
    GraphNetwork::evaluate(
        state, slope, memo + steering_.memo_size(), update, [&](int slot, Point acceleration) {
          return Motion{read_point(velocities + slot, tile_.stride), if_free(slot, acceleration)};
        });
  }

  DEVICE void pull_back(double time, const float* state, float* memo, const float* slope_grad,
                        float* state_grad) const {
    const Guide guide = guide_at(time);
    locate_guided(state, guide);
    steering_.pull_back(memo, [&](int slot) { return read_point(entries_at(slope_grad, slot)); });
    GraphNetwork::pull_back(
        memo + steering_.memo_size(), slope_grad, state_grad,
        [&](int slot) { return if_free(slot, read_point(entries_at(slope_grad, slot) + 2)); },
        [&](int slot, Motion through_network) {
          const Motion grad = through_network + steering_.grad_of(slot);
          guide.pull_back(surroundings().row_at(slot), grad.velocity);
          return grad;
        });
  }

 private:
  enum { kGuide = kInputs, kSteering };
  enum { kRadius, kGuideStep, kAvoidance };

  DEVICE Guide guide_at(double time) const {
    return {tile_, tile_.job.inputs[kGuide], tile_.job.settings[kGuideStep], time};
  }

  DEVICE void locate_guided(const float* state, const Guide& guide) const {
    locate([&](int agent) {
      const Motion own = read_motion(state + offset(agent, 0));
      return Motion{own.position, own.velocity + guide.velocity(tile_.row_of(agent))};
    });
  }

  DEVICE Point if_free(int slot, Point p) const {
    return steering_.is_free(slot) ? p : Point{0.f, 0.f};
  }

  const Tile& tile_;
  Steering steering_;
};

}  // namespace pineugode::PINEUGODE_TARGET
