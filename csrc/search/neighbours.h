// Who acts on a pack of agents: those of the same scene within the cutoff, one after another.
// Indices are slots of the cell list, and pairs of columns are `stride` apart.
#pragma once
#include <climits>

#include "math/box.h"
#include "search/cells.h"

namespace pineugode::PINEUGODE_TARGET {

class Neighbours {
 public:
  HOST_DEVICE Neighbours(Tile& tile, float cutoff, bool enabled)
      : tile_(tile), cutoff_(cutoff), enabled_(enabled), cells_(tile, cutoff * (1. + kSkin)) {
    if constexpr (kWide) {
      anchors_ = tile.fast.take(size_t{2} * tile.stride);
      slots_ = tile.fast.take<int>(tile.stride);
      is_stale_ = tile.fast.take(1);
    }
  }

  // Room for `in_slots` to copy columns to.
  static HOST_DEVICE float* take_copy(Tile& tile, int columns) {
    return kWide ? tile.fast.take(size_t{1} * columns * tile.stride) : nullptr;
  }

  DEVICE bool is_enabled() const { return enabled_; }
  DEVICE const Cells& cells() const { return cells_; }
  // Without pairs a job is linear however dense its agents are, and so must the sort be.
  DEVICE bool has_repeatable_slots() const { return enabled_; }

  DEVICE void prepare() const {
    cells_.prepare(has_repeatable_slots());
    if constexpr (kWide) team::each(1, [&](int) { *is_stale_ = 1.f; });
  }

  // The slots hold until someone has walked half the skin from where the last sort found them.
  DEVICE void locate(const float* positions) const {
    if constexpr (kWide) {
      const int stride = tile_.stride;
      const float slack = kSkin / 2 * cutoff_;
      team::each_pack(stride, [&](int i) {
        const Points moved = load_points(positions + i, stride) - load_points(anchors_ + i, stride);
        if (lane_bits(tile_.counted(i) & (moved.dot(moved) > Pack(slack * slack))) &&
            is_first_lane())
          raise_flag(is_stale_);
      });
      if (*is_stale_ == 0.f) return;
      cells_.sort([=](int agent) { return read_point(positions + agent, stride); },
                  has_repeatable_slots());
      team::copy(anchors_, positions, 2 * stride);
      team::each(stride, [&](int slot) {
        slots_[cells_.agent_at(slot)] = slot;
        if (slot == 0) *is_stale_ = 0.f;
      });
    }
  }

  // Columns in the order of the slots, from columns in that of the agents.
  DEVICE const float* in_slots(const float* columns, int count, float* copy) const {
    if constexpr (!kWide) return columns;
    const int stride = tile_.stride;
    team::each_pack(stride, [&](int i) {
      for (int c = 0; c < count; ++c)
        store(copy + c * stride + i, cells_.load_slots(columns + c * stride, i));
    });
    return copy;
  }

  // The pack of agents that starts at i, from a column in the slots' order.
  DEVICE Pack load_agents(const float* column, int i) const {
    return kWide ? gather(column, slots_ + i) : load(column + i);
  }

  // True for NaN, which must spread through its scene rather than vanish.
  DEVICE Mask within_cutoff(Points offset) const {
    return !(offset.dot(offset) > Pack(cutoff_ * cutoff_));
  }

  // Calls visit(j, the offset from j, which lanes j acts on) for the pack that starts at slot i.
  // An agent acts on itself too, at an offset of zero. Scenes of `below` or more are left out.
  template <int kRun = kChains, class Visit>
  DEVICE void each(const float* positions, int i, Visit visit, int below = INT_MAX) const {
    if (!enabled_) return;
    const int stride = tile_.stride, limit = smaller(i + kLanes, tile_.count);
    const Points position = load_points(positions + i, stride);
    for (int first = i, end; first < limit; first = end) {
      end = cells_.group_end(first, limit);
      const Mask in_group = lanes_below(end - i) & !lanes_below(first - i);
      const auto meet = [&](int j) INLINED {
        const Points offset = position - spread(read_point(positions + j, stride));
        visit(j, offset, in_group & within_cutoff(offset));
      };
      if constexpr (kWide) {
        const Box<Pack> box = box_around(position, in_group);
        cells_.each_run(first, end - 1, [&](int begin, int stop) {
          for (int j = begin; j < stop; j += kWindowPacks * kLanes)
            each_bit<kRun>(near_bits(box, positions + j, stop - j),
                           [&](int bit) INLINED { meet(j + bit); });
        });
      } else {
        cells_.each_run(first, end - 1, [&](int j, int stop) {
          repeat<kRun>(stop - j < below ? stop - j : 0, [&]() INLINED { meet(j++); });
        });
      }
    }
  }

 private:
  static constexpr float kSkin = .25f;  // how much farther than the cutoff the cells reach

  // Which of a window's first `count` candidates are within the cutoff of the box.
  DEVICE uint64_t near_bits(const Box<Pack>& box, const float* candidates, int count) const {
    uint64_t bits = 0;
    for (int k = 0; k < smaller(count, kWindowPacks * kLanes); k += kLanes) {
      const Points offset = offset_from(box, load_points(candidates + k, tile_.stride));
      bits |= uint64_t{lane_bits(lanes_below(count - k) & within_cutoff(offset))} << k;
    }
    return bits;
  }

  const Tile& tile_;
  float cutoff_;
  bool enabled_;
  Cells cells_;
  float *anchors_ = nullptr, *is_stale_ = nullptr;
  int* slots_ = nullptr;  // of each agent
};

}  // namespace pineugode::PINEUGODE_TARGET
