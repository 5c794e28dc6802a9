// Runs a job on the current GPU and the given stream, without waiting for it.
#include <cuda_runtime.h>

#include "device/cuda_host.h"
#include "device/grid.h"

namespace pineugode::PINEUGODE_TARGET {
namespace {

constexpr int kThreads = kLanes * kMaxWorkers;

// Two resident blocks hide more latency, but would leave the adjoints far too few registers.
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

template <class Task>
int resident_blocks(int threads, size_t shared_bytes) {
  int each;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel<Task>, threads, shared_bytes));
  if (each == 0) throw std::runtime_error("CUDA: this GPU cannot hold one block of the kernel");
  return each * attribute(cudaDevAttrMultiProcessorCount);
}

template <class Task>
void launch(Job job, const Resources& resources) {
  // Always the device's maximum, so that concurrent launches cannot lower it for each other.
  const int shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  check(cudaFuncSetAttribute(kernel<Task>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             shared_bytes));
  const DeviceLimits limits{static_cast<size_t>(shared_bytes), kMaxWorkers, resident_blocks<Task>};
  Grid grid = plan_grid<Task>(job, limits, resources.allocate);
  const auto stream = static_cast<cudaStream_t>(resources.stream);
  // Masked lanes load memory that nothing wrote, which compute-sanitizer would report.
  check(cudaMemsetAsync(grid.global, 0, grid.global_floats * grid.teams() * sizeof(float), stream));
  void* arguments[] = {&job, &grid};
  if constexpr (kWide)
    check(
        cudaLaunchCooperativeKernel(kernel<Task>, grid.blocks, grid.threads, arguments, 0, stream));
  else
    check(cudaLaunchKernel(kernel<Task>, grid.blocks, grid.threads, arguments,
                           grid.shared_floats * sizeof(float), stream));
}

}  // namespace

void run(const Job& job, const Resources& resources) {
  with_task(job, [&](auto task) { launch<decltype(task)>(job, resources); });
}

}  // namespace pineugode::PINEUGODE_TARGET
