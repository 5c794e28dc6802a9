// The Python module. It takes addresses, not tensors, so it links no libtorch and one build serves
// every torch release. pineugode/ops/_native.py is its only caller.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "device/cuda_host.h"
#include "job.h"

namespace py = pybind11;

namespace pineugode {

using Run = void(const Job&, const Resources&);

// clang-format off
namespace avx512 { Run run; } namespace avx512_wide { Run run; }
namespace avx2 { Run run; } namespace avx2_wide { Run run; }
namespace baseline { Run run; } namespace baseline_wide { Run run; }
namespace emulator { Run run; } namespace emulator_wide { Run run; }
namespace cuda { Run run; } namespace cuda_wide { Run run; }
// clang-format on

namespace {

struct Target {
  Run *narrow, *wide;
};

// The targets that were built and that this processor can run, best first.
std::vector<std::pair<std::string, Target>> find_targets() {
  std::vector<std::pair<std::string, Target>> targets;
#ifdef PINEUGODE_HAS_avx512
  if (__builtin_cpu_supports("avx512f"))
    targets.emplace_back("avx512", Target{avx512::run, avx512_wide::run});
#endif
#ifdef PINEUGODE_HAS_avx2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    targets.emplace_back("avx2", Target{avx2::run, avx2_wide::run});
#endif
  targets.emplace_back("baseline", Target{baseline::run, baseline_wide::run});
#ifdef PINEUGODE_HAS_emulator
  targets.emplace_back("emulator", Target{emulator::run, emulator_wide::run});
#endif
#ifdef PINEUGODE_HAS_cuda
  targets.emplace_back("cuda", Target{cuda::run, cuda_wide::run});
#endif
  return targets;
}

std::string cuda_problem() {
#ifdef PINEUGODE_HAS_cuda
  return driver_problem();
#else
  return "nvcc was not found when pineugode was installed";
#endif
}

using Address = uintptr_t;

template <class T>
T* at(Address address) {
  return reinterpret_cast<T*>(address);
}

void run(const Target& target, Kernel kernel,
         const std::vector<std::tuple<Address, Address, Address, int64_t, int64_t>>& inputs,
         const std::vector<double>& settings,
         std::tuple<Address, Address, int, int, int, int, int, bool> batch,
         std::tuple<Address, Address, int, int, int> schedule, Address output, Address output_grad,
         const std::function<Address(size_t)>& allocate, Address parallel_for, int threads,
         Address stream) {
  if (inputs.size() > kMaxInputs || settings.size() > kMaxSettings)
    throw py::value_error("too many inputs or settings");
  Job job{};
  job.kernel = kernel;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto [value, transposed, grad, size, grad_stride] = inputs[i];
    job.inputs[i] = {at<float>(value), {at<float>(transposed)}, at<float>(grad), size, grad_stride};
  }
  std::copy(settings.begin(), settings.end(), job.settings);
  const auto [scene_begin, tiles, scenes, agents, tile_count, largest_tile, copies, wide] = batch;
  job.batch = {at<int32_t>(scene_begin),
               at<int32_t>(tiles),
               scenes,
               agents,
               tile_count,
               largest_tile,
               copies,
               wide};
  const auto [times, steps, outputs, most_steps, stages] = schedule;
  job.schedule = {at<double>(times), at<int32_t>(steps), outputs, most_steps, stages};
  job.output = at<float>(output);
  job.output_grad = at<float>(output_grad);
  job.backward = output_grad != 0;

  const py::gil_scoped_release release;  // pybind11 takes it again around `allocate`.
  (wide ? target.wide : target.narrow)(
      job, {[&](size_t floats) { return at<float>(allocate(floats)); },
            reinterpret_cast<ParallelFor>(parallel_for), threads, at<void>(stream)});
}

}  // namespace
}  // namespace pineugode

PYBIND11_MODULE(_pineugode_kernels, module) {
  using namespace pineugode;
  py::enum_<Kernel>(module, "Kernel")
      .value("idm_acceleration", Kernel::idm_acceleration)
      .value("social_force", Kernel::social_force)
      .value("message_passing", Kernel::message_passing)
      .value("formula_value", Kernel::formula_value)
      .value("idm_rollout", Kernel::idm_rollout)
      .value("neural_platoon_rollout", Kernel::neural_platoon_rollout)
      .value("driver_rollout", Kernel::driver_rollout)
      .value("social_force_rollout", Kernel::social_force_rollout)
      .value("graph_rollout", Kernel::graph_rollout)
      .value("steered_rollout", Kernel::steered_rollout)
      .value("formula_platoon_rollout", Kernel::formula_platoon_rollout)
      .value("formula_crowd_rollout", Kernel::formula_crowd_rollout)
      .value("nearest", Kernel::nearest)
      .value("crowd_pasts", Kernel::crowd_pasts)
      .value("crowd_attention", Kernel::crowd_attention);
  py::class_<Target>(module, "Target").def("run", &run);
  py::dict targets;
  for (const auto& [name, target] : find_targets()) targets[name.c_str()] = target;
  module.attr("targets") = targets;
  module.def("cuda_problem", &cuda_problem);
#ifdef PINEUGODE_HAS_cuda
  module.def("upload", [](Address device, Address host, size_t words, Address stream) {
    upload(at<int32_t>(device), at<const int32_t>(host), words, at<void>(stream));
  });
#endif
}
