// Runs a job on the current GPU and the given stream, without waiting for it.
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "device/grid.h"

namespace pineugode::PINEUGODE_TARGET {
namespace {

constexpr int kBlocksPerProcessor = 16;

template <class Task>
__global__ void __launch_bounds__(kLanes* kMaxWorkers)
    kernel(const __grid_constant__ Job job, const __grid_constant__ Grid grid) {
  extern __shared__ float shared[];
  run_block<Task>(job, grid, blockIdx.x, shared);
}

void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

int attribute(cudaDeviceAttr which) {
  int device, value;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&value, which, device));
  return value;
}

template <class Task>
void launch(const Job& job, const Resources& resources) {
  const int shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const DeviceLimits limits{static_cast<size_t>(shared_bytes),
                            kBlocksPerProcessor * attribute(cudaDevAttrMultiProcessorCount),
                            kMaxWorkers};
  const Grid grid = plan_grid<Task>(job, limits, resources.allocate);
  // Always the device's maximum, so that concurrent launches cannot lower it for each other.
  check(cudaFuncSetAttribute(kernel<Task>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             shared_bytes));
  kernel<Task><<<grid.blocks, grid.threads, grid.shared_floats * sizeof(float),
                 static_cast<cudaStream_t>(resources.stream)>>>(job, grid);
  check(cudaGetLastError());
}

}  // namespace

void run(const Job& job, const Resources& resources) {
  with_task(job, [&](auto task) { launch<decltype(task)>(job, resources); });
}

// Empty if the current GPU can run this build; a driver may be missing or too old for it.
std::string problem() {
  cudaFuncAttributes attributes;
  const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel<Task<IdmTerm, false>>);
  cudaGetLastError();
  return status == cudaSuccess ? "" : cudaGetErrorString(status);
}

}  // namespace pineugode::PINEUGODE_TARGET
