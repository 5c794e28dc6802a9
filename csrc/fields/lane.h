// Cars in one lane behind a recorded leader: what each sees of the one ahead, and the adjoint.
// Their `motion` is a column of positions and a column of speeds.
#pragma once
#include "fields/leaders.h"
#include "laws/following.h"

namespace pineugode::PINEUGODE_TARGET {

class Lane {
 public:
  using Moment = Leaders::Moment;
  enum { kState, kLeader, kLength, kLawInputs };

  HOST_DEVICE explicit Lane(Tile& tile)
      : tile_(tile), leaders_(tile, tile.job.inputs[kLeader], tile.job.settings[0]),
        length_(tile, tile.job.inputs[kLength]), follows_car_(tile.fast.take(tile.stride)),
        ahead_grad_(tile.take_for_backward(2 * tile.stride)) {}

  static DEVICE Pack forward_part(Pack speed) { return at_least(speed, Pack(0.f)); }

  DEVICE void prepare() const {
    leaders_.prepare();
    length_.read();
    team::each(tile_.scenes, [&](int platoon) {
      for (int car = tile_.scene_begin(platoon) + 1; car < tile_.scene_begin(platoon + 1); ++car)
        follows_car_[car] = 1.f;
    });
  }

  DEVICE Moment place_leaders(double time) const {
    const Moment now = leaders_.at(time);
    leaders_.place(now);
    return now;
  }

  DEVICE Following following(const float* motion, int i) const {
    const Pack speed = forward_part(load(motion + tile_.stride + i));
    const Points next = ahead(motion, i);
    return {next.x - load(motion + i) - length_(0, i), speed, speed - forward_part(next.y)};
  }

  // Writes the cars' own share of the gradient, and keeps the rest for `pass_ahead`.
  DEVICE void pull_back(const float* motion, int i, Following grad, float* motion_grad) const {
    const int stride = tile_.stride;
    const Mask moves = load(motion + stride + i) > 0.f, next_moves = ahead(motion, i).y > 0.f;
    store_points(motion_grad + i, stride, {-grad.gap, only_if(moves, grad.speed + grad.closing)});
    store_points(ahead_grad_ + i, stride, {grad.gap, only_if(next_moves, -grad.closing)});
    add_to(length_.grad(0) + i, -grad.gap);
  }

  DEVICE void pass_ahead(const Moment& now, float* motion_grad) const {
    const int stride = tile_.stride;
    team::each_pack(stride, [&](int i) {
      const Points behind{load_after(ahead_grad_ + i), load_after(ahead_grad_ + stride + i)};
      store_points(
          motion_grad + i, stride,
          plus_if(load(follows_car_ + i + 1) > 0.f, load_points(motion_grad + i, stride), behind));
    });
    leaders_.pull_back(now, ahead_grad_);
  }

  DEVICE void write_grads() const { length_.write_grads(); }

 private:
  // The position and speed of the car ahead.
  DEVICE Points ahead(const float* motion, int i) const {
    const Mask follows_car = load(follows_car_ + i) > 0.f;
    const Points leader = leaders_(i);
    return {select(follows_car, load_before(motion + i), leader.x),
            select(follows_car, load_before(motion + tile_.stride + i), leader.y)};
  }

  const Tile& tile_;
  Leaders leaders_;
  Columns<1> length_;
  float* follows_car_;  // 0 for a platoon's first follower
  float* ahead_grad_;
};

}  // namespace pineugode::PINEUGODE_TARGET
