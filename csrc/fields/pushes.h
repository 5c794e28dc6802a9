// The forces on each walker from the others and from walls. They are summed in the order of the
// cell list, and handed over in that of the agents.
#pragma once
#include <type_traits>

#include "fields/pair_formula.h"
#include "laws/social_force.h"
#include "search/neighbours.h"
#include "search/rings.h"
#include "search/walls.h"

namespace pineugode::PINEUGODE_TARGET {

// The relaxation time and both ranges are held as their inverses.
enum {
  kDesiredSpeed,
  kRate,
  kPairStrength,
  kPairRange,
  kWallStrength,
  kWallRange,
  kWalkerParameters
};

template <bool kFormula>
class Pushes {
 public:
  // The inputs are the walls, their scenes' beginnings, and any formula's.
  HOST_DEVICE Pushes(Tile& tile, const Columns<kWalkerParameters>& parameters, const Array* inputs)
      : tile_(tile), parameters_(parameters), cutoff_(static_cast<float>(tile.job.settings[0])),
        walls_(tile, inputs[0], inputs[1]), neighbours_(tile, cutoff_, tile.job.settings[2] != 0),
        rings_(tile), formula_(tile, inputs + 2, tile.job.settings + 3),
        state_copy_(Neighbours::take_copy(tile, kStateColumns)),
        grad_copy_(Neighbours::take_copy(tile, tile.job.backward ? 2 : 0)),
        sums_(tile.fast.take(size_t{1} * (tile.job.backward ? kGradColumns : 2) * tile.stride)) {}

  DEVICE void prepare() const {
    walls_.prepare();
    neighbours_.prepare();
    if constexpr (kFormula) formula_.prepare();
  }

  // Calls emit(a pack's first agent, its forces).
  template <class Emit>
  DEVICE void evaluate(const float* agents_state, Emit emit) const {
    const float* state = locate(agents_state);
    if (has_rings()) {
      const Repulsion from_pair(parameter(kPairRange, 0));
      rings_.sum({state}, [&](const Points* apart, Mask& acts) INLINED {
        acts = acts & neighbours_.within_cutoff(apart[0]);
        return from_pair(apart[0]);
      });
    }
    team::each_pack(tile_.stride, [&](int i) {
      const Repulsion from_wall(parameter(kWallRange, i));
      Points sum = no_points();
      each_wall(state, i, [&](const WallOffset& wall, Mask acts) {
        sum = plus_if(acts, sum, from_wall(wall.offset));
      });
      store_points(sums_ + i, tile_.stride,
                   from_pairs(state, i) + sum * parameter(kWallStrength, i));
    });
    team::each_pack(tile_.stride, [&](int i) { emit(i, sums_of_agents(0, i)); });
  }

  // Calls emit(a pack's first agent, the gradients for its positions, those for its velocities).
  template <class Emit>
  DEVICE void pull_back(const float* agents_state, const float* agents_grads, Emit emit) const {
    const int stride = tile_.stride;
    const float* state = locate(agents_state);
    const float* force_grads = neighbours_.in_slots(agents_grads, 2, grad_copy_);
    if (has_rings()) pull_back_rings(state, force_grads);
    team::each_pack(stride, [&](int i) {
      Points position_grad = pull_back_walls(state, load_points(force_grads + i, stride), i);
      if constexpr (kFormula) {
        const PairFormula::Grad grad = formula_.pull_back(neighbours_, state, force_grads, i);
        position_grad = position_grad + grad.position;
        store_points(sums_ + kPairStrength * stride + i, stride, grad.velocity);
      } else {
        position_grad = position_grad + pull_back_pairs(state, force_grads, i);
      }
      store_points(sums_ + i, stride, position_grad);
    });
    team::each_pack(stride, [&](int i) {
      // Only the total of a shared parameter's gradient counts, so any fixed order will do.
      const bool stays = parameters_.is_shared() && neighbours_.has_repeatable_slots();
      for (int c = kFormula ? kWallStrength : kPairStrength; c < kWalkerParameters; ++c)
        add_to(parameters_.grad(c) + i, stays ? load(sums_ + c * stride + i)
                                              : neighbours_.load_agents(sums_ + c * stride, i));
      emit(i, sums_of_agents(0, i), kFormula ? sums_of_agents(kPairStrength, i) : no_points());
    });
  }

  DEVICE void write_grads() const {
    if constexpr (kFormula) formula_.write_grads();
  }

 private:
  static constexpr int kStateColumns = kFormula ? 4 : 2;
  // The position's, then those of the parameters of pairs and walls, under their own numbers.
  // A formula has no such pair parameters, and puts the velocity's in their place.
  static constexpr int kGradColumns = kWalkerParameters;

  struct NoFormula {
    HOST_DEVICE NoFormula(Tile&, const Array*, const double*) {}
  };

  // Two walkers push each other equally hard only if they share their parameters.
  DEVICE bool has_rings() const {
    return Rings::kUsable && !kFormula && neighbours_.is_enabled() && parameters_.is_shared() &&
           tile_.count >= Rings::kFewest;
  }
  DEVICE int fewest_in_rings() const { return has_rings() ? Rings::kFewest : INT_MAX; }
  DEVICE Points from_rings(int i) const { return has_rings() ? rings_.sums(i) : no_points(); }

  DEVICE const float* locate(const float* state) const {
    neighbours_.locate(state);
    return neighbours_.in_slots(state, kStateColumns, state_copy_);
  }

  DEVICE Pack parameter(int c, int i) const {
    return parameters_.is_shared() ? Pack(parameters_.column(c)[0])
                                   : neighbours_.cells().load_slots(parameters_.column(c), i);
  }

  DEVICE Points sums_of_agents(int c, int i) const {
    return {neighbours_.load_agents(sums_ + c * tile_.stride, i),
            neighbours_.load_agents(sums_ + (c + 1) * tile_.stride, i)};
  }

  template <class Visit>
  DEVICE void each_wall(const float* state, int i, Visit visit) const {
    const Points position = load_points(state + i, tile_.stride);
    walls_.each_near(i, position, cutoff_, [&](const float* ends, Mask applies) {
      const WallOffset wall(position, ends);
      visit(wall, applies & neighbours_.within_cutoff(wall.offset));
    });
  }

  DEVICE Points from_pairs(const float* state, int i) const {
    if constexpr (kFormula) {
      return formula_.force(neighbours_, state, i);
    } else {
      const Repulsion from_pair(parameter(kPairRange, i));
      Points sum = from_rings(i);
      neighbours_.each(
          state, i,
          [&](int, Points offset, Mask acts)
              INLINED { sum = plus_if(acts, sum, from_pair(offset)); },
          fewest_in_rings());
      return sum * parameter(kPairStrength, i);
    }
  }

  // Each agent gathers from the forces that it felt and from those that it exerted. The force is
  // odd in the offset, so its Jacobian is the same from either side.
  DEVICE Points pull_back_pairs(const float* state, const float* force_grads, int i) const {
    const int stride = tile_.stride;
    const Repulsion own(parameter(kPairRange, i));
    const Points force_grad = load_points(force_grads + i, stride);
    Repulsion::Grad felt;
    if (parameters_.is_shared()) {
      neighbours_.each(
          state, i,
          [&](int j, Points offset, Mask acts) INLINED {
            const Points their_grad = spread(read_point(force_grads + j, stride));
            felt.add_if(acts, own.pull_back(offset, force_grad - their_grad));
          },
          fewest_in_rings());
      felt.offset = felt.offset + from_rings(i);
      felt.strength *= .5f, felt.range *= .5f;  // Each pair has counted twice.
      return with_strength(felt, kPairStrength, i);
    }
    Points exerted = no_points();
    neighbours_.each<kChains / 2>(state, i, [&](int j, Points offset, Mask acts) INLINED {
      const int other = neighbours_.cells().agent_at(j);
      const Repulsion theirs(Pack(parameters_.column(kPairRange)[other]));
      const Point their_grad =
          read_point(force_grads + j, stride) * parameters_.column(kPairStrength)[other];
      acts = acts & other_lanes(j - i);
      felt.add_if(acts, own.pull_back(offset, force_grad));
      exerted = plus_if(acts, exerted, theirs.pull_back(offset, spread(their_grad)).offset);
    });
    return with_strength(felt, kPairStrength, i) - exerted;
  }

  DEVICE void pull_back_rings(const float* state, const float* force_grads) const {
    const Repulsion from_pair(parameter(kPairRange, 0));
    Repulsion::Grad total;
    rings_.sum({state, force_grads}, [&](const Points* apart, Mask& acts) INLINED {
      const Repulsion::Grad grad = from_pair.pull_back(apart[0], apart[1]);
      acts = acts & neighbours_.within_cutoff(apart[0]);
      total.add_if(acts, grad);
      return grad.offset;
    });
    add_to(parameters_.grad(kPairStrength), total.strength);
    add_to(parameters_.grad(kPairRange), -parameter(kPairStrength, 0) * total.range);
  }

  DEVICE Points pull_back_walls(const float* state, Points force_grad, int i) const {
    const Repulsion from_wall(parameter(kWallRange, i));
    Repulsion::Grad total;
    each_wall(state, i, [&](const WallOffset& wall, Mask acts) {
      Repulsion::Grad grad = from_wall.pull_back(wall.offset, force_grad);
      grad.offset = wall.pull_back(grad.offset);
      total.add_if(acts, grad);
    });
    return with_strength(total, kWallStrength, i);
  }

  // Keeps the gradients for parameters c and c + 1, and returns that for the position.
  DEVICE Points with_strength(const Repulsion::Grad& total, int c, int i) const {
    const Pack strength = parameter(c, i);
    store_points(sums_ + c * tile_.stride + i, tile_.stride,
                 {total.strength, -strength * total.range});
    return total.offset * strength;
  }

  const Tile& tile_;
  Columns<kWalkerParameters> parameters_;
  float cutoff_;
  Walls walls_;
  Neighbours neighbours_;
  Rings rings_;
  std::conditional_t<kFormula, PairFormula, NoFormula> formula_;
  float *state_copy_, *grad_copy_, *sums_;
};

}  // namespace pineugode::PINEUGODE_TARGET
