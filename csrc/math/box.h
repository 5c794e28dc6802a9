// Upright rectangles, one for all lanes or one for each.
#pragma once
#include "math/vector.h"

namespace pineugode::PINEUGODE_TARGET {

template <class T>
struct Box {
  Vector<T> low, high;

  DEVICE Box widened(T margin) const {
    return {low - Vector<T>{margin, margin}, high + Vector<T>{margin, margin}};
  }

  // False for NaN.
  DEVICE auto misses(const Box& other) const {
    return (high.x < other.low.x) | (low.x > other.high.x) | (high.y < other.low.y) |
           (low.y > other.high.y);
  }
};

DEVICE Box<Pack> spread(Box<float> box) { return {spread(box.low), spread(box.high)}; }

// A diverged agent must not spoil the box of those beside it.
DEVICE Box<Pack> box_around(Points p, Mask lanes) {
  const Mask counted = lanes & (p.x == p.x) & (p.y == p.y);
  const auto highest = [&](Pack x) { return lane_max(select(counted, x, Pack(-INFINITY))); };
  return spread(Box<float>{{-highest(-p.x), -highest(-p.y)}, {highest(p.x), highest(p.y)}});
}

DEVICE Points offset_from(const Box<Pack>& box, Points p) {
  return p - Points{at_most(at_least(p.x, box.low.x), box.high.x),
                    at_most(at_least(p.y, box.low.y), box.high.y)};
}

}  // namespace pineugode::PINEUGODE_TARGET
