// Runs a job on torch's threads. Compiled once per instruction set and width.
#ifdef __linux__
#include <sys/mman.h>
#endif

#include <algorithm>
#include <atomic>

#include "kernels.h"

namespace pineugode::PINEUGODE_TARGET {
namespace {

constexpr int kAgentsWorthAThread = 128;

// Small pages make a large array's first touch, and scattered reads of it, several times slower.
void prefer_huge_pages([[maybe_unused]] float* array, [[maybe_unused]] size_t floats) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kPage = 2 << 20;
  const uintptr_t begin = (reinterpret_cast<uintptr_t>(array) + kPage - 1) / kPage * kPage;
  const uintptr_t end = reinterpret_cast<uintptr_t>(array + floats) / kPage * kPage;
  if (begin + kPage < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

template <class Task>
void launch(Job job, const Resources& resources) {
  const int threads = resources.parallel_for ? resources.threads : 1;
  if (kWide) job.squads = std::clamp(job.batch.agents / kAgentsWorthAThread, 1, threads);
  const Threads pool(resources.parallel_for, job.squads);
  const Threads teams(resources.parallel_for, smaller(threads, job.batch.tile_count));
  squads::pool = &pool;
  const Tile largest = Task::measure(job);
  const size_t floats = largest.fast.used + largest.bulk.used;
  float* memory = resources.allocate(floats * teams.count());
  prefer_huge_pages(memory, floats * teams.count());
  if (!job.backward) prefer_huge_pages(job.output, job.inputs[0].size * job.schedule.outputs);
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
