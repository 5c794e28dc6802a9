// Running totals by a whole team: Brent and Kung's scan, over groups of 64.
#pragma once
#include "device/device.h"

namespace pineugode::PINEUGODE_TARGET {

// Replaces each value by the sum of those up to and including it.
OUTLINED void sum_prefixes(int* values, int count) {
  constexpr int kGroup = 64;
  // A level's entries are the last of every `step` values.
  const auto each_group = [=](int64_t step, auto body) {
    const int entries = static_cast<int>(count / step);
    team::each(divide_up(entries, kGroup), [=](int group) {
      body(values + (group * kGroup + 1) * step - 1, smaller(kGroup, entries - group * kGroup),
           group);
    });
  };
  int64_t step = 1;
  for (; step < count; step *= kGroup)
    each_group(step, [=](int* first, int entries, int) {
      for (int k = 0, total = 0; k < entries; ++k) first[k * step] = total += first[k * step];
    });
  for (step /= kGroup * kGroup; step; step /= kGroup)
    each_group(step, [=](int* first, int entries, int group) {
      const int before = group ? first[-step] : 0;
      for (int k = 0; k < smaller(entries, kGroup - 1); ++k) first[k * step] += before;
    });
}

}  // namespace pineugode::PINEUGODE_TARGET
