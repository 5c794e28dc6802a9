// Runs the GPU side of the kernels on CPU threads, one per CUDA thread, so that ThreadSanitizer
// reports a missing barrier. The build offers it to Python as one more instruction set.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <stdexcept>
#include <thread>
#include <type_traits>
#include <vector>

namespace {

constexpr int kWarpSize = 32;

// Shuffles and votes exchange registers but order no memory on a GPU. Relaxed atomics keep them
// from counting as barriers here too; x86 orders them well enough for the exchange itself.
class Exchange {
 public:
  template <class Read>
  auto share(int lane, float value, Read read) {
    const long round = arrivals_.load(std::memory_order_relaxed) / kWarpSize;
    std::atomic<float>* slots = slots_[round % 2];
    slots[lane].store(value, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    arrivals_.fetch_add(1, std::memory_order_relaxed);
    while (arrivals_.load(std::memory_order_relaxed) / kWarpSize == round)
      std::this_thread::yield();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return read([=](int from) { return slots[from].load(std::memory_order_relaxed); });
  }

 private:
  std::atomic<long> arrivals_{0};
  std::atomic<float> slots_[2][kWarpSize];
};

struct Warp {
  std::barrier<> barrier{kWarpSize};
  Exchange exchange;
};

struct Index {
  int x;
};

thread_local Index threadIdx, blockDim, blockIdx, gridDim;
thread_local std::barrier<>*block_barrier, *grid_barrier;
thread_local Warp* warp;

void __syncthreads() { block_barrier->arrive_and_wait(); }
void __syncwarp() { warp->barrier.arrive_and_wait(); }

float __shfl_sync(unsigned, float value, int from) {
  return warp->exchange.share(threadIdx.x % kWarpSize, value, [&](auto of) { return of(from); });
}

float __shfl_xor_sync(unsigned lanes, float value, int distance) {
  return __shfl_sync(lanes, value, threadIdx.x % kWarpSize ^ distance);
}

unsigned __ballot_sync(unsigned, bool vote) {
  return warp->exchange.share(threadIdx.x % kWarpSize, vote, [](auto of) {
    unsigned bits = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) bits |= unsigned{of(lane) != 0} << lane;
    return bits;
  });
}

int __ffs(unsigned bits) { return __builtin_ffs(bits); }
int __popc(unsigned bits) { return __builtin_popcount(bits); }
float rsqrtf(float x) { return 1.f / std::sqrt(x); }

int atomicAdd(int* address, int x) {
  return std::atomic_ref(*address).fetch_add(x, std::memory_order_relaxed);
}
void atomicExch(float* address, float x) {
  std::atomic_ref(*address).store(x, std::memory_order_relaxed);
}

namespace cooperative_groups {
struct this_grid {
  void sync() const { grid_barrier->arrive_and_wait(); }
};
}  // namespace cooperative_groups

}  // namespace

#define __CUDACC__
#define __host__
#define __device__
#define __forceinline__ inline
#include "device/grid.h"

namespace pineugode::PINEUGODE_TARGET {

// A tiny GPU, so that small tests reuse a block and outgrow its shared memory.
const DeviceLimits kLimits{48 * 1024, 2, [](int, size_t) { return kWide ? 2 : 1; }};

void run(const Job& given, const Resources& resources) {
  with_task(given, [&](auto task) {
    using Task = decltype(task);
    Job job = given;
    const Grid grid = plan_grid<Task>(job, kLimits, resources.allocate);
    // NaN shows any use of memory that nothing wrote.
    std::fill_n(grid.global, grid.global_floats * grid.teams(), NAN);
    std::vector<float> shared(grid.shared_floats, NAN);
    std::barrier<> all(grid.blocks * grid.threads);
    std::deque<std::barrier<>> blocks;
    std::deque<Warp> warps(grid.blocks * grid.threads / kWarpSize);
    for (int block = 0; block < grid.blocks; ++block) blocks.emplace_back(grid.threads);
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < grid.blocks * grid.threads; ++thread)
      threads.emplace_back([&, thread] {
        threadIdx.x = thread % grid.threads, blockDim.x = grid.threads;
        blockIdx.x = thread / grid.threads, gridDim.x = grid.blocks;
        block_barrier = &blocks[blockIdx.x], grid_barrier = &all, warp = &warps[thread / kWarpSize];
        run_block<Task>(job, grid, shared.data());
      });
  });
}

}  // namespace pineugode::PINEUGODE_TARGET
