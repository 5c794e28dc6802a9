// For each pack of agents, the walls that can be within the cutoff, so that distant ones cost
// nothing per step. A list holds while its pack stays inside the box that it was made for.
#pragma once
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class NearWalls {
 public:
  HOST_DEVICE NearWalls(Tile& tile, const Array& walls, const Array& spans, float cutoff)
      : tile_(tile), walls_(walls.value), wall_count_(static_cast<int>(walls.size / 4)),
        cutoff_(cutoff), spans_(tile, spans), boxes_(tile.fast.take(4 * packs())),
        counts_(tile.fast.take<int>(packs())),
        lists_(tile.bulk.take<int>(size_t{1} * packs() * wall_count_)) {}

  DEVICE bool empty() const { return wall_count_ == 0; }

  DEVICE void prepare() const {
    spans_.read();
    team::each(packs(), [&](int pack) { boxes_[4 * pack] = INFINITY; });
  }

  // Calls visit(wall, which lanes it applies to) for the pack that starts at agent i.
  template <class Visit>
  DEVICE void each(int i, Points position, Visit visit) const {
    if (empty()) return;
    const int pack = i / kLanes;
    int* list = lists_ + int64_t{pack} * wall_count_;
    // A diverged agent must not spoil the box of those beside it.
    const Mask counted = (lane_numbers() < Pack(static_cast<float>(tile_.count - i))) &
                         (position.x == position.x) & (position.y == position.y);
    const Points low = spread(read_point(boxes_ + 4 * pack));
    const Points high = spread(read_point(boxes_ + 4 * pack + 2));
    if (lane_bits(counted & ((position.x < low.x) | (position.x > high.x) | (position.y < low.y) |
                             (position.y > high.y))))
      relist(i, position, counted, list);
    for (int k = 0; k < counts_[pack]; ++k) {
      const Pack wall(static_cast<float>(list[k]));
      visit(walls_ + 4 * list[k], (wall >= spans_(kBegin, i)) & (wall < spans_(kEnd, i)));
    }
  }

  // Calls visit(wall) for those near one agent, whose pack `each` has just seen. It ignores the
  // spans, and the reach may exceed the cutoff.
  template <class Visit>
  DEVICE void each_within(int agent, Point position, float reach, Visit visit) const {
    const int pack = agent / kLanes;
    const int* list = lists_ + int64_t{pack} * wall_count_;
    const bool listed = reach <= cutoff_;
    const Point from = position - Point{reach, reach}, to = position + Point{reach, reach};
    for (int k = 0, count = listed ? counts_[pack] : wall_count_; k < count; ++k) {
      const int wall = listed ? list[k] : k;
      if (may_touch(wall, from, to)) visit(walls_ + 4 * wall);
    }
  }

 private:
  enum { kBegin, kEnd };
  static constexpr float kSlack = 4.f;  // metres that a pack may move before it needs a new list

  HOST_DEVICE int packs() const { return tile_.stride / kLanes; }

  DEVICE bool may_touch(int wall, Point from, Point to) const {
    const Point a = read_point(walls_ + 4 * wall), b = read_point(walls_ + 4 * wall + 2);
    return !((a.x < from.x && b.x < from.x) || (a.x > to.x && b.x > to.x) ||
             (a.y < from.y && b.y < from.y) || (a.y > to.y && b.y > to.y));
  }

  DEVICE void relist(int i, Points position, Mask counted, int* list) const {
    const auto highest = [&](Pack x) { return lane_max(select(counted, x, Pack(-INFINITY))); };
    const Point low{-highest(-position.x) - kSlack, -highest(-position.y) - kSlack};
    const Point high{highest(position.x) + kSlack, highest(position.y) + kSlack};
    const Point from = low - Point{cutoff_, cutoff_}, to = high + Point{cutoff_, cutoff_};
    const int begin = static_cast<int>(spans_.column(kBegin)[i]);
    const int end = static_cast<int>(spans_.column(kEnd)[i + kLanes - 1]);
    sync_lanes();
    const int count =
        list_where(begin, end, list, [&](int wall) { return may_touch(wall, from, to); });
    if (is_first_lane()) {
      const int pack = i / kLanes;
      write_point(boxes_ + 4 * pack, low);
      write_point(boxes_ + 4 * pack + 2, high);
      counts_[pack] = count;
    }
    sync_lanes();
  }

  const Tile& tile_;
  const float* walls_;
  int wall_count_;
  float cutoff_;
  Columns<2> spans_;  // Each agent's first wall and end wall; they never decrease.
  float* boxes_;
  int *counts_, *lists_;
};

}  // namespace pineugode::PINEUGODE_TARGET
