// How a job spreads over a GPU's blocks, and what one block does.
#pragma once
#include "kernels.h"

namespace pineugode::PINEUGODE_TARGET {

struct DeviceLimits {
  size_t shared_bytes;  // per block
  int blocks;           // For a wide job, no more than can run at once.
  int warps;
};

struct Grid {
  int blocks, threads;
  size_t shared_floats;  // Zero where a tile outgrows shared memory and works in global memory.
  size_t bulk_floats, global_floats;  // per team
  float* global;

  HOST_DEVICE int teams() const { return kWide ? 1 : blocks; }
};

template <class Task>
Grid plan_grid(Job& job, const DeviceLimits& limits, const Allocate& allocate) {
  // A wide job's block needs a pack of agents for each warp, or one for its matrix products.
  const int block_agents = kLanes * (Task::kLanesAreAgents ? limits.warps : 1);
  Grid grid;
  grid.blocks = smaller(kWide ? divide_up(job.batch.agents, block_agents) : job.batch.tile_count,
                        limits.blocks);
  job.squads = grid.blocks / grid.teams();
  const Tile largest = Task::measure(job);
  const bool fits = !kWide && largest.fast.used * sizeof(float) <= limits.shared_bytes;
  const int useful_warps = Task::kLanesAreAgents ? largest.stride / kLanes : kMaxWorkers;
  grid.threads = kLanes * smaller(useful_warps, limits.warps);
  grid.shared_floats = fits ? largest.fast.used : 0;
  grid.bulk_floats = largest.bulk.used;
  grid.global_floats = largest.bulk.used + (fits ? 0 : largest.fast.used);
  grid.global = allocate(grid.global_floats * grid.teams());
  return grid;
}

template <class Task>
DEVICE void run_block(const Job& job, const Grid& grid, float* shared) {
  const int team = kWide ? 0 : squads::number();
  float* bulk = grid.global + team * grid.global_floats;
  float* fast = grid.shared_floats ? shared : bulk + grid.bulk_floats;
  for (int tile = team; tile < job.batch.tile_count; tile += grid.teams())
    Task::run(job, tile, fast, bulk);
}

}  // namespace pineugode::PINEUGODE_TARGET
