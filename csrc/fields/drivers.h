// Cars in one lane whose drivers are a network with two fading memories, behind a guard.
// The columns of the state are the memories, then position and speed.
#pragma once
#include "fields/lane.h"
#include "laws/driver_network.h"
#include "laws/guard.h"

namespace pineugode::PINEUGODE_TARGET {

class DriverField {
 public:
  static constexpr bool kLanesAreAgents = false;

  HOST_DEVICE explicit DriverField(Tile& tile)
      : tile_(tile), lane_(tile), layers_(tile, tile.job.inputs + Lane::kLawInputs),
        guard_(tile.job.settings + 3), short_rate_(static_cast<float>(1 / tile.job.settings[1])),
        long_rate_(static_cast<float>(1 / tile.job.settings[2])),
        wanted_grad_(tile.take_for_backward(tile.stride)) {}

  HOST_DEVICE int components() const { return 2 + kMemories; }
  HOST_DEVICE int size() const { return components() * tile_.stride; }
  // The accelerations that the network wanted, then its own memo.
  HOST_DEVICE size_t memo_size() const { return tile_.stride + layers_.memo_size(); }
  DEVICE int offset(int car, int component) const {
    return (component < 2 ? kMemories + component : component - 2) * tile_.stride + car;
  }
  DEVICE int nonnegative_from() const { return offset(0, 1); }  // Cars do not reverse.

  DEVICE void prepare() const {
    layers_.prepare();
    lane_.prepare();
  }

  template <class Update>
  DEVICE void evaluate(double time, const float* state, float*, float* memo, Update update) const {
    const int stride = tile_.stride, position = offset(0, 0), speed = offset(0, 1);
    float* seen = memo + stride;
    lane_.place_leaders(time);
    team::each_pack(stride, [&](int i) {
      const Following car = lane_.following(state + position, i);
      const Pack felt[kFelt] = {log_of(at_least(car.gap, Pack(0.f)) + kSoftening),
                                log_of(car.speed + kSoftening), car.closing};
      for (int c = 0; c < kFelt; ++c) store(seen + c * stride + i, felt[c]);
      UNROLLED
      for (int m = 0; m < kMemories; ++m) {
        const Pack change = felt[m % kFelt] - load(state + m * stride + i);
        store(seen + (kFelt + m) * stride + i, change);
        update(m * stride + i, rate(m) * change);
      }
    });
    layers_.evaluate(seen, [&](int i, Pack wanted) {
      const Guard::Slope allowed = guard_.evaluate(lane_.following(state + position, i), wanted);
      store(memo + i, wanted);
      update(position + i, allowed.advance);
      update(speed + i, allowed.acceleration);
    });
  }

  DEVICE void pull_back(double time, const float* state, const float* memo, const float* slope_grad,
                        float* state_grad) const {
    const int stride = tile_.stride, position = offset(0, 0), speed = offset(0, 1);
    const Lane::Moment now = lane_.place_leaders(time);
    team::each_pack(stride, [&](int i) {
      store(wanted_grad_ + i, guard_.wanted_grad(lane_.following(state + position, i),
                                                 load(memo + i), load(slope_grad + speed + i)));
    });
    layers_.pull_back(memo + stride, wanted_grad_, [&](int i) {
      Pack felt_grad[kFelt];
      for (int c = 0; c < kFelt; ++c) felt_grad[c] = layers_.seen_grad(c, i);
      UNROLLED
      for (int m = 0; m < kMemories; ++m) {
        const Pack change_grad =
            layers_.seen_grad(kFelt + m, i) + rate(m) * load(slope_grad + m * stride + i);
        felt_grad[m % kFelt] += change_grad;
        store(state_grad + m * stride + i, -change_grad);
      }
      const Following car = lane_.following(state + position, i);
      Following grad = guard_.following_grad(
          car, load(memo + i), {load(slope_grad + position + i), load(slope_grad + speed + i)});
      grad.gap += only_if(car.gap > 0.f, felt_grad[0] / (car.gap + kSoftening));
      grad.speed += felt_grad[1] / (car.speed + kSoftening);
      grad.closing += felt_grad[2];
      lane_.pull_back(state + position, i, grad, state_grad + position);
    });
    lane_.pass_ahead(now, state_grad + position);
  }

  DEVICE void write_grads() const {
    layers_.write_grads();
    lane_.write_grads();
  }

 private:
  static constexpr int kFelt = 3, kMemories = 2 * kFelt;
  static constexpr float kSoftening = 3.f;  // in m and in m/s

  DEVICE float rate(int memory) const { return memory < kFelt ? short_rate_ : long_rate_; }

  const Tile& tile_;
  Lane lane_;
  DriverLayers<kFelt + kMemories> layers_;
  Guard guard_;
  float short_rate_, long_rate_;
  float* wanted_grad_;
};

}  // namespace pineugode::PINEUGODE_TARGET
