// Runs a job on the current GPU and the given stream, without waiting for it.
#include <cuda_runtime.h>

#include "device/cuda_host.h"
#include "device/grid.h"

namespace pineugode::PINEUGODE_TARGET {
namespace {

constexpr int kThreads = kLanes * kMaxWorkers;

// Forward kernels fit the registers of two resident blocks; the adjoints would spill.
template <class Task>
__global__ void __launch_bounds__(kThreads, Task::kIsBackward ? 1 : 2)
    kernel(const __grid_constant__ Job job, const __grid_constant__ Grid grid) {
  extern __shared__ float shared[];
  run_block<Task>(job, grid, shared);
}

int attribute(cudaDeviceAttr which) {
  int device, value;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&value, which, device));
  return value;
}

// A wide job's blocks wait for each other, so all must be resident.
template <class Task>
int blocks_per_processor() {
  if (!kWide) return attribute(cudaDevAttrMaxBlocksPerMultiprocessor);
  int blocks;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel<Task>, kThreads, 0));
  return blocks;
}

template <class Task>
void launch(Job job, const Resources& resources) {
  const int shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const int blocks = blocks_per_processor<Task>() * attribute(cudaDevAttrMultiProcessorCount);
  Grid grid = plan_grid<Task>(job, {static_cast<size_t>(shared_bytes), blocks, kMaxWorkers},
                              resources.allocate);
  const auto stream = static_cast<cudaStream_t>(resources.stream);
  // Masked lanes load memory that nothing wrote, which compute-sanitizer would report.
  check(cudaMemsetAsync(grid.global, 0, grid.global_floats * grid.teams() * sizeof(float), stream));
  void* arguments[] = {&job, &grid};
  if constexpr (kWide) {
    check(
        cudaLaunchCooperativeKernel(kernel<Task>, grid.blocks, grid.threads, arguments, 0, stream));
  } else {
    // Always the device's maximum, so that concurrent launches cannot lower it for each other.
    check(cudaFuncSetAttribute(kernel<Task>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               shared_bytes));
    check(cudaLaunchKernel(kernel<Task>, grid.blocks, grid.threads, arguments,
                           grid.shared_floats * sizeof(float), stream));
  }
}

}  // namespace

void run(const Job& job, const Resources& resources) {
  with_task(job, [&](auto task) { launch<decltype(task)>(job, resources); });
}

}  // namespace pineugode::PINEUGODE_TARGET
