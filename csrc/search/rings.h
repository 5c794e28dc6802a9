// Sums over a scene's pairs of a term that is opposite for the two sides, each worked out once.
//
// The scene's n agents stand in a ring, and each meets the n / 2 after it. What they owe to those
// moves along the lanes, one lane a meeting. One worker takes the whole scene, so this suits only
// the device whose squads have one.
#pragma once
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Rings {
 public:
  static constexpr bool kUsable = !kWide && kMaxWorkers == 1;
  static constexpr int kFewest = kLanes + kLanes / 2;  // Smaller scenes would leave lanes idle.

  HOST_DEVICE explicit Rings(Tile& tile)
      : tile_(tile), length_(kUsable ? 2 * tile.stride + 2 * kLanes : 0),
        twice_(tile.fast.take(4 * length_)), totals_(tile.fast.take(2 * length_)),
        sums_(tile.fast.take(length_)) {}

  // Zero for the agents of smaller scenes.
  DEVICE Points sums(int i) const { return load_points(sums_ + i, tile_.stride); }

  // Each input is two columns. term(own less the other's, of each input; which lanes count) gives
  // the term, and narrows those lanes to the ones that act.
  template <int kInputs, class Term>
  DEVICE void sum(const float* const (&inputs)[kInputs], Term term) const {
    const int stride = tile_.stride, length = length_;
    // Apart, so that stores have landed before loads that straddle them.
    each_ring([&](int begin, int size) {
      for (int copy = 0; copy < 2; ++copy)
        for (int k = 0; k < kInputs; ++k)
          for (int i = 0; i < size; i += kLanes)
            store_points(twice_ + 2 * k * length + 2 * begin + copy * size + i, length,
                         load_points(inputs[k] + begin + i, stride));
      for (int i = 0; i < 2 * size; i += kLanes)
        store_points(totals_ + 2 * begin + i, length, no_points());
    });
    each_ring([&](int begin, int size) {
      for (int i = 0; i < size; i += kLanes) meet_the_next<kInputs>(2 * begin, i, size, term);
    });
    each_ring([&](int begin, int size) {
      for (int i = 0; i < size; i += kLanes) {
        const float* totals = totals_ + 2 * begin + i;
        const Points sum = load_points(totals, length) + load_points(totals + size, length);
        for (int c = 0; c < 2; ++c) {
          float* kept = sums_ + c * stride + begin + i;
          store(kept, select(lanes_below(size - i), c ? sum.y : sum.x, load(kept)));
        }
      }
    });
  }

 private:
  template <class Body>
  DEVICE void each_ring(Body body) const {
    for (int scene = 0; scene < tile_.scenes; ++scene) {
      const int begin = tile_.scene_begin(scene), size = tile_.scene_begin(scene + 1) - begin;
      if (size >= kFewest) body(begin, size);
    }
  }

  DEVICE void add_total(int at, Points more) const {
    store_points(totals_ + at, length_, load_points(totals_ + at, length_) + more);
  }

  template <int kInputs, class Term>
  DEVICE void meet_the_next(int ring, int i, int size, Term term) const {
    const int length = length_, half = size / 2;
    const float* twice = twice_ + ring + i;
    Points own[kInputs], felt = no_points();
    for (int k = 0; k < kInputs; ++k) own[k] = load_points(twice + 2 * k * length, length);
    // Across an even ring, both sides would meet each other.
    const Mask all = lanes_below(size - i);
    Mask counted = size % 2 ? all : lanes_below(half - i);
    for (int ahead = half; ahead > 0;) {
      const int passed = (ahead - 1) / kLanes * kLanes;
      Points owed = no_points(), carried = no_points();
      repeat<kChains>(ahead - passed, [&]() INLINED {
        Points differences[kInputs];
        for (int k = 0; k < kInputs; ++k)
          differences[k] = own[k] - load_points(twice + 2 * k * length + ahead, length);
        const Points value = term(differences, counted), acting = only_if(counted, value);
        felt = felt + acting, owed = owed - acting;
        carried = {shift_in(owed.x, carried.x), shift_in(owed.y, carried.y)};
        owed = {shift_in(Pack(0.f), owed.x), shift_in(Pack(0.f), owed.y)};
        counted = all, --ahead;
      });
      add_total(ring + i + passed, owed);
      add_total(ring + i + passed + kLanes, carried);
    }
    add_total(ring + i, felt);
  }

  const Tile& tile_;
  int length_;
  float *twice_, *totals_;  // Columns with each ring twice over, so that nothing wraps.
  float* sums_;
};

}  // namespace pineugode::PINEUGODE_TARGET
