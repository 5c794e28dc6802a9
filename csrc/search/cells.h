// The cell list. It gives each agent a slot, so that the agents of a cell have slots in a row.
// Outside wide jobs a scene is one cell, and an agent's slot is its own index.
//
// Cells are `reach` high and a quarter as wide. Cell (x, y) falls into its scene's bucket
// (x + y F[n - 1]) mod F[n], for Fibonacci numbers F. A row of cells is then a run of buckets, rows
// spread evenly over the table, and empty space costs nothing. Distant cells may share a bucket.
#pragma once
#include "math/prefix_sum.h"
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Cells {
 public:
  HOST_DEVICE Cells(Tile& tile, double reach)
      : tile_(tile), rows_per_metre_(1 / (reach * kRoundingMargin + kLeastReach)),
        scenes_(reinterpret_cast<Scene*>(tile.fast.take<int>(size_t{4} * tile.count))) {
    if constexpr (kWide) {
      agents_ = tile.fast.take<int>(tile.stride);
      buckets_ = tile.fast.take<int>(tile.stride);
      starts_ = tile.fast.take<int>(table_size());
      unsorted_ = tile.fast.take<int>(size_t{3} * tile.count);
    }
  }

  // It numbers the agents of a wide tile, and so comes before any other input is read.
  DEVICE void prepare(bool repeatably = true) const {
    team::each(tile_.count, [&](int agent) {
      const int index = tile_.scene_of(agent);
      Scene scene{tile_.scene_begin(index), tile_.scene_begin(index + 1), 1, 1};
      const int size = scene.end - scene.begin;
      if (kWide && size >= kFewestToSort && rows_per_metre_ > 0)
        while (scene.buckets + scene.row_step <= kBucketsPerAgent * size)
          scene = {scene.begin, scene.end, scene.buckets + scene.row_step, scene.buckets};
      scenes_[agent] = scene;
    });
    if constexpr (kWide) {
      const Array& state = tile_.job.inputs[0];
      const int64_t columns = state.size / tile_.count;
      team::each(tile_.stride, [&](int slot) { agents_[slot] = slot; });
      sort([&](int row) { return read_point(state.value + row * columns); }, repeatably);
      team::each(tile_.count, [&](int slot) {
        tile_.agents_rows[slot] = agents_[slot], tile_.rows_agents[agents_[slot]] = slot;
        agents_[slot] = slot;
      });
    }
  }

  DEVICE int agent_at(int slot) const { return kWide ? agents_[slot] : slot; }

  // The pack of slots that starts at i, from a column in the agents' order.
  DEVICE Pack load_slots(const float* column, int i) const {
    return kWide ? gather(column, agents_ + i) : load(column + i);
  }

  // With `repeatably`, the slots depend on the positions alone, for a time that grows with the
  // square of a bucket's agents, as that of their pairs does.
  template <class PositionOf>
  DEVICE void sort(PositionOf position_of, bool repeatably = true) const {
    if constexpr (kWide) {
      int *buckets = unsorted_, *ranks = buckets + tile_.count, *members = ranks + tile_.count;
      team::each(table_size(), [starts = starts_](int bucket) { starts[bucket] = 0; });
      // The last order is nearly right, which keeps the squads out of each other's buckets.
      team::each(tile_.count, [&](int slot) {
        buckets[slot] = bucket_of(position_of(agents_[slot]), agents_[slot], scenes_[slot]);
        ranks[slot] = count_up(starts_ + buckets[slot] + 1);
      });
      sum_prefixes(starts_, table_size());
      team::each(tile_.count, [&](int old_slot) {
        const int slot = starts_[buckets[old_slot]] + ranks[old_slot];
        members[slot] = agents_[old_slot], buckets_[slot] = buckets[old_slot];
      });
      team::each(tile_.count, [&](int slot) {
        const int begin = starts_[buckets_[slot]], end = starts_[buckets_[slot] + 1];
        int place = repeatably ? begin : slot;
        for (int k = begin; repeatably && k < end; ++k) place += members[k] < members[slot];
        agents_[place] = members[slot];
      });
    }
  }

  // Where the group ends that starts at slot `first`: slots of one scene, in nearby buckets.
  DEVICE int group_end(int first, int limit) const {
    int end = smaller(limit, scenes_[first].end);
    if constexpr (kWide)
      while (buckets_[end - 1] - buckets_[first] > kGroupBuckets) --end;
    return end;
  }

  // Calls visit(begin, end) for runs of slots that hold, once, everyone in reach of a group.
  template <class Visit>
  DEVICE void each_run(int first, int last, Visit visit) const {
    const Scene scene = scenes_[first];
    if constexpr (kWide) {
      const int base = kBucketsPerAgent * scene.begin, size = scene.buckets;
      const int length = smaller(size, buckets_[last] - buckets_[first] + 2 * kSplit + 1);
      for (int row = -1; row <= (size > 1 ? 1 : -1); ++row) {
        int low = size > 1 ? buckets_[first] - base - kSplit + row * scene.row_step : 0;
        low += low < 0 ? size : low >= size ? -size : 0;
        for (int left = length; left; low = 0) {
          const int taken = smaller(left, size - low);
          visit(starts_[base + low], starts_[base + low + taken]);
          left -= taken;
        }
      }
    } else {
      visit(scene.begin, scene.end);
    }
  }

 private:
  static constexpr int kSplit = 4, kBucketsPerAgent = 2;
  // A group's three runs must not meet. They start at least 0.23 of the table apart.
  static constexpr int kFewestToSort = 128, kGroupBuckets = 40;
  static constexpr double kRoundingMargin = 1.0001, kLeastReach = 1e-3;
  static constexpr double kFarthestCell = 4e9;

  struct Scene {
    int begin, end, buckets, row_step;
  };

  HOST_DEVICE int table_size() const { return kBucketsPerAgent * tile_.count + 1; }

  DEVICE int bucket_of(Point position, int agent, const Scene& scene) const {
    const double x = position.x * (kSplit * rows_per_metre_), y = position.y * rows_per_metre_;
    // In one bucket, the agents of a diverged crowd would all be pairs.
    const bool has_cell = fabs(x) < kFarthestCell && fabs(y) < kFarthestCell;
    const int64_t cell = has_cell ? floor_of(x) + floor_of(y) * scene.row_step : agent;
    const int bucket = static_cast<int>(cell % scene.buckets);
    return kBucketsPerAgent * scene.begin + (bucket < 0 ? bucket + scene.buckets : bucket);
  }

  static DEVICE int64_t floor_of(double x) { return static_cast<int64_t>(floor(x)); }

  const Tile& tile_;
  double rows_per_metre_;
  Scene* scenes_;  // Each agent's. A scene's slots are its agents' indices in another order.
  int *agents_ = nullptr, *buckets_ = nullptr;  // of each slot
  int* starts_ = nullptr;                       // each bucket's first slot
  int* unsorted_ = nullptr;
};

}  // namespace pineugode::PINEUGODE_TARGET
