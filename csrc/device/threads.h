// Some of torch's threads.
#pragma once
#include <stdexcept>

#include "job.h"

namespace pineugode::PINEUGODE_TARGET {

struct Threads {
  ParallelFor parallel_for;
  int count;

  // Calls body(k) for each k below the count, and waits. Torch may run them one after another.
  template <class Body>
  void run(Body body) const {
    const auto stretch = [](int64_t begin, int64_t end, void* context) {
      const Body own = *static_cast<Body*>(context);
      for (int64_t k = begin; k < end; ++k) own(k);
    };
    if (count <= 1)
      stretch(0, count, &body);
    else if (parallel_for(0, count, 1, stretch, &body))
      throw std::runtime_error("torch's thread pool failed");
  }
};

}  // namespace pineugode::PINEUGODE_TARGET
