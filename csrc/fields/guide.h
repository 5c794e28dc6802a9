// A velocity for each agent over time: linear between knots, and held after the last.
#pragma once
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Guide {
 public:
  DEVICE Guide(const Tile& tile, const Array& knots, double knot_step, double time)
      : knots_(knots), stride_(int64_t{2} * tile.job.batch.agents) {
    const int64_t last = knots.size / stride_ - 1;
    const double place = time / knot_step;
    const bool held = place + kTolerance >= last;
    const int64_t knot = held ? last : static_cast<int64_t>(place + kTolerance);
    first_ = knot * stride_ + int64_t{2} * tile.first;
    blend_ = held || place - knot < kTolerance ? 0.f : static_cast<float>(place - knot);
  }

  DEVICE Point velocity(int row) const {
    const float* knot = knots_.value + first_ + 2 * row;
    const Point before = read_point(knot);
    return blend_ == 0.f ? before : before + (read_point(knot + stride_) - before) * blend_;
  }

  DEVICE void pull_back(int row, Point grad) const {
    float* knot = knots_.grad + first_ + 2 * row;
    write_point(knot, read_point(knot) + grad * (1.f - blend_));
    if (blend_ != 0.f) write_point(knot + stride_, read_point(knot + stride_) + grad * blend_);
  }

 private:
  static constexpr double kTolerance = 1e-4;  // A time this near a knot, in knots, is on it.

  const Array& knots_;
  int64_t stride_, first_;
  float blend_;
};

}  // namespace pineugode::PINEUGODE_TARGET
