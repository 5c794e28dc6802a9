// The list of kernels, and what every device does to run one on a tile.
#pragma once
#include <stdexcept>

#include "encoder/attention.h"
#include "encoder/nearest.h"
#include "fields/crowd.h"
#include "fields/drivers.h"
#include "fields/graph.h"
#include "fields/platoon.h"
#include "fields/steered.h"
#include "laws/car_formula.h"
#include "laws/driver_network.h"
#include "laws/idm.h"
#include "solvers/rollout.h"
#include "solvers/terms.h"

namespace pineugode::PINEUGODE_TARGET {

template <class Routine, bool kBackward>
struct Task {
  static constexpr bool kLanesAreAgents = Routine::kLanesAreAgents, kIsBackward = kBackward;

  // The largest tile, whose arenas have counted what they must hold.
  static Tile measure(const Job& job) {
    Tile tile(job, job.batch.largest_tile);
    Routine{tile};
    return tile;
  }

  // Where a step is a few instructions a pack, calls would cost as much as the work.
  static DEVICE void run(const Job& job, int turn, float* fast, float* bulk) {
    if constexpr (kLanesAreAgents && !kWide)
      run_whole(job, turn, fast, bulk);
    else
      run_tile(job, turn, fast, bulk);
  }

 private:
  static WHOLE void run_whole(const Job& job, int turn, float* fast, float* bulk) {
    run_tile(job, turn, fast, bulk);
  }

  static DEVICE void run_tile(const Job& job, int turn, float* fast, float* bulk) {
    Tile tile(job, turn, fast, bulk);
    const Routine routine(tile);
    team::each_task(static_cast<int>(tile.fast.used / kLanes),
                    [=](int64_t pack) { wipe(fast + pack * kLanes); });
    if constexpr (kBackward)
      routine.backward();
    else
      routine.forward();
  }
};

template <class Routine, class Launch>
void in_direction(const Job& job, Launch launch) {
  job.backward ? launch(Task<Routine, true>{}) : launch(Task<Routine, false>{});
}

// Calls launch(task) with the job's own type of task. Only crowds have wide jobs.
template <class Launch>
void with_task(const Job& job, Launch launch) {
  switch (job.kernel) {
    case Kernel::social_force: return in_direction<SocialForceTerm>(job, launch);
    case Kernel::message_passing: return in_direction<MessageTerm>(job, launch);
    case Kernel::social_force_rollout: return in_direction<Rollout<CrowdField<false>>>(job, launch);
    case Kernel::formula_crowd_rollout: return in_direction<Rollout<CrowdField<true>>>(job, launch);
    case Kernel::graph_rollout: return in_direction<Rollout<GraphField>>(job, launch);
    case Kernel::steered_rollout: return in_direction<Rollout<SteeredField>>(job, launch);
    default: break;
  }
  if constexpr (!kWide) {
    switch (job.kernel) {
      case Kernel::idm_acceleration: return in_direction<IdmTerm>(job, launch);
      case Kernel::formula_value: return in_direction<FormulaTerm>(job, launch);
      case Kernel::idm_rollout: return in_direction<Rollout<PlatoonField<Idm>>>(job, launch);
      case Kernel::neural_platoon_rollout:
        return in_direction<Rollout<PlatoonField<DriverNetwork>>>(job, launch);
      case Kernel::driver_rollout: return in_direction<Rollout<DriverField>>(job, launch);
      case Kernel::formula_platoon_rollout:
        return in_direction<Rollout<PlatoonField<CarFormula>>>(job, launch);
      case Kernel::nearest: return launch(Task<Nearest, false>{});
      case Kernel::crowd_pasts: return launch(Task<Pasts, false>{});
      case Kernel::crowd_attention: return launch(Task<Attention, false>{});
      default: break;
    }
  }
  throw std::logic_error("this kernel has no wide form");
}

}  // namespace pineugode::PINEUGODE_TARGET
