// How a job spreads over a GPU's blocks, and what one block does.
#pragma once
#include "kernels.h"

namespace pineugode::PINEUGODE_TARGET {

struct DeviceLimits {
  size_t shared_bytes;  // per block
  int warps;            // per block
  // How many run at once. More would only take memory, and a wide job's would wait for ever.
  std::function<int(int threads, size_t shared_bytes)> resident_blocks;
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
  const Tile largest = Task::measure(job);
  const bool fits = !kWide && largest.fast.used * sizeof(float) <= limits.shared_bytes;
  const int useful_warps = Task::kLanesAreAgents ? largest.stride / kLanes : kMaxWorkers;
  Grid grid;
  grid.threads = kLanes * smaller(useful_warps, limits.warps);
  grid.shared_floats = fits ? largest.fast.used : 0;
  // A wide job's block needs a pack of agents for each warp, or one for its matrix products.
  const int block_agents = Task::kLanesAreAgents ? grid.threads : kLanes;
  grid.blocks = smaller(kWide ? divide_up(job.batch.agents, block_agents) : job.batch.tile_count,
                        limits.resident_blocks(grid.threads, grid.shared_floats * sizeof(float)));
  job.squads = grid.blocks / grid.teams();
  const Tile needed = Task::measure(job);  // with room for each squad
  grid.bulk_floats = needed.bulk.used;
  grid.global_floats = needed.bulk.used + (fits ? 0 : needed.fast.used);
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
