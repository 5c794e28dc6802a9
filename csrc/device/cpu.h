// Packs and squads on a CPU. The compiler's flags choose the instruction set.
#pragma once
#include <cmath>
#include <cstring>
#include <xsimd/xsimd.hpp>

#include "device/threads.h"

#define OUTLINED inline __attribute__((noinline))  // for long code that rarely runs
// Huge functions are slow to instrument.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define DEVICE inline
#define INLINED
#define WHOLE
#else
#define DEVICE inline __attribute__((always_inline))
#define INLINED __attribute__((always_inline))  // for a lambda with several call sites
#define WHOLE __attribute__((flatten))  // with all that it calls, so that sizes stay in registers
#endif
#define HOST_DEVICE inline
#define UNROLLED _Pragma("GCC unroll 8")

namespace pineugode::PINEUGODE_TARGET {

using Pack = xsimd::batch<float>;
using Mask = xsimd::batch_bool<float>;
constexpr int kLanes = Pack::size;
constexpr int kMaxWorkers = 1;
// The block of a matrix product that stays in registers.
constexpr int kBlockRows = kLanes == 16 ? 8 : 4, kBlockPacks = 2;
// How many pairs' chains of dependent instructions to interleave, so that none has to wait.
constexpr int kChains = kLanes == 16 ? 8 : 4;
// How many packs share the dispatch of an interpreted instruction.
constexpr int kGroupPacks = 8;
// How many packs of candidates are searched before their pairs are worked on.
constexpr int kWindowPacks = 64 / kLanes;

DEVICE Pack load(const float* address) { return Pack::load_unaligned(address); }
// An intrinsic's store may alias anything, so every size and pointer would be read again after it.
DEVICE void store(float* address, Pack x) {
  typedef float Floats __attribute__((vector_size(sizeof(Pack)), aligned(alignof(float))));
  *reinterpret_cast<Floats*>(address) = reinterpret_cast<Floats>(x.data);
}
// For memory that may hold integers next, or did before.
DEVICE void wipe(float* address) { std::memset(address, 0, sizeof(Pack)); }
DEVICE void prefetch(const float* address) { __builtin_prefetch(address); }
DEVICE Pack gather(const float* base, const int* indices) {
  return Pack::gather(base, xsimd::batch<int32_t>::load_unaligned(indices));
}
// gather(base + after, indices), where all that it takes lies in the pack at `base`.
DEVICE Pack gather_near(const float* base, const int* indices, uint32_t after) {
  const auto* lanes = reinterpret_cast<const uint32_t*>(indices);
  const auto places = xsimd::batch<uint32_t>::load_unaligned(lanes) + after;
#if defined(__AVX2__) && !defined(__AVX512F__)
  return _mm256_permutevar8x32_ps(load(base), places);  // xsimd would take nine instructions
#else
  return xsimd::swizzle(load(base), places);
#endif
}

// The pack that starts at a lane of `first` and runs on into `second`.
template <uint32_t kLane>
struct Straddle {
  static constexpr uint32_t get(size_t lane, size_t) { return kLane + lane; }
  static DEVICE Pack of(Pack first, Pack second) {
    return xsimd::shuffle(first, second, xsimd::make_batch_constant<uint32_t, Straddle>());
  }
};
DEVICE Pack shift_in(Pack before, Pack x) { return Straddle<kLanes - 1>::of(before, x); }

// load(address - 1) and load(address + 1), which would wait for recent stores to land.
DEVICE Pack load_before(const float* address) {
  return shift_in(load(address - kLanes), load(address));
}
DEVICE Pack load_after(const float* address) {
  return Straddle<1>::of(load(address), load(address + kLanes));
}

DEVICE Pack select(Mask mask, Pack yes, Pack no) { return xsimd::select(mask, yes, no); }

// Both keep a NaN in x, so that divergence shows.
DEVICE Pack at_least(Pack x, Pack floor) { return xsimd::max(x, floor); }
DEVICE Pack at_most(Pack x, Pack ceiling) { return xsimd::min(x, ceiling); }

DEVICE Pack sqrt_of(Pack x) { return xsimd::sqrt(x); }
DEVICE Pack log_of(Pack x) { return xsimd::log(x); }

// The processor's estimate and one Newton step. Arm's estimate would need a second.
DEVICE Pack inverse_root_of(Pack x) {
  if constexpr (kLanes <= 4) return 1.f / sqrt_of(x);
  const Pack estimate = xsimd::rsqrt(x);
  return estimate * (1.5f - (.5f * x * estimate) * estimate);
}

// 2^whole x a minimax fit of 2^rest. It saturates instead of handling overflow, which halves
// xsimd's instructions, and stops at 2^-86, so that products with it do not become denormal.
DEVICE Pack exp2_of(Pack x) {
  const Pack power = at_most(at_least(x, -86.f), 127.f);
  const Pack whole = xsimd::nearbyint(power), r = power - whole;
  const Pack tail = 5.550734008e-2f + r * (9.671516616e-3f + r * 1.326467595e-3f);
  const Pack fit = 1.f + r * (6.931469773e-1f + r * (2.402224200e-1f + r * tail));
#ifdef __AVX512F__
  return _mm512_scalef_ps(fit, whole);  // xsimd would go through integers and back
#else
  return xsimd::ldexp(fit, xsimd::to_int(whole));
#endif
}

// A minimax rational fit on [0, 8], relative error 1.5e-7, in a third of xsimd's instructions.
DEVICE Pack tanh_of(Pack x) {
  x = at_most(at_least(x, -8.f), 8.f);
  const Pack u = x * x;
  const Pack odd = 1.f + u * (1.293034361e-1f + u * (2.955795614e-3f + u * 1.147498003e-5f));
  const Pack even = 1.f + u * (4.626359780e-1f +
                               u * (2.383573624e-2f + u * (2.393132003e-4f + u * 2.473189314e-7f)));
  return x * odd / even;
}

DEVICE Pack lane_numbers() {
  static constexpr float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(numbers);
}
DEVICE float lane_sum(Pack x) { return xsimd::reduce_add(x); }
DEVICE float lane_max(Pack x) { return xsimd::reduce_max(x); }
DEVICE unsigned lane_bits(Mask mask) { return static_cast<unsigned>(mask.mask()); }
DEVICE int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
DEVICE int bit_count(uint64_t bits) { return __builtin_popcountll(bits); }
DEVICE bool is_first_lane() { return true; }
DEVICE void sync_lanes() {}

// Any number of workers may do these to one address at once. The count is the one before.
DEVICE int count_up(int* counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }
DEVICE void raise_flag(float* flag) {
  float raised = 1.f;
  __atomic_store(flag, &raised, __ATOMIC_RELAXED);
}

namespace squad {

DEVICE int worker() { return 0; }

// Scalar work: any lane of any worker may take an index.
template <class Body>
DEVICE void each(int count, Body body) {
  for (int i = 0; i < count; ++i) body(i);
}

// Pack work: all lanes of one worker take an index together.
template <class Body>
DEVICE void each_task(int count, Body body) {
  squad::each(count, body);
}

// Pack work over two indices.
template <class Body>
DEVICE void each_block(int rows, int columns, Body body) {
  for (int row = 0; row < rows; ++row)
    for (int column = 0; column < columns; ++column) body(row, column);
}

}  // namespace squad

// All the squads of a wide job.
namespace squads {

inline thread_local const Threads* pool;  // Set by the launcher, on the thread that leads the job.
inline thread_local int own_number;

DEVICE int number() { return own_number; }

// Calls body(begin, end) for stretches that cover [0, count), each in one squad.
template <class Body>
DEVICE void share_out(int count, Body body) {
  pool->share_out(count, [=](int thread, int begin, int end) {
    own_number = thread;
    body(begin, end);
  });
}

}  // namespace squads
}  // namespace pineugode::PINEUGODE_TARGET
