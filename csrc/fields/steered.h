// The graph neural ODE around a guide, with avoidance. A row of the state is (x, w, latent).
//
//   v                     = w + guide(time)
//   slopes of (w, latent) = the graph field's at (x, v, latent), but a prescribed agent keeps its w
//   slope of x            = v, steered clear of other agents and of walls
#pragma once
#include "fields/graph.h"
#include "fields/guide.h"
#include "fields/steering.h"

namespace pineugode::PINEUGODE_TARGET {

class SteeredField {
 public:
  static constexpr bool kLanesAreAgents = false;

  HOST_DEVICE explicit SteeredField(Tile& tile)
      : tile_(tile), graph_(tile), steering_(tile, graph_.messages(), tile.job.inputs + kSteering,
                                             tile.job.settings + kAvoidance),
        graph_slope_grad_(tile.take_for_backward(size())) {}

  HOST_DEVICE int components() const { return graph_.components(); }
  HOST_DEVICE int size() const { return graph_.size(); }
  HOST_DEVICE int memo_size() const { return size() + steering_.memo_size() + graph_.memo_size(); }
  DEVICE int offset(int agent, int component) const { return graph_.offset(agent, component); }
  DEVICE int nonnegative_from() const { return size(); }

  DEVICE void prepare() const {
    graph_.prepare();
    steering_.prepare();
  }

  DEVICE void evaluate(double time, const float* state, float* slope, float* memo) const {
    const Memo kept = memo_at(memo);
    const Guide guide = guide_at(time);
    team::copy(kept.guided, state, size());
    team::each(tile_.count, [&](int i) {
      write_point(kept.guided + offset(i, 2), read_point(state + offset(i, 2)) + guide.velocity(i));
    });
    graph_.evaluate(time, kept.guided, slope, kept.graph);
    steering_.evaluate(
        kept.steering, [&](int i) { return read_point(slope + offset(i, 0)); },
        [&](int i, Point velocity) {
          write_point(slope + offset(i, 0), velocity);
          if (!steering_.is_free(i)) write_point(slope + offset(i, 2), {0.f, 0.f});
        });
  }

  DEVICE void pull_back(double time, const float*, float* memo, const float* slope_grad,
                        float* state_grad) const {
    const Memo kept = memo_at(memo);
    const Guide guide = guide_at(time);
    team::copy(graph_slope_grad_, slope_grad, size());
    team::each(tile_.count, [&](int i) {
      write_point(graph_slope_grad_ + offset(i, 0), {0.f, 0.f});  // It goes through the steering.
      if (!steering_.is_free(i)) write_point(graph_slope_grad_ + offset(i, 2), {0.f, 0.f});
    });
    graph_.pull_back(time, kept.guided, kept.graph, graph_slope_grad_, state_grad);
    steering_.pull_back(
        kept.steering, [&](int i) { return read_point(slope_grad + offset(i, 0)); },
        [&](int i, Motion steered) {
          float* row = state_grad + offset(i, 0);
          const Motion grad = Motion{read_point(row), read_point(row + 2)} + steered;
          write_point(row, grad.position);
          write_point(row + 2, grad.velocity);
          guide.pull_back(i, grad.velocity);
        });
  }

  DEVICE void write_grads() const { graph_.write_grads(); }

 private:
  enum { kGuide = GraphField::kInputs, kSteering };
  enum { kRadius, kGuideStep, kAvoidance };

  struct Memo {
    float *guided, *steering, *graph;
  };

  DEVICE Memo memo_at(float* memo) const {
    return {memo, memo + size(), memo + size() + steering_.memo_size()};
  }

  DEVICE Guide guide_at(double time) const {
    return {tile_, tile_.job.inputs[kGuide], tile_.job.settings[kGuideStep], time};
  }

  const Tile& tile_;
  GraphField graph_;
  Steering steering_;
  float* graph_slope_grad_;
};

}  // namespace pineugode::PINEUGODE_TARGET
