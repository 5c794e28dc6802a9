#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>

#include "device/cuda_host.h"

namespace pineugode {
namespace {

constexpr size_t kParcelWords = 1000;  // Every driver takes 4 KB of arguments.

struct Parcel {
  int32_t words[kParcelWords];
};

__global__ void unpack(int32_t* to, const __grid_constant__ Parcel parcel) {
  to[threadIdx.x] = parcel.words[threadIdx.x];
}

}  // namespace

void check(int status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw std::runtime_error(std::string("CUDA: ") +
                           cudaGetErrorString(static_cast<cudaError_t>(status)));
}

std::string driver_problem() {
  cudaFuncAttributes attributes;
  const cudaError_t status = cudaFuncGetAttributes(&attributes, unpack);
  cudaGetLastError();
  return status == cudaSuccess ? "" : cudaGetErrorString(status);
}

void upload(int32_t* device, const int32_t* host, size_t words, void* stream) {
  Parcel parcel{};
  for (size_t done = 0; done < words; done += kParcelWords) {
    const size_t count = std::min(kParcelWords, words - done);
    std::copy_n(host + done, count, parcel.words);
    unpack<<<1, count, 0, static_cast<cudaStream_t>(stream)>>>(device + done, parcel);
    check(cudaGetLastError());
  }
}

}  // namespace pineugode
