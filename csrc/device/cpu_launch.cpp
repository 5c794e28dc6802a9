// Runs a job on torch's threads. Compiled once per instruction set and width.
#include <algorithm>
#include <atomic>

#include "kernels.h"

namespace pineugode::PINEUGODE_TARGET {
namespace {

constexpr int kAgentsWorthAThread = 128;

template <class Task>
void launch(Job job, const Resources& resources) {
  const int threads = resources.parallel_for ? resources.threads : 1;
  if constexpr (kWide) {
    job.squads = std::clamp(job.batch.agents / kAgentsWorthAThread, 1, threads);
    squads::pool = {resources.parallel_for, job.squads};
  }
  const Threads teams{resources.parallel_for, smaller(threads, job.batch.tile_count)};
  const Tile largest = Task::measure(job);
  const size_t floats = largest.fast.used + largest.bulk.used;
  float* memory = resources.allocate(floats * teams.count);
  std::atomic<int> next_tile{0};
  teams.run([&](int64_t team) {
    float* own = memory + team * floats;
    for (int tile; (tile = next_tile++) < job.batch.tile_count;)
      Task::run(job, tile, own, own + largest.fast.used);
  });
}

}  // namespace

void run(const Job& job, const Resources& resources) {
  with_task(job, [&](auto task) { launch<decltype(task)>(job, resources); });
}

}  // namespace pineugode::PINEUGODE_TARGET
