// Cars in one lane behind a recorded leader: what each sees of the one ahead, and the adjoint.
// Their `motion` is a column of positions and a column of speeds.
#pragma once
#include "laws/following.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Lane {
 public:
  enum { kState, kLeader, kLength, kLawInputs };

  HOST_DEVICE explicit Lane(Tile& tile)
      : tile_(tile), length_(tile, tile.job.inputs[kLength]),
        follows_car_(tile.fast.take(tile.stride)), leader_(tile.fast.take(2 * tile.stride)),
        ahead_grad_(tile.take_for_backward(2 * tile.stride)),
        leader_rate_(1 / tile.job.settings[0]),
        leader_samples_(tile.job.inputs[kLeader].size / (2 * int64_t{tile.job.batch.scenes})) {}

  static DEVICE Pack forward_part(Pack speed) { return at_least(speed, Pack(0.f)); }

  DEVICE void prepare() const {
    length_.read();
    team::each(tile_.count,
               [&](int car) { follows_car_[car] = car > tile_.scene_begin(tile_.scene_of(car)); });
  }

  DEVICE void place_leaders(double time) const {
    const float* path = tile_.job.inputs[kLeader].value;
    each_leader(time, [&](int slot, int64_t before, int64_t after, float fraction) {
      leader_[slot] = path[before] + fraction * (path[after] - path[before]);
    });
  }

  DEVICE Following following(const float* motion, int i) const {
    const Pack speed = forward_part(load(motion + tile_.stride + i));
    return {ahead(motion, 0, i) - load(motion + i) - length_(0, i), speed,
            speed - forward_part(ahead(motion, tile_.stride, i))};
  }

  // Writes the cars' own share of the gradient, and keeps the rest for `pass_ahead`.
  DEVICE void pull_back(const float* motion, int i, Following grad, float* motion_grad) const {
    const int stride = tile_.stride;
    store(motion_grad + i, -grad.gap);
    store(motion_grad + stride + i,
          only_if(load(motion + stride + i) > 0.f, grad.speed + grad.closing));
    store(ahead_grad_ + i, grad.gap);
    store(ahead_grad_ + stride + i, only_if(ahead(motion, stride, i) > 0.f, -grad.closing));
    add_to(length_.grad(0) + i, -grad.gap);
  }

  DEVICE void pass_ahead(double time, float* motion_grad) const {
    const int stride = tile_.stride;
    team::each_pack(stride, [&](int i) {
      const Mask is_followed = load(follows_car_ + i + 1) > 0.f;
      for (int column = 0; column <= stride; column += stride)
        add_to(motion_grad + column + i, only_if(is_followed, load(ahead_grad_ + column + i + 1)));
    });
    float* leader_grad = tile_.job.inputs[kLeader].grad;
    each_leader(time, [&](int slot, int64_t before, int64_t after, float fraction) {
      leader_grad[before] += (1.f - fraction) * ahead_grad_[slot];
      leader_grad[after] += fraction * ahead_grad_[slot];
    });
  }

  DEVICE void write_grads() const { length_.write_grads(); }

 private:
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
        visit(c * tile_.stride + car, first + 2 * platoon + c, first + row + 2 * platoon + c,
              fraction);
    });
  }

  DEVICE Pack ahead(const float* motion, int column, int i) const {
    return select(load(follows_car_ + i) > 0.f, load(motion + column + i - 1),
                  load(leader_ + column + i));
  }

  const Tile& tile_;
  Columns<1> length_;
  float* follows_car_;  // 0 for a platoon's first follower
  float *leader_, *ahead_grad_;
  double leader_rate_;
  int64_t leader_samples_;
};

}  // namespace pineugode::PINEUGODE_TARGET
