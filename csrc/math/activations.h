// The networks' activations and their slopes.
#pragma once
#include "device/device.h"

namespace pineugode::PINEUGODE_TARGET {

DEVICE Pack tanh_slope(Pack tanh_value) { return 1.f - tanh_value * tanh_value; }

// A ReLU whose corner is a parabola over [-1/2, 1/2], so that its slope is continuous.
DEVICE Pack ramp_slope(Pack x) { return at_most(at_least(x + .5f, Pack(0.f)), Pack(1.f)); }
DEVICE Pack ramp(Pack x) { return at_least(.5f * ramp_slope(x) * ramp_slope(x), x); }
DEVICE Pack ramp_slope_from(Pack ramp_value) {
  return at_most(sqrt_of(2.f * ramp_value), Pack(1.f));
}

}  // namespace pineugode::PINEUGODE_TARGET
