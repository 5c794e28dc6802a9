// Who acts on whom in a crowd: the other agents of the same scene, within the cutoff.
#pragma once
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Neighbours {
 public:
  HOST_DEVICE Neighbours(Tile& tile, float cutoff, bool enabled)
      : tile_(tile), cutoff_(cutoff), enabled_(enabled), scene_begin_(tile.fast.take(tile.stride)),
        scene_end_(tile.fast.take(tile.stride)) {}

  DEVICE void prepare() const {
    team::each(tile_.count, [&](int agent) {
      const int scene = tile_.scene_of(agent);
      scene_begin_[agent] = static_cast<float>(tile_.scene_begin(scene));
      scene_end_[agent] = static_cast<float>(tile_.scene_begin(scene + 1));
    });
  }

  // True for NaN, which must spread through its scene rather than vanish.
  DEVICE Mask within_cutoff(Points offset) const {
    return !(offset.dot(offset) > Pack(cutoff_ * cutoff_));
  }

  // Calls visit(j, the offset from j, which lanes j acts on) for the pack that starts at agent i.
  // A pack may span several scenes; each lane then ignores the agents of the others.
  template <class Visit>
  DEVICE void each(const float* state, int i, Visit visit) const {
    if (!enabled_) return;
    const Points position = load_points(state + i, tile_.stride);
    const Pack self = lane_numbers() + static_cast<float>(i);
    const Pack begin = load(scene_begin_ + i), end = load(scene_end_ + i);
    const int last = static_cast<int>(scene_end_[smaller(i + kLanes, tile_.count) - 1]);
    for (int j = static_cast<int>(scene_begin_[i]); j < last; ++j) {
      const Pack other(static_cast<float>(j));
      const Points offset = position - spread(read_point(state + j, tile_.stride));
      visit(j, offset, (other >= begin) & (other < end) & (other != self) & within_cutoff(offset));
    }
  }

 private:
  const Tile& tile_;
  float cutoff_;
  bool enabled_;
  float *scene_begin_, *scene_end_;
};

}  // namespace pineugode::PINEUGODE_TARGET
