// Who is within a radius of one agent, a pack of candidates at a time.
// Indices are slots of the cell list, which depend on the positions alone.
#pragma once
#include "search/cells.h"

namespace pineugode::PINEUGODE_TARGET {

class Surroundings {
 public:
  HOST_DEVICE Surroundings(Tile& tile, double radius)
      : tile_(tile), cells_(tile, radius),
        inverse_square_radius_(static_cast<float>(1 / (radius * radius))),
        motion_(tile.fast.take(size_t{4} * tile.stride)) {}

  HOST_DEVICE float inverse_square_radius() const { return inverse_square_radius_; }
  DEVICE int agent_at(int slot) const { return cells_.agent_at(slot); }
  DEVICE int row_at(int slot) const { return tile_.row_of(agent_at(slot)); }
  DEVICE Motion motion(int slot) const { return read_motion(motion_ + slot, tile_.stride); }
  DEVICE Points positions(int first) const { return load_points(motion_ + first, tile_.stride); }
  DEVICE Points velocities(int first) const {
    return load_points(motion_ + 2 * tile_.stride + first, tile_.stride);
  }

  DEVICE void prepare() const { cells_.prepare(); }

  // Takes motion_of(agent), and calls placed(slot) for each.
  template <class MotionOf, class Placed>
  DEVICE void locate(MotionOf motion_of, Placed placed) const {
    cells_.sort([&](int agent) { return motion_of(agent).position; });
    team::each(tile_.count, [&](int slot) {
      write_motion(motion_ + slot, motion_of(agent_at(slot)), tile_.stride);
      placed(slot);
    });
  }

  // Calls visit(a pack's first slot, its offsets from slot i, which of its lanes are neighbours).
  // An agent at NaN is the neighbour of every candidate, so that divergence shows.
  template <class Visit>
  DEVICE void each_pack_around(int i, Visit visit, bool earlier_only = false) const {
    const Points own = spread(motion(i).position);
    cells_.each_run(i, i, [&](int begin, int end) {
      if (earlier_only) end = smaller(end, i);
      for (int first = begin; first < end; first += kLanes) {
        const Points offset = positions(first) - own;
        visit(first, offset,
              !(offset.dot(offset) * inverse_square_radius_ >= Pack(1.f)) &
                  lanes_below(end - first) & other_lanes(i - first));
      }
    });
  }

 private:
  const Tile& tile_;
  Cells cells_;
  float inverse_square_radius_;
  float* motion_;  // four columns
};

}  // namespace pineugode::PINEUGODE_TARGET
