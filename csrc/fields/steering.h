// From the velocities that agents want to those that they move with.
//
// In a round, every free agent takes its share of each neighbour's dodge, and walls confine the
// result. One dodge can cause the next conflict, or be stopped by a wall, so there are several.
#pragma once
#include "fields/near_walls.h"
#include "laws/confine.h"
#include "laws/dodge.h"
#include "laws/messages.h"
#include "laws/social_force.h"

namespace pineugode::PINEUGODE_TARGET {

class Steering {
 public:
  // The inputs are the free flags, the walls and their span. The settings are Avoidance's fields.
  HOST_DEVICE Steering(Tile& tile, const Messages& messages, const Array* inputs,
                       const double* settings)
      : tile_(tile), messages_(messages),
        dodge_{static_cast<float>(settings[0]), static_cast<float>(settings[2]),
               static_cast<float>(settings[3]), messages.inverse_square_radius()},
        confine_{static_cast<float>(settings[1]), dodge_.response}, free_(tile, inputs[0]),
        walls_(tile, inputs[1], inputs[2], kListedReach), room_(tile.fast.take(tile.stride)),
        grads_(tile.take_for_backward(6 * tile.stride)) {}

  HOST_DEVICE int memo_size() const { return (kRounds + 1) * kColumns * tile_.stride; }
  DEVICE bool is_free(int agent) const { return free_.column(0)[agent] != 0.f; }

  DEVICE void prepare() const {
    free_.read();
    walls_.prepare();
  }

  // Takes wanted(agent) and calls emit(agent, velocity). Messages must have located the agents.
  template <class Wanted, class Emit>
  DEVICE void evaluate(float* memo, Wanted wanted, Emit emit) const {
    measure_room();
    team::each(tile_.count, [&](int i) { put(round_at(memo, 0).velocity, i, wanted(i)); });
    int done = 0;
    while (done < kRounds) {
      const Round round = round_at(memo, done++);
      advance(round, round_at(memo, done).velocity);
      if (!anyone_acted(round)) break;
    }
    team::each(tile_.count, [&](int i) { emit(i, get(round_at(memo, done).velocity, i)); });
  }

  // Takes result_grad(agent) and calls emit(agent, gradient for its position and wanted velocity).
  template <class ResultGrad, class Emit>
  DEVICE void pull_back(float* memo, ResultGrad result_grad, Emit emit) const {
    measure_room();
    team::each(tile_.count, [&](int i) { put_grad(i, {{0.f, 0.f}, result_grad(i)}); });
    int rounds = 0;
    while (rounds < kRounds && anyone_acted(round_at(memo, rounds))) ++rounds;
    while (rounds--) retreat(round_at(memo, rounds));
    team::each(tile_.count, [&](int i) { emit(i, grad_of(i)); });
  }

 private:
  static constexpr int kRounds = 6, kColumns = 6;
  static constexpr float kListedReach = 2.f;  // m; a longer step looks through all the walls

  // Columns over the agents: the velocity before and after dodging, and two flags. Masked loads
  // overhang `velocity` while the dodge writes, so what follows it must be `met_wall`.
  struct Round {
    float *velocity, *met_wall, *dodged, *met_agent;
  };

  DEVICE Round round_at(float* memo, int round) const {
    const int stride = tile_.stride;
    float* first = memo + round * kColumns * stride;
    return {first, first + 2 * stride, first + 3 * stride, first + 5 * stride};
  }

  DEVICE Point get(const float* columns, int i) const {
    return read_point(columns + i, tile_.stride);
  }
  DEVICE void put(float* columns, int i, Point p) const {
    columns[i] = p.x, columns[tile_.stride + i] = p.y;
  }
  DEVICE Point position(int i) const { return get(messages_.positions(), i); }
  DEVICE Motion grad_of(int i) const { return {get(grads_, i), get(grads_ + 2 * tile_.stride, i)}; }
  DEVICE void put_grad(int i, Motion grad) const {
    put(grads_, i, grad.position), put(grads_ + 2 * tile_.stride, i, grad.velocity);
  }

  DEVICE float share(int i, int other) const {
    return is_free(i) ? (is_free(other) ? .5f : 1.f) : 0.f;
  }

  // If nobody did, later rounds would change nothing either.
  DEVICE bool anyone_acted(const Round& round) const {
    for (int i = 0; i < tile_.count; i += kLanes) {
      const Mask counted = lane_numbers() < Pack(static_cast<float>(tile_.count - i));
      if (lane_bits(counted & (load(round.met_agent + i) + load(round.met_wall + i) > Pack(0.f))))
        return true;
    }
    return false;
  }

  // A lower bound on each agent's distance from the walls, which spares most agents the search.
  DEVICE void measure_room() const {
    if (walls_.empty()) return;
    team::each_pack(tile_.stride, [&](int i) {
      const Points at = load_points(messages_.positions() + i, tile_.stride);
      Pack least(kListedReach * kListedReach);
      walls_.each(i, at, [&](const float* ends, Mask) {
        const Points offset = WallOffset(at, ends).offset;
        least = at_most(least, offset.dot(offset));
      });
      store(room_ + i, sqrt_of(least));
    });
  }

  template <class T>
  OUTLINED Vector<T> confined(int i, Vector<T> at, Vector<T> velocity) const {
    return confine_(at, velocity, [&](float reach, auto visit) {
      walls_.each_within(i, value_of(at), reach, visit);
    });
  }

  // Calls visit(other agent, i's motion relative to it, their order).
  template <class Visit>
  DEVICE void each_conflict(const Round& round, int i, Visit visit) const {
    const Point velocity = get(round.velocity, i);
    messages_.each_neighbour(
        i,
        [&](int first, Points offset) {
          return dodge_.may_act(
              offset, load_points(round.velocity + first, tile_.stride) - spread(velocity));
        },
        [&](int j) {
          visit(j, Motion{position(i) - position(j), velocity - get(round.velocity, j)},
                i > j ? 1.f : -1.f);
        });
  }

  DEVICE void advance(const Round& round, float* next) const {
    team::each_task(tile_.count, [&](int i) {
      Point velocity = get(round.velocity, i);
      bool met = false;
      if (dodge_.distance > 0.f)
        each_conflict(round, i, [&](int j, Motion relative, float order) {
          met = true;
          velocity = velocity + dodge_(relative.position, relative.velocity, order) * share(i, j);
        });
      if (is_first_lane()) put(round.dodged, i, velocity), round.met_agent[i] = met;
    });
    team::each(tile_.count, [&](int i) {
      const Point dodged = get(round.dodged, i);
      const bool near =
          !walls_.empty() && is_free(i) && confine_.reach(dodged * confine_.response) > room_[i];
      const Point velocity = near ? confined(i, position(i), dodged) : dodged;
      round.met_wall[i] = near && (velocity.x != dodged.x || velocity.y != dodged.y);
      put(next, i, velocity);
    });
  }

  DEVICE void retreat(const Round& round) const {
    float* dodged_grad = grads_ + 4 * tile_.stride;
    team::each(tile_.count, [&](int i) {
      Motion grad = grad_of(i);
      if (round.met_wall[i] != 0.f) {
        const Motion through =
            pull_back_law([&](auto at, auto velocity) { return confined(i, at, velocity); },
                          {position(i), get(round.dodged, i)}, grad.velocity);
        grad = {grad.position + through.position, through.velocity};
        put_grad(i, grad);
      }
      put(dodged_grad, i, grad.velocity);
    });
    // The dodge is odd, so one Jacobian serves an agent's own share and the other's.
    team::each_task(tile_.count, [&](int i) {
      if (round.met_agent[i] == 0.f) return;
      Motion total{{0.f, 0.f}, {0.f, 0.f}};
      each_conflict(round, i, [&](int j, Motion relative, float order) {
        const Motion through = pull_back_law(
            [&](auto offset, auto velocity) { return dodge_(offset, velocity, order); }, relative,
            get(dodged_grad, i) * share(i, j) - get(dodged_grad, j) * share(j, i));
        total = total + through;
      });
      if (is_first_lane()) put_grad(i, grad_of(i) + total);
    });
  }

  const Tile& tile_;
  const Messages& messages_;
  Dodge dodge_;
  Confine confine_;
  Columns<1> free_;
  NearWalls walls_;
  float* room_;
  float* grads_;  // Columns for the position, the velocity, and the velocity after dodging.
};

}  // namespace pineugode::PINEUGODE_TARGET
