// What a driver sees.
//
// A car-following law has the methods of a field (solvers/rollout.h), but its `evaluate` and
// `pull_back` reach the cars through callbacks, a pack at a time, so it fuses with their owner.
#pragma once
#include "device/device.h"

namespace pineugode::PINEUGODE_TARGET {

// At this gap or less, in m, a law brakes as hard as it may.
constexpr float kContactGap = 1e-3f;

struct Following {
  Pack gap, speed, closing;
};

}  // namespace pineugode::PINEUGODE_TARGET
