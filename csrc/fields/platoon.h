// Cars in one lane behind a recorded leader, driven by any car-following law.
// The state is a column of positions and a column of speeds.
#pragma once
#include "fields/lane.h"

namespace pineugode::PINEUGODE_TARGET {

template <class Law>
class PlatoonField {
 public:
  static constexpr bool kLanesAreAgents = Law::kLanesAreAgents;

  HOST_DEVICE explicit PlatoonField(Tile& tile)
      : tile_(tile), law_(tile, tile.job.inputs + Lane::kLawInputs, tile.job.settings + 1),
        lane_(tile) {}

  HOST_DEVICE int components() const { return 2; }
  HOST_DEVICE int size() const { return 2 * tile_.stride; }
  HOST_DEVICE size_t memo_size() const { return law_.memo_size(); }
  DEVICE int offset(int car, int component) const { return component * tile_.stride + car; }
  DEVICE int nonnegative_from() const { return tile_.stride; }  // Cars do not reverse.

  DEVICE void prepare() const {
    law_.prepare();
    lane_.prepare();
  }

  template <class Update>
  DEVICE void evaluate(double time, const float* state, float*, float* memo, Update update) const {
    const int stride = tile_.stride;
    lane_.place_leaders(time);
    law_.evaluate(
        memo, [&](int i) { return lane_.following(state, i); },
        [=](int i, Pack acceleration) {
          update(i, Lane::forward_part(load(state + stride + i)));
          update(stride + i, acceleration);
        });
  }

  DEVICE void pull_back(double time, const float* state, const float* memo, const float* slope_grad,
                        float* state_grad) const {
    const Lane::Moment now = lane_.place_leaders(time);
    law_.pull_back(
        memo, [&](int i) { return lane_.following(state, i); }, slope_grad + tile_.stride,
        [&](int i, Following grad) {
          grad.speed += load(slope_grad + i);
          lane_.pull_back(state, i, grad, state_grad);
        });
    lane_.pass_ahead(now, state_grad);
  }

  DEVICE void write_grads() const {
    law_.write_grads();
    lane_.write_grads();
  }

 private:
  const Tile& tile_;
  Law law_;
  Lane lane_;
};

}  // namespace pineugode::PINEUGODE_TARGET
