// The kernels are written over two ideas, which each device defines in its own header:
//
//   Pack  One float per lane: a SIMD register on a CPU, a warp on a GPU.
//   team  The workers that own a tile: one thread on a CPU, the warps of a block on a GPU.
//
// Every `team::each...` loop ends in a barrier, so the next loop may read what it wrote.
// The sources compile once per target, each into its own namespace `PINEUGODE_TARGET`, so that the
// linker cannot hand one target's inline code to another.
#pragma once

#ifdef __CUDACC__
#include "device/cuda.h"
#else
#include "device/cpu.h"
#endif

namespace pineugode::PINEUGODE_TARGET {

HOST_DEVICE int smaller(int a, int b) { return a < b ? a : b; }
HOST_DEVICE int divide_up(int a, int b) { return (a + b - 1) / b; }
HOST_DEVICE int whole_packs(int floats) { return divide_up(floats, kLanes) * kLanes; }

DEVICE void add_to(float* address, Pack x) { store(address, load(address) + x); }
DEVICE Pack only_if(Mask keep, Pack x) { return select(keep, x, Pack(0.f)); }

namespace team {

// Calls body(offset) for each pack of an array of `floats`.
template <class Body>
DEVICE void each_pack(int floats, Body body) {
  each_task(divide_up(floats, kLanes), [&](int pack) { body(pack * kLanes); });
}

DEVICE void copy(float* to, const float* from, int floats) {
  each_pack(floats, [&](int i) { store(to + i, load(from + i)); });
}

}  // namespace team
}  // namespace pineugode::PINEUGODE_TARGET
