// How a job spreads over a GPU's blocks, and what one block does.
#pragma once
#include "kernels.h"

namespace pineugode::PINEUGODE_TARGET {

struct DeviceLimits {
  size_t shared_bytes;  // per block
  int blocks, warps;
};

struct Grid {
  int blocks, threads;
  size_t shared_floats;  // Zero where a tile outgrows shared memory and works in global memory.
  size_t bulk_floats, global_floats;  // per block
  float* global;
};

template <class Task>
Grid plan_grid(const Job& job, const DeviceLimits& limits, const Allocate& allocate) {
  const Tile largest = Task::measure(job);
  const bool fits = largest.fast.used * sizeof(float) <= limits.shared_bytes;
  const int useful_warps = Task::kLanesAreAgents ? largest.stride / kLanes : kMaxWorkers;
  Grid grid;
  grid.blocks = smaller(job.batch.tile_count, limits.blocks);
  grid.threads = kLanes * smaller(useful_warps, limits.warps);
  grid.shared_floats = fits ? largest.fast.used : 0;
  grid.bulk_floats = largest.bulk.used;
  grid.global_floats = largest.bulk.used + (fits ? 0 : largest.fast.used);
  grid.global = allocate(grid.global_floats * grid.blocks);
  return grid;
}

template <class Task>
DEVICE void run_block(const Job& job, const Grid& grid, int block, float* shared) {
  float* bulk = grid.global + block * grid.global_floats;
  float* fast = grid.shared_floats ? shared : bulk + grid.bulk_floats;
  for (int tile = block; tile < job.batch.tile_count; tile += grid.blocks)
    Task::run(job, tile, fast, bulk);
}

}  // namespace pineugode::PINEUGODE_TARGET
