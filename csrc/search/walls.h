// The walls near an agent or a pack of them, through a tree of boxes. A cell list would hold a long
// wall once per cell, in memory that the host cannot size without waiting for the device.
//
// Box k of a level holds entries 8 k to 8 k + 7 of the level below, and level 0 is the walls. A box
// is stored as its diagonal. pineugode/ops/_walls.py builds the levels, up to one of eight or
// fewer.
#pragma once
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Walls {
 public:
  // `begins` has each scene's first wall and then their number, or two entries if all share them.
  HOST_DEVICE Walls(Tile& tile, const Array& walls, const Array& begins)
      : tile_(tile), begins_(begins), walls_(walls), count_(static_cast<int>(walls.size / 4)),
        spans_(tile.fast.take(is_shared() ? 0 : size_t{2} * tile.stride)) {
    for (int entries = count_; walls.boxes && entries > kFanOut; ++top_)
      entries = divide_up(entries, kFanOut);
  }

  DEVICE bool empty() const { return count_ == 0; }

  DEVICE void prepare() const {
    if (is_shared()) return;
    team::each(tile_.stride, [&](int agent) {
      const int scene = tile_.first_scene + tile_.scene_of(smaller(agent, tile_.count - 1));
      write_point(spans_ + agent, read_point(begins_.value + scene), tile_.stride);
    });
  }

  // Calls visit(a wall's ends, which lanes it applies to) for the pack that starts at agent i.
  template <class Visit>
  DEVICE void each_near(int i, Points position, float reach, Visit visit) const {
    if (empty()) return;
    // A diverged agent would be near every wall.
    const Mask counted = tile_.counted(i) & (position.x == position.x) & (position.y == position.y);
    const Points span = is_shared() ? spread({0.f, static_cast<float>(count_)})
                                    : load_points(spans_ + i, tile_.stride);
    search(
        is_shared() ? 0 : static_cast<int>(spans_[i]),
        is_shared() ? count_ : static_cast<int>(spans_[tile_.stride + i + kLanes - 1]), reach,
        [&](Point low, Point high) {
          return lane_bits(counted & !is_outside(position, spread(low), spread(high)));
        },
        [&](int wall) {
          const Pack index(static_cast<float>(wall));
          visit(walls_.value + 4 * wall, (index >= span.x) & (index < span.y));
        });
  }

  // Calls visit(a wall's ends) for one agent, where all scenes share the walls.
  template <class Visit>
  DEVICE void each_near(Point position, float reach, Visit visit) const {
    search(
        0, count_, reach, [&](Point low, Point high) { return !is_outside(position, low, high); },
        [&](int wall) { visit(walls_.value + 4 * wall); });
  }

 private:
  static constexpr int kLevelBits = 3, kFanOut = 1 << kLevelBits;

  HOST_DEVICE bool is_shared() const { return begins_.size == 2; }

  template <class T>
  static DEVICE auto is_outside(Vector<T> p, Vector<T> low, Vector<T> high) {
    return (p.x < low.x) | (p.x > high.x) | (p.y < low.y) | (p.y > high.y);
  }

  // The levels of boxes lie from the top down, each in the room of a full tree's.
  DEVICE const float* entry(int level, int wall) const {
    const int above = ((kFanOut << kLevelBits * (top_ - level)) - kFanOut) / (kFanOut - 1);
    return level ? walls_.boxes + 4 * (above + (wall >> kLevelBits * level))
                 : walls_.value + 4 * wall;
  }

  // In order, skipping the largest box around the next wall that fails the test.
  template <class Holds, class Visit>
  DEVICE void search(int wall, int end, float reach, Holds holds, Visit visit) const {
    for (int level = top_; wall < end;) {
      const Point a = read_point(entry(level, wall)), b = read_point(entry(level, wall) + 2);
      const Point low{a.x < b.x ? a.x : b.x, a.y < b.y ? a.y : b.y};
      const Point high{a.x > b.x ? a.x : b.x, a.y > b.y ? a.y : b.y};
      if (holds(low - Point{reach, reach}, high + Point{reach, reach})) {
        if (level) {
          --level;
          continue;
        }
        visit(wall);
      }
      wall = ((wall >> kLevelBits * level) + 1) << kLevelBits * level;
      level = smaller(top_, lowest_bit(wall) / kLevelBits);
    }
  }

  const Tile& tile_;
  const Array &begins_, &walls_;
  int count_, top_ = 0;
  float* spans_;  // Two columns: each agent's first wall and end wall.
};

}  // namespace pineugode::PINEUGODE_TARGET
