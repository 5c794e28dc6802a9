// The recorded leaders of a tile's platoons, interpolated at any time.
#pragma once
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Leaders {
 public:
  // The sample before a time, where the tile's leaders are in it, and how far it is to the next.
  struct Moment {
    int64_t sample, first;
    bool is_between;
    float fraction;
  };

  HOST_DEVICE Leaders(Tile& tile, const Array& path, double step)
      : tile_(tile), path_(path), rate_(1 / step), row_(2 * int64_t{tile.job.batch.scenes}),
        samples_(path.size / row_), places_(tile.fast.take<int>(tile.stride)),
        first_places_(tile.fast.take<int>(tile.stride)), placed_(tile.fast.take(2 * tile.stride)),
        are_scattered_(tile.fast.take(1)) {}

  DEVICE void prepare() const {
    team::each(tile_.scenes, [&](int platoon) {
      for (int car = tile_.scene_begin(platoon); car < tile_.scene_begin(platoon + 1); ++car)
        first_places_[car] = 2 * platoon;
    });
    team::each(tile_.count, [&](int car) {
      places_[car] = first_places_[car] - first_places_[car - car % kLanes];
      if (places_[car] >= kLanes) raise_flag(are_scattered_);
    });
  }

  DEVICE Moment at(double time) const {
    const double samples = time * rate_;
    const int64_t whole = static_cast<int64_t>(samples + kOnSample);
    const int64_t sample = whole < samples_ - 1 ? whole : samples_ - 2;
    const int64_t first = sample * row_ + 2 * tile_.first_scene;
    const bool is_between = samples - sample >= kOnSample;
    return {sample, first, is_between, is_between ? static_cast<float>(samples - sample) : 0.f};
  }

  DEVICE void place(const Moment& now) const {
    const float* before = path_.value + now.first;
    const auto place_by = [&](auto read) INLINED {
      team::each_pack(tile_.stride, [&](int i) {
        const float* first = before + first_places_[i];
        const Points from = read(first, places_ + i);
        store_points(placed_ + i, tile_.stride,
                     now.is_between
                         ? from + (read(first + row_, places_ + i) - from) * Pack(now.fraction)
                         : from);
      });
    };
    fetch(path_.value, now, kSamplesAhead);
    if (*are_scattered_ == 0.f && now.first + row_ + 2 * tile_.scenes + kLanes <= path_.size)
      place_by([](const float* x, const int* at) {
        return Points{gather_near(x, at, 0), gather_near(x, at, 1)};
      });
    else
      place_by(
          [](const float* x, const int* at) { return Points{gather(x, at), gather(x + 1, at)}; });
  }

  // The position and speed of each car's leader, for the pack that starts at car i.
  DEVICE Points operator()(int i) const { return load_points(placed_ + i, tile_.stride); }

  // Takes two columns, in which each platoon's first follower has the gradient for its leader.
  DEVICE void pull_back(const Moment& now, const float* grads) const {
    const auto add = [&](float* sample, float share) INLINED {
      team::each(tile_.scenes, [&](int64_t platoon) {
        const int car = tile_.scene_begin(platoon);
        if (car == tile_.scene_begin(platoon + 1)) return;
        float* grad = sample + 2 * platoon;
        write_point(grad, read_point(grad) + read_point(grads + car, tile_.stride) * share);
      });
    };
    fetch(path_.grad, now, -kSamplesAhead);
    fetch(path_.value, now, -4 * kSamplesAhead);  // for the next replay
    add(path_.grad + now.first, 1.f - now.fraction);
    if (now.is_between) add(path_.grad + now.first + row_, now.fraction);
  }

 private:
  static constexpr int kSamplesAhead = 4, kCacheLine = 16;
  static constexpr double kOnSample = 1e-8;  // Less than float32 resolves, and more than rounding.

  // A tile's samples lie too far apart for the hardware to see them coming.
  DEVICE void fetch(const float* array, const Moment& now, int later) const {
    if (now.sample + later < 0 || now.sample + later >= samples_) return;
    for (int k = 0; k < 2 * tile_.scenes + kLanes; k += kCacheLine)
      prefetch(array + now.first + later * row_ + k);
  }

  const Tile& tile_;
  const Array& path_;
  double rate_;
  int64_t row_, samples_;
  // Where a car's leader is in a sample: after that of its pack's first car, and after the tile's.
  int *places_, *first_places_;
  float* placed_;
  float* are_scattered_;  // whether any pack's leaders span more than a pack
};

}  // namespace pineugode::PINEUGODE_TARGET
