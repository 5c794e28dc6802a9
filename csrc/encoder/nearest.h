// Each agent's nearest others within its scene, by trying them all. A row of the result has their
// 64-bit indices, nearest first, and then the agent's own as filler.
#pragma once
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Nearest {
 public:
  static constexpr bool kLanesAreAgents = true;

  HOST_DEVICE explicit Nearest(Tile& tile)
      : tile_(tile), ranks_(static_cast<int>(tile.job.settings[0])),
        reach_(static_cast<float>(tile.job.settings[1])), position_(tile, tile.job.inputs[0]),
        squares_(tile.fast.take(size_t{1} * ranks_ * tile.stride)),
        found_(tile.fast.take(size_t{1} * ranks_ * tile.stride)) {}

  DEVICE void forward() const {
    position_.read();
    team::each_pack(tile_.count, [&](int i) { search(i); });
    int64_t* rows = tile_.rows(reinterpret_cast<int64_t*>(tile_.job.output), ranks_);
    team::each(tile_.count, [&](int agent) {
      for (int k = 0; k < ranks_; ++k)
        rows[agent * ranks_ + k] = tile_.first + static_cast<int>(found_[k * tile_.stride + agent]);
    });
  }

 private:
  DEVICE void search(int i) const {
    const Points own{position_(0, i), position_(1, i)};
    for (int k = 0; k < ranks_; ++k) {
      store(squares_ + k * tile_.stride + i, Pack(reach_ * reach_));
      store(found_ + k * tile_.stride + i, lane_numbers() + static_cast<float>(i));
    }
    const int last_scene = tile_.scene_of(smaller(i + kLanes, tile_.count) - 1);
    for (int scene = tile_.scene_of(i); scene <= last_scene; ++scene) {
      const int begin = tile_.scene_begin(scene), end = tile_.scene_begin(scene + 1);
      const Mask in_scene = !lanes_below(begin - i) && lanes_below(end - i);
      for (int other = begin; other < end; ++other) {
        const Points offset = spread(read_point(position_.column(0) + other, tile_.stride)) - own;
        const Mask counts = in_scene && other_lanes(other - i);
        insert(i, select(counts, offset.dot(offset), Pack(INFINITY)), static_cast<float>(other));
      }
    }
  }

  // From the far end, so that it can stop at the first rank that no lane gives up.
  DEVICE void insert(int i, Pack square, Pack other) const {
    for (int k = ranks_ - 1; k >= 0; --k) {
      const int at = k * tile_.stride + i, before = k ? at - tile_.stride : at;
      const Mask gives_way = square < load(squares_ + at);
      if (!lane_bits(gives_way)) return;
      const Mask moves_down = square < (k ? load(squares_ + before) : Pack(0.f));
      const auto update = [&](float* list, Pack entry) {
        store(list + at,
              select(moves_down, load(list + before), select(gives_way, entry, load(list + at))));
      };
      update(squares_, square), update(found_, other);
    }
  }

  const Tile& tile_;
  int ranks_;
  float reach_;
  Columns<2> position_;
  float *squares_, *found_;
};

}  // namespace pineugode::PINEUGODE_TARGET
