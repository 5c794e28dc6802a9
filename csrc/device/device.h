// The kernels are written over three ideas. Each device defines the first two in its own header.
//
//   Pack   One float per lane: a SIMD register on a CPU, a warp on a GPU.
//   squad  Workers with a cache in common: one thread on a CPU, the warps of a block on a GPU.
//   team   Those who own a tile: one squad or, in a wide job, all that the device has.
//
// Every `each...` loop ends in a barrier, so the next loop may read what it wrote.
// The sources compile once per target and width, each into its own namespace `PINEUGODE_TARGET`, so
// that the linker cannot hand one target's inline code to another.
#pragma once

#ifdef __CUDACC__
#include "device/cuda.h"
#else
#include "device/cpu.h"
#endif

namespace pineugode::PINEUGODE_TARGET {

constexpr bool kWide = PINEUGODE_WIDE;
constexpr float kLog2OfE = 1.442695041f;

HOST_DEVICE int smaller(int a, int b) { return a < b ? a : b; }

template <class Integer>
HOST_DEVICE Integer divide_up(Integer a, int b) {
  return (a + b - 1) / b;
}

template <class Integer>
HOST_DEVICE Integer whole_packs(Integer floats) {
  return divide_up(floats, kLanes) * kLanes;
}

DEVICE void add_to(float* address, Pack x) { store(address, load(address) + x); }
DEVICE Pack only_if(Mask keep, Pack x) { return select(keep, x, Pack(0.f)); }
DEVICE Pack exp_of(Pack x) { return exp2_of(x * kLog2OfE); }

DEVICE Mask lanes_below(int lane) { return lane_numbers() < Pack(static_cast<float>(lane)); }
DEVICE Mask other_lanes(int lane) { return lane_numbers() != Pack(static_cast<float>(lane)); }

// Calls visit() `count` times, in straight runs whose instructions the compiler may interleave.
template <int kRun, class Visit>
DEVICE void repeat(int count, Visit visit) {
  for (; kRun > 1 && count >= kRun; count -= kRun) {
    UNROLLED
    for (int k = 0; k < kRun; ++k) visit();
  }
  for (; count > 0; --count) visit();
}

// Calls visit(k) for each bit k that is set.
template <int kRun = 1, class Visit>
DEVICE void each_bit(uint64_t bits, Visit visit) {
  repeat<kRun>(bit_count(bits), [&]() INLINED {
    visit(lowest_bit(bits));
    bits &= bits - 1;
  });
}

namespace squad {

// Calls body(offset) for each pack of an array of `floats`.
template <class Body>
DEVICE void each_pack(int floats, Body body) {
  squad::each_task(divide_up(floats, kLanes), [&](int pack) { body(pack * kLanes); });
}

}  // namespace squad

namespace team {

template <class Body>
DEVICE void each_stretch(int count, Body body) {
  if constexpr (kWide)
    squads::share_out(count, body);
  else
    body(0, count);
}

template <class Body>
DEVICE void each(int count, Body body) {
  each_stretch(count, [=](int begin, int end) {
    squad::each(end - begin, [&](int i) { body(begin + i); });
  });
}

template <class Body>
DEVICE void each_task(int count, Body body) {
  each_stretch(count, [=](int begin, int end) {
    squad::each_task(end - begin, [&](int i) { body(begin + i); });
  });
}

template <class Body>
DEVICE void each_pack(int floats, Body body) {
  team::each_task(divide_up(floats, kLanes), [=](int pack) { body(pack * kLanes); });
}

// Calls keep(offset, work(offset)) for each pack. A lone worker takes two at a time, so that each
// one's work fills the other's waits.
template <class Work, class Keep>
DEVICE void map_packs(int floats, Work work, Keep keep) {
  int done = 0;
  for (; kMaxWorkers == 1 && !kWide && done + 2 * kLanes <= floats; done += 2 * kLanes) {
    const auto first = work(done), second = work(done + kLanes);
    keep(done, first), keep(done + kLanes, second);
  }
  team::each_pack(floats - done, [=](int i) { keep(done + i, work(done + i)); });
}

DEVICE void copy(float* to, const float* from, int floats) {
  team::each_pack(floats, [=](int i) { store(to + i, load(from + i)); });
}

}  // namespace team
}  // namespace pineugode::PINEUGODE_TARGET
