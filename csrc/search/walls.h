// The walls near an agent or a pack of them, through a tree of boxes. A cell list would hold a long
// wall once per cell, in memory that the host cannot size without waiting for the device.
//
// Box k of a level holds entries 8 k to 8 k + 7 of the level below, and level 0 is the walls. A box
// is its lowest and highest corner. pineugode/ops/_walls.py builds the levels, up to one of eight
// or fewer.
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
    const Points from = position - spread({reach, reach}), to = position + spread({reach, reach});
    search(
        is_shared() ? 0 : static_cast<int>(spans_[i]),
        is_shared() ? count_ : static_cast<int>(spans_[tile_.stride + i + kLanes - 1]),
        [&](Point low, Point high) {
          return lane_bits(counted & !are_apart(from, to, spread(low), spread(high)));
        },
        [&](int wall) {
          const Pack index(static_cast<float>(wall));
          visit(walls_.value + 4 * wall, (index >= span.x) & (index < span.y));
        });
  }

  // Calls visit(a wall's ends) for one agent, where all scenes share the walls.
  template <class Visit>
  DEVICE void each_near(Point position, float reach, Visit visit) const {
    const Point from = position - Point{reach, reach}, to = position + Point{reach, reach};
    search(
        0, count_, [&](Point low, Point high) { return !are_apart(from, to, low, high); },
        [&](int wall) { visit(walls_.value + 4 * wall); });
  }

 private:
  static constexpr int kLevelBits = 3, kFanOut = 1 << kLevelBits;

  HOST_DEVICE bool is_shared() const { return begins_.size == 2; }

  template <class T>
  static DEVICE auto are_apart(Vector<T> from, Vector<T> to, Vector<T> low, Vector<T> high) {
    return (to.x < low.x) | (from.x > high.x) | (to.y < low.y) | (from.y > high.y);
  }

  // In order, skipping the largest box around the next wall that fails the test.
  template <class Meets, class Visit>
  DEVICE void search(int wall, int end, Meets meets, Visit visit) const {
    for (int level = top_; wall < end;) {
      const int shift = kLevelBits * level;
      if (level) {
        // The levels lie from the top down, each in the room of a full tree's: 8 + 64 + ...
        const int above = 011111110 & ((kFanOut << (kLevelBits * top_ - shift)) - 1);
        const float* box = walls_.boxes + 4 * (above + (wall >> shift));
        if (meets(read_point(box), read_point(box + 2))) {
          --level;
          continue;
        }
      } else {
        const Point a = read_point(walls_.value + 4 * wall),
                    b = read_point(walls_.value + 4 * wall + 2);
        if (meets({a.x < b.x ? a.x : b.x, a.y < b.y ? a.y : b.y},
                  {a.x > b.x ? a.x : b.x, a.y > b.y ? a.y : b.y}))
          visit(wall);
      }
      wall = ((wall >> shift) + 1) << shift;
      level = smaller(top_, lowest_bit(wall) / kLevelBits);
    }
  }

  const Tile& tile_;
  const Array &begins_, &walls_;
  int count_, top_ = 0;
  float* spans_;  // Two columns: each agent's first wall and end wall.
};

}  // namespace pineugode::PINEUGODE_TARGET
