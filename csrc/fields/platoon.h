// Cars in one lane behind a recorded leader, driven by any car-following law.
// The state is a column of positions and a column of speeds.
#pragma once
#include "laws/following.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

template <class Law>
class PlatoonField {
 public:
  static constexpr bool kLanesAreAgents = Law::kLanesAreAgents;

  HOST_DEVICE explicit PlatoonField(Tile& tile)
      : tile_(tile), law_(tile, tile.job.inputs + kLawInputs, tile.job.settings + 1),
        length_(tile, tile.job.inputs[kLength]), follows_car_(tile.fast.take(tile.stride)),
        leader_(tile.fast.take(size())), ahead_grad_(tile.take_for_backward(size())),
        leader_rate_(1 / tile.job.settings[0]),
        leader_samples_(tile.job.inputs[kLeader].size / (2 * int64_t{tile.job.batch.scenes})) {}

  HOST_DEVICE int components() const { return 2; }
  HOST_DEVICE int size() const { return 2 * tile_.stride; }
  HOST_DEVICE int memo_size() const { return law_.memo_size(); }
  DEVICE int offset(int car, int component) const { return component * tile_.stride + car; }
  DEVICE int nonnegative_from() const { return tile_.stride; }  // Cars do not reverse.

  DEVICE void prepare() const {
    law_.prepare();
    length_.read();
    team::each(tile_.count,
               [&](int car) { follows_car_[car] = car > tile_.scene_begin(tile_.scene_of(car)); });
  }

  DEVICE void evaluate(double time, const float* state, float* slope, float* memo) const {
    const int stride = tile_.stride;
    place_leaders(time);
    law_.evaluate(
        memo, [&](int i) { return following(state, i); },
        [=](int i, Pack acceleration) {
          store(slope + i, forward_part(load(state + stride + i)));
          store(slope + stride + i, acceleration);
        });
  }

  DEVICE void pull_back(double time, const float* state, const float* memo, const float* slope_grad,
                        float* state_grad) const {
    const int stride = tile_.stride;
    place_leaders(time);
    law_.pull_back(
        memo, [&](int i) { return following(state, i); }, slope_grad + stride,
        [&](int i, Following grad) {
          const Pack speed_grad = grad.speed + grad.closing + load(slope_grad + i);
          store(state_grad + i, -grad.gap);
          store(state_grad + stride + i, only_if(load(state + stride + i) > 0.f, speed_grad));
          store(ahead_grad_ + i, grad.gap);
          store(ahead_grad_ + stride + i, only_if(ahead(state, stride, i) > 0.f, -grad.closing));
          add_to(length_.grad(0) + i, -grad.gap);
        });
    team::each_pack(stride, [&](int i) {
      const Mask is_followed = load(follows_car_ + i + 1) > 0.f;
      for (int column = 0; column <= stride; column += stride)
        add_to(state_grad + column + i, only_if(is_followed, load(ahead_grad_ + column + i + 1)));
    });
    float* leader_grad = tile_.job.inputs[kLeader].grad;
    each_leader(time, [&](int slot, int64_t before, int64_t after, float fraction) {
      leader_grad[before] += (1.f - fraction) * ahead_grad_[slot];
      leader_grad[after] += fraction * ahead_grad_[slot];
    });
  }

  DEVICE void write_grads() const {
    law_.write_grads();
    length_.write_grads();
  }

 private:
  enum { kState, kLeader, kLength, kLawInputs };

  static DEVICE Pack forward_part(Pack speed) { return at_least(speed, Pack(0.f)); }

  // Visits both components of each leader: the slot of its first follower, the recorded samples
  // on either side of `time`, and how far it is between them.
  template <class Visit>
  DEVICE void each_leader(double time, Visit visit) const {
    const double samples = time * leader_rate_;
    const int64_t whole = static_cast<int64_t>(samples);
    const int64_t sample = whole < leader_samples_ - 1 ? whole : leader_samples_ - 2;
    const float fraction = static_cast<float>(samples - sample);
    const int64_t row = 2 * int64_t{tile_.job.batch.scenes};
    const int64_t first = sample * row + 2 * int64_t{tile_.first_scene};
    team::each(tile_.scenes, [&](int platoon) {
      const int car = tile_.scene_begin(platoon);
      if (car == tile_.scene_begin(platoon + 1)) return;
      for (int c = 0; c < 2; ++c)
        visit(offset(car, c), first + 2 * platoon + c, first + row + 2 * platoon + c, fraction);
    });
  }

  DEVICE void place_leaders(double time) const {
    const float* path = tile_.job.inputs[kLeader].value;
    each_leader(time, [&](int slot, int64_t before, int64_t after, float fraction) {
      leader_[slot] = path[before] + fraction * (path[after] - path[before]);
    });
  }

  DEVICE Pack ahead(const float* state, int column, int i) const {
    return select(load(follows_car_ + i) > 0.f, load(state + column + i - 1),
                  load(leader_ + column + i));
  }

  DEVICE Following following(const float* state, int i) const {
    const Pack speed = forward_part(load(state + tile_.stride + i));
    return {ahead(state, 0, i) - load(state + i) - length_(0, i), speed,
            speed - forward_part(ahead(state, tile_.stride, i))};
  }

  const Tile& tile_;
  Law law_;
  Columns<1> length_;
  float* follows_car_;  // 0 for a platoon's first follower
  float *leader_, *ahead_grad_;
  double leader_rate_;
  int64_t leader_samples_;
};

}  // namespace pineugode::PINEUGODE_TARGET
