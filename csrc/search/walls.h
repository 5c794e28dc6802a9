// The walls near an agent or a pack of them, through a tree of boxes. A cell list would hold a long
// wall once per cell, in memory that the host cannot size without waiting for the device.
//
// Level 0 has each wall's box, and box k of a level holds boxes 16 k to 16 k + 15 of the one below.
// Sixteen boxes are stored together, as four columns. pineugode/ops/_walls.py builds the tree.
#pragma once
#include "math/box.h"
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
    const Points span = is_shared() ? spread(Point{0.f, static_cast<float>(count_)})
                                    : load_points(spans_ + i, tile_.stride);
    const Box<Pack> own = Box<Pack>{position, position}.widened(reach);
    const Box<Pack> all = walls_.boxes ? box_around(position, counted).widened(reach) : own;
    search(
        is_shared() ? 0 : static_cast<int>(spans_[i]),
        is_shared() ? count_ : static_cast<int>(spans_[tile_.stride + i + kLanes - 1]),
        [&](const float* boxes) { return meeting(all, boxes); },
        [&](Box<float> box) { return lane_bits(counted & !own.misses(spread(box))); },
        [&](int wall) {
          const Pack index(static_cast<float>(wall));
          visit(walls_.value + 4 * wall, (index >= span.x) & (index < span.y));
        });
  }

  // Calls visit(a wall's ends) for one agent, where all scenes share the walls.
  template <class Visit>
  DEVICE void each_near(Point position, float reach, Visit visit) const {
    const Box<float> own = Box<float>{position, position}.widened(reach);
    search(
        0, count_,
        // On a GPU the other lanes are busy with agents of their own.
        [&](const float* boxes) { return kMaxWorkers == 1 ? meeting(spread(own), boxes) : kAll; },
        [&](Box<float> box) { return !own.misses(box); },
        [&](int wall) { visit(walls_.value + 4 * wall); });
  }

 private:
  static constexpr int kLevelBits = 4, kFanOut = 1 << kLevelBits;
  static constexpr unsigned kAll = (1u << kFanOut) - 1;

  HOST_DEVICE bool is_shared() const { return begins_.size == 2; }

  // Which of sixteen boxes meet one.
  static DEVICE unsigned meeting(const Box<Pack>& box, const float* boxes) {
    unsigned bits = 0;
    for (int k = 0; k < kFanOut; k += kLanes)
      bits |= lane_bits(!box.misses(
                  {load_points(boxes + k, kFanOut), load_points(boxes + 2 * kFanOut + k, kFanOut)}))
              << k;
    return bits & kAll;
  }

  // The levels lie from the top down, each in the room of a full tree's: 1 + 16 + ... sixteens.
  DEVICE const float* siblings(int level, int box) const {
    const int above = 0x111111 & ((1 << kLevelBits * (top_ - level)) - 1);
    return walls_.boxes + 4 * kFanOut * (above + (box >> kLevelBits));
  }

  DEVICE Box<float> box_of(int level, int box) const {
    if (walls_.boxes) {
      const float* x = siblings(level, box) + box % kFanOut;
      return {read_point(x, kFanOut), read_point(x + 2 * kFanOut, kFanOut)};
    }
    const Point a = read_point(walls_.value + 4 * box), b = read_point(walls_.value + 4 * box + 2);
    return {{a.x < b.x ? a.x : b.x, a.y < b.y ? a.y : b.y},
            {a.x > b.x ? a.x : b.x, a.y > b.y ? a.y : b.y}};
  }

  // Visits the walls in order, but for those in boxes that fail a quick test of sixteen, or
  // `meets`.
  template <class MayMeet, class Meets, class Visit>
  DEVICE void search(int wall, int end, MayMeet may_meet, Meets meets, Visit visit) const {
    for (int level = top_; wall < end;) {
      const int shift = kLevelBits * level;
      int box = wall >> shift;
      const unsigned left = walls_.boxes ? may_meet(siblings(level, box)) >> box % kFanOut : 1;
      box = left ? box + lowest_bit(left) : box | (kFanOut - 1);
      if (left && box << shift < end && meets(box_of(level, box))) {
        if (level) {
          wall = wall > box << shift ? wall : box << shift, --level;
          continue;
        }
        visit(box);
      }
      wall = (box + 1) << shift;
      level = smaller(top_, lowest_bit(wall) / kLevelBits);
    }
  }

  const Tile& tile_;
  const Array &begins_, &walls_;
  int count_, top_ = 0;
  float* spans_;  // Two columns: each agent's first wall and end wall.
};

}  // namespace pineugode::PINEUGODE_TARGET
