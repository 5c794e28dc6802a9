// What the host asks of a GPU besides running jobs.
#pragma once
#include <cstddef>
#include <cstdint>
#include <string>

namespace pineugode {

// Throws unless a cudaError_t is a success.
void check(int status);

// Empty if the current GPU can run this build; a driver may be missing or too old for it.
std::string driver_problem();

// Sends a small table as the arguments of kernels. Unlike a copy, that never waits for the stream,
// and a CUDA graph keeps the values themselves.
void upload(int32_t* device, const int32_t* host, size_t words, void* stream);

}  // namespace pineugode
