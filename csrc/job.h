// What Python hands to a kernel: pointers and sizes that it has already checked.
#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>

namespace pineugode {

enum class Kernel {
  idm_acceleration,
  social_force,
  message_passing,
  formula_value,
  idm_rollout,
  neural_platoon_rollout,
  driver_rollout,
  social_force_rollout,
  graph_rollout,
  steered_rollout,
  formula_platoon_rollout,
  formula_crowd_rollout,
  nearest,
  crowd_pasts,
  crowd_attention,
};

// One contiguous input of an op.
struct Array {
  const float* value;
  union {
    const float* transposed;  // Of a weight matrix: [in, out], where `value` is [out, in].
    const float* boxes;       // Of walls, if there are many: see search/walls.h.
  };
  // Zeroed beforehand. A parameter has one row per agent and a weight several [in, out] copies;
  // Python sums them. Only one squad adds to an address, so results repeat bit for bit.
  float* grad;
  int64_t size, grad_stride;  // The stride is from one copy to the next.
};

// Scenes lie back to back. A tile is a run of whole scenes that one team works on.
struct Batch {
  const int32_t* scene_begin;  // [scenes + 1], in agents
  const int32_t* tiles;  // [tile_count, 3], in the order to run: first scene, end scene, index
  int scenes, agents, tile_count, largest_tile;
  int copies;  // of the weights' gradients: one per tile, or any number if `wide`
  bool wide;   // There is one tile, and its team is the whole device.
};

struct Schedule {
  const double* times;   // [outputs]
  const int32_t* steps;  // [outputs]: how many equal steps lead to each from the one before
  int outputs, most_steps;
  int stages;  // 1 is Euler, 4 the classical Runge-Kutta method.
};

constexpr int kMaxInputs = 30, kMaxSettings = 6;

struct Job {
  Kernel kernel;
  Array inputs[kMaxInputs];
  double settings[kMaxSettings];
  Batch batch;
  Schedule schedule;
  float* output;
  const float* output_grad;
  bool backward;
  int squads = 1;  // in a team; the launcher of a wide job sets it
};

// Returns that many floats on the job's device, which stay valid while the job runs.
using Allocate = std::function<float*(size_t)>;

// Torch's own `torch_parallel_for`, so that we bring no second thread pool.
using ParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain,
                                void (*body)(int64_t, int64_t, void*), void* context);

struct Resources {
  Allocate allocate;
  ParallelFor parallel_for;
  int threads;
  void* stream;
};

}  // namespace pineugode
