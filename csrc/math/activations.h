// The networks' activations and their slopes.
#pragma once
#include "device/device.h"

namespace pineugode::PINEUGODE_TARGET {

DEVICE Pack tanh_slope(Pack tanh_value) { return 1.f - tanh_value * tanh_value; }

// A ReLU whose corner is a parabola over [-1/2, 1/2], so that its slope is continuous.
// Its value is slope x rise. It takes x + 1/2, as the half can often join a bias.
struct Ramp {
  Pack slope, rise;

  DEVICE explicit Ramp(Pack shifted)
      : slope(at_most(at_least(shifted, Pack(0.f)), Pack(1.f))), rise(shifted - .5f * slope) {}

  DEVICE Pack value() const { return slope * rise; }
};

DEVICE Pack ramp_slope_from(Pack ramp_value) {
  return at_most(sqrt_of(2.f * ramp_value), Pack(1.f));
}

}  // namespace pineugode::PINEUGODE_TARGET
