// What a driver sees.
//
// A car-following law has the methods of a field (solvers/rollout.h), but its `evaluate` and
// `pull_back` reach the cars through callbacks, a pack at a time, so it fuses with their owner.
#pragma once
#include "device/device.h"

namespace pineugode::PINEUGODE_TARGET {

struct Following {
  Pack gap, speed, closing;
};

}  // namespace pineugode::PINEUGODE_TARGET
