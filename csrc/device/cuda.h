// Packs and squads on a GPU; cpu.h says what each function means.
#pragma once
#include <cmath>
#include <cstdint>
#ifdef __NVCC__
#include <cooperative_groups.h>
#endif

#define DEVICE __device__ __forceinline__
#define OUTLINED __device__ inline __attribute__((noinline))
#define INLINED
#define WHOLE DEVICE
#define HOST_DEVICE __host__ __device__ __forceinline__
#define UNROLLED _Pragma("unroll")

namespace pineugode::PINEUGODE_TARGET {

using Pack = float;
using Mask = bool;
constexpr int kLanes = 32;
constexpr int kMaxWorkers = 8;
constexpr int kBlockRows = 8, kBlockPacks = 1;
constexpr int kChains = 2, kGroupPacks = 1, kWindowPacks = 1;
constexpr unsigned kAllLanes = ~0u;

DEVICE int lane() { return threadIdx.x % kLanes; }
DEVICE Pack load(const float* address) { return address[lane()]; }
DEVICE void store(float* address, Pack x) { address[lane()] = x; }
DEVICE void wipe(float* address) { store(address, 0.f); }
DEVICE void prefetch([[maybe_unused]] const float* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.L1 [%0];" ::"l"(address));
#endif
}
DEVICE Pack gather(const float* base, const int* indices) { return base[indices[lane()]]; }
DEVICE Pack gather_near(const float* base, const int* indices, int after) {
  return gather(base + after, indices);
}
DEVICE Pack shift_in(Pack before, Pack x) {
  return __shfl_sync(kAllLanes, lane() == kLanes - 1 ? before : x, (lane() + kLanes - 1) % kLanes);
}
DEVICE Pack load_before(const float* address) { return load(address - 1); }
DEVICE Pack load_after(const float* address) { return load(address + 1); }
DEVICE Pack select(Mask mask, Pack yes, Pack no) { return mask ? yes : no; }

DEVICE Pack at_least(Pack x, Pack floor) { return x < floor ? floor : x; }
DEVICE Pack at_most(Pack x, Pack ceiling) { return x > ceiling ? ceiling : x; }

DEVICE Pack sqrt_of(Pack x) { return sqrtf(x); }
DEVICE Pack log_of(Pack x) { return logf(x); }
DEVICE Pack inverse_root_of(Pack x) { return rsqrtf(x); }
DEVICE Pack exp2_of(Pack x) { return exp2f(x); }
DEVICE Pack tanh_of(Pack x) { return tanhf(x); }

DEVICE Pack lane_numbers() { return static_cast<float>(lane()); }
DEVICE float lane_sum(Pack x) {
  for (int distance = kLanes / 2; distance; distance /= 2)
    x += __shfl_xor_sync(kAllLanes, x, distance);
  return x;
}
DEVICE float lane_max(Pack x) {
  for (int distance = kLanes / 2; distance; distance /= 2)
    x = fmaxf(x, __shfl_xor_sync(kAllLanes, x, distance));
  return x;
}
DEVICE unsigned lane_bits(Mask mask) { return __ballot_sync(kAllLanes, mask); }
DEVICE int lowest_bit(uint64_t bits) { return __ffs(static_cast<unsigned>(bits)) - 1; }
DEVICE int bit_count(uint64_t bits) { return __popc(static_cast<unsigned>(bits)); }
DEVICE bool is_first_lane() { return lane() == 0; }
DEVICE void sync_lanes() { __syncwarp(); }

DEVICE int count_up(int* counter) { return atomicAdd(counter, 1); }
DEVICE void raise_flag(float* flag) { atomicExch(flag, 1.f); }

namespace squad {

DEVICE int worker() { return threadIdx.x / kLanes; }

template <class Body>
DEVICE void each(int count, Body body) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) body(i);
  __syncthreads();
}

template <class Body>
DEVICE void each_task(int count, Body body) {
  for (int i = worker(); i < count; i += blockDim.x / kLanes) body(i);
  __syncthreads();
}

template <class Body>
DEVICE void each_block(int rows, int columns, Body body) {
  squad::each_task(rows * columns, [&](int i) { body(i / columns, i % columns); });
}

}  // namespace squad

namespace squads {

DEVICE int number() { return blockIdx.x; }

OUTLINED void wait_for_all() { cooperative_groups::this_grid().sync(); }

template <class Body>
DEVICE void share_out(int count, Body body) {
  const int stretch = (count + gridDim.x - 1) / gridDim.x, begin = blockIdx.x * stretch;
  if (begin < count) body(begin, count - begin < stretch ? count : begin + stretch);
  wait_for_all();
}

}  // namespace squads
}  // namespace pineugode::PINEUGODE_TARGET
