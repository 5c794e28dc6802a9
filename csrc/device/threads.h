// Some of torch's threads.
#pragma once
#include <algorithm>
#include <atomic>
#include <memory>
#include <stdexcept>

#include "job.h"

namespace pineugode::PINEUGODE_TARGET {

class Threads {
 public:
  Threads(ParallelFor parallel_for, int count)
      : parallel_for_(parallel_for), count_(count), cursors_(new Cursor[count]) {}

  int count() const { return count_; }

  // Calls body(k) for each k below the count, and waits. Torch may run them one after another.
  template <class Body>
  void run(Body body) const {
    const auto some = [](int64_t begin, int64_t end, void* context) {
      const Body own = *static_cast<Body*>(context);
      for (int64_t k = begin; k < end; ++k) own(static_cast<int>(k));
    };
    if (count_ == 1)
      some(0, 1, &body);
    else if (parallel_for_(0, count_, 1, some, &body))
      throw std::runtime_error("torch's thread pool failed");
  }

  // Calls body(thread, begin, end) for pieces that cover [0, length). A thread takes the same ones
  // each time, which are in its cache, and then helps the next with what that has left.
  template <class Body>
  void share_out(int length, Body body) const {
    const int64_t pieces = int64_t{kPieces} * count_;
    for (int k = 0; k < count_; ++k) cursors_[k].taken.store(0, std::memory_order_relaxed);
    run([=, count = count_, cursors = cursors_.get()](int thread) {
      for (int turn = 0; turn < std::min(count, 2); ++turn) {
        const int owner = (thread + turn) % count;
        for (int k; (k = cursors[owner].taken.fetch_add(1, std::memory_order_relaxed)) < kPieces;) {
          const int64_t piece = owner * kPieces + k;
          body(thread, static_cast<int>(length * piece / pieces),
               static_cast<int>(length * (piece + 1) / pieces));
        }
      }
    });
  }

 private:
  static constexpr int kPieces = 16;

  struct alignas(64) Cursor {
    std::atomic<int> taken;
  };

  ParallelFor parallel_for_;
  int count_;
  std::unique_ptr<Cursor[]> cursors_;
};

}  // namespace pineugode::PINEUGODE_TARGET
