// Runs a job on torch's threads. Compiled once per instruction set.
#include <atomic>
#include <stdexcept>

#include "kernels.h"

namespace pineugode::PINEUGODE_TARGET {
namespace {

template <class Task>
void launch(const Job& job, const Resources& resources) {
  const Tile largest = Task::measure(job);
  const size_t floats = largest.fast.used + largest.bulk.used;
  const int threads = resources.parallel_for ? smaller(resources.threads, job.batch.tile_count) : 1;
  float* memory = resources.allocate(floats * threads);
  std::atomic<int> next_tile{0};
  auto work = [&](int64_t thread) {
    float* own = memory + thread * floats;
    for (int tile; (tile = next_tile++) < job.batch.tile_count;)
      Task::run(job, tile, own, own + largest.fast.used);
  };
  const auto body = [](int64_t thread, int64_t, void* context) {
    (*static_cast<decltype(work)*>(context))(thread);
  };
  if (threads == 1)
    body(0, 1, &work);
  else if (resources.parallel_for(0, threads, 1, body, &work))
    throw std::runtime_error("torch's thread pool failed");
}

}  // namespace

void run(const Job& job, const Resources& resources) {
  with_task(job, [&](auto task) { launch<decltype(task)>(job, resources); });
}

}  // namespace pineugode::PINEUGODE_TARGET
