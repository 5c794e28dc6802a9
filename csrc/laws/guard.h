// Keeps a car from the one ahead, whatever its driver wants. pineugode/ops/_drivers.py has the
// maths.
#pragma once
#include "laws/following.h"

namespace pineugode::PINEUGODE_TARGET {

class Guard {
 public:
  struct Slope {
    Pack advance, acceleration;
  };

  // A reaction time of zero turns it off.
  HOST_DEVICE explicit Guard(const double* settings)
      : rate_(settings[0] > 0 ? static_cast<float>(1 / settings[0]) : 0.f),
        braking_(static_cast<float>(settings[1])), margin_(static_cast<float>(settings[2])),
        allowance_(static_cast<float>(2 * settings[0] * settings[1])) {}

  DEVICE Slope evaluate(Following car, Pack wanted) const {
    if (rate_ == 0.f) return {car.speed, wanted};
    const Limits most = limits(car);
    return {at_most(car.speed, most.advance),
            at_most(wanted, at_least(most.acceleration, hardest()))};
  }

  // The gradient for what the driver wanted.
  DEVICE Pack wanted_grad(Following car, Pack wanted, Pack acceleration_grad) const {
    if (rate_ == 0.f) return acceleration_grad;
    return only_if(wanted <= at_least(limits(car).acceleration, hardest()), acceleration_grad);
  }

  DEVICE Following following_grad(Following car, Pack wanted, Slope grad) const {
    if (rate_ == 0.f) return {Pack(0.f), grad.advance, Pack(0.f)};
    const Limits most = limits(car);
    const Mask is_held = car.speed > most.advance;
    const Mask is_braked = (wanted > most.acceleration) & (most.acceleration > hardest());
    const Pack safe_grad = only_if(is_braked, rate_ * grad.acceleration);
    const Pack ahead_grad = safe_grad * (car.speed - car.closing) / most.root;
    const Pack room_grad =
        safe_grad * braking_ / most.root + only_if(is_held, rate_ * grad.advance);
    return {only_if(car.gap > Pack(margin_), room_grad),
            only_if(!is_held, grad.advance) + ahead_grad - safe_grad, -ahead_grad};
  }

 private:
  struct Limits {
    Pack root, advance, acceleration;
  };

  DEVICE Pack hardest() const { return Pack(-1.5f * braking_); }

  DEVICE Limits limits(Following car) const {
    const Pack room = at_least(car.gap - margin_, Pack(0.f)), ahead = car.speed - car.closing;
    const Pack root = sqrt_of(allowance_ * allowance_ + ahead * ahead + 2.f * braking_ * room);
    return {root, rate_ * room, rate_ * (root - allowance_ - car.speed)};
  }

  float rate_, braking_, margin_, allowance_;
};

}  // namespace pineugode::PINEUGODE_TARGET
