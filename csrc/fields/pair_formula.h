// A force between walkers, along their line, that is a formula of distance and closing speed.
#pragma once
#include "laws/social_force.h"
#include "math/program.h"
#include "search/neighbours.h"

namespace pineugode::PINEUGODE_TARGET {

class PairFormula {
 public:
  struct Grad {
    Points position, velocity;
  };

  // A block belongs to one pack of agents, and each pack of a row to another neighbour.
  HOST_DEVICE PairFormula(Tile& tile, const Array* inputs, const double* settings)
      : program_(tile, inputs, settings, kLanes), stride_(tile.stride) {}

  DEVICE void prepare() const { program_.prepare(); }

  DEVICE Points force(const Neighbours& neighbours, const float* state, int i) const {
    const float* push = program_.result(i / kLanes);
    Points force = no_points();
    each_group(neighbours, state, i, [&](const Pair* pairs, int count) {
      for (int k = 0; k < count; ++k)
        force = force + only_if(pairs[k].acts, pairs[k].away.unit() * load(push + k * kLanes));
    });
    return force;
  }

  // The two forces of a pair are opposite, so one pull-back serves both sides.
  DEVICE Grad pull_back(const Neighbours& neighbours, const float* state, const float* force_grads,
                        int i) const {
    const int block = i / kLanes;
    const Points own_grad = load_points(force_grads + i, stride_);
    const auto force_grad = [&](const Pair& pair) {
      return own_grad - spread(read_point(force_grads + pair.other, stride_));
    };
    Grad total{no_points(), no_points()};
    each_group(neighbours, state, i, [&](const Pair* pairs, int count) {
      for (int k = 0; k < count; ++k)
        store(program_.result_grad(block) + k * kLanes,
              only_if(pairs[k].acts, force_grad(pairs[k]).dot(pairs[k].away.unit())));
      program_.pull_back(block, count * kLanes);
      for (int k = 0; k < count; ++k) {
        const Pair& pair = pairs[k];
        const Pack distance_grad = program_.take_grad(block, kDistance, k * kLanes);
        const Pack closing_grad = program_.take_grad(block, kClosing, k * kLanes);
        const Points unit_grad = force_grad(pair) * load(program_.result(block) + k * kLanes) +
                                 approach(state, i, pair.other) * closing_grad;
        const Points offset_grad =
            pair.away.pull_back(unit_grad) +
            pair.away.unit() * only_if(pair.away.outside_floor, distance_grad);
        total.position = total.position + only_if(pair.acts, offset_grad);
        total.velocity = total.velocity - only_if(pair.acts, pair.away.unit() * closing_grad);
      }
    });
    return total;
  }

  // Each pair has counted twice in the constants' sums.
  DEVICE void write_grads() const { program_.write_grads(.5f); }

 private:
  enum { kDistance, kClosing };

  struct Pair {
    Direction away;
    Mask acts;
    int other;
  };

  DEVICE Points approach(const float* state, int i, int other) const {
    const float* velocities = state + 2 * stride_;
    return spread(read_point(velocities + other, stride_)) - load_points(velocities + i, stride_);
  }

  // Evaluates the formula for a row's worth of neighbours at a time, and visits them.
  template <class Visit>
  DEVICE void each_group(const Neighbours& neighbours, const float* state, int i,
                         Visit visit) const {
    const int block = i / kLanes;
    float *distances = program_.value(block, kDistance),
          *closings = program_.value(block, kClosing);
    Pair pairs[kGroupPacks];
    int count = 0;
    const auto flush = [&] {
      program_.evaluate(block, count * kLanes);
      visit(pairs, count);
      count = 0;
    };
    neighbours.each<1>(state, i, [&](int j, Points offset, Mask acts) {
      acts = acts & other_lanes(j - i);
      if (!lane_bits(acts)) return;
      const Direction away(offset, Repulsion::kContactDistance);
      store(distances + count * kLanes, away.length);
      store(closings + count * kLanes, approach(state, i, j).dot(away.unit()));
      pairs[count++] = {away, acts, j};
      if (count == kGroupPacks) flush();
    });
    if (count) flush();
  }

  Program program_;
  int stride_;
};

}  // namespace pineugode::PINEUGODE_TARGET
