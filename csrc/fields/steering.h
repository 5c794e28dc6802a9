// From the velocities that agents want to those that they move with. Indices are slots.
//
// In a round, every free agent takes its share of each neighbour's dodge, and walls confine the
// result. One dodge can cause the next conflict, or be stopped by a wall, so there are several.
#pragma once
#include "laws/confine.h"
#include "laws/dodge.h"
#include "laws/social_force.h"
#include "search/surroundings.h"
#include "search/walls.h"

namespace pineugode::PINEUGODE_TARGET {

class Steering {
 public:
  // The inputs are the free flags, the walls and their span. The settings are Avoidance's fields.
  HOST_DEVICE Steering(Tile& tile, const Surroundings& surroundings, const Array* inputs,
                       const double* settings)
      : tile_(tile), surroundings_(surroundings),
        dodge_{static_cast<float>(settings[0]), static_cast<float>(settings[2]),
               static_cast<float>(settings[3]), surroundings.inverse_square_radius()},
        confine_{static_cast<float>(settings[1]), dodge_.response}, free_(tile, inputs[0]),
        walls_(tile, inputs[1], inputs[2]), room_(tile.fast.take(tile.stride)),
        grads_(tile.take_for_backward(size_t{6} * tile.stride)) {}

  // A pack of flags for the rounds in which anyone acted, then the rounds that are kept.
  HOST_DEVICE size_t memo_size() const {
    return whole_packs(kRounds) + size_t{1} * kept_rounds() * kColumns * tile_.stride;
  }
  DEVICE bool is_free(int i) const { return free_.column(0)[surroundings_.agent_at(i)] != 0.f; }

  DEVICE void prepare() const { free_.read(); }

  // Returns the velocities as two columns. The surroundings hold the wanted ones.
  DEVICE const float* evaluate(float* memo) const {
    const Round first = round_at(memo, 0);
    team::each_pack(tile_.stride, [&](int i) {
      store_points(first.velocity + i, tile_.stride, surroundings_.velocities(i));
      store(first.met_agent + i, Pack(0.f));
      if (!walls_.empty()) store(room_ + i, room_around(i));
      for (int c = 0; i == 0 && c < kRounds; c += kLanes) store(memo + c, Pack(0.f));
    });
    int done = 0;
    for (; done < kRounds; ++done) {
      const Round round = round_at(memo, done);
      if (dodge_.distance > 0.f) find_conflicts(round, done ? round_at(memo, done - 1) : Round{});
      if (walls_.empty() && *round.anyone_acted == 0.f) break;
      advance(round, round_at(memo, done + 1));
      if (*round.anyone_acted == 0.f) break;
    }
    return round_at(memo, done).velocity;
  }

  // Takes result_grad(slot), and makes `grad_of` ready.
  template <class ResultGrad>
  DEVICE void pull_back(float* memo, ResultGrad result_grad) const {
    team::each(tile_.count, [&](int i) { put_grad(i, {{0.f, 0.f}, result_grad(i)}); });
    for (int k = kRounds - 1; k >= 0; --k)
      if (const Round round = round_at(memo, k); *round.anyone_acted != 0.f) retreat(round);
  }

  // For the position and the wanted velocity.
  DEVICE Motion grad_of(int i) const { return read_motion(grads_ + i, tile_.stride); }

 private:
  static constexpr int kRounds = 6, kColumns = 6;
  static constexpr float kMostRoom = 2.f;  // m

  // Columns: the velocity before and after dodging, and two flags. Masked loads overhang
  // `velocity` while the dodge writes, so what follows it must be `met_wall`.
  struct Round {
    float *velocity, *met_wall, *dodged, *met_agent, *anyone_acted;
  };

  HOST_DEVICE int kept_rounds() const { return tile_.job.backward ? kRounds + 1 : 2; }

  DEVICE Round round_at(float* memo, int round) const {
    const int64_t stride = tile_.stride, kept = tile_.job.backward ? round : round % 2;
    float* first = memo + whole_packs(kRounds) + kept * kColumns * stride;
    return {first, first + 2 * stride, first + 3 * stride, first + 5 * stride, memo + round};
  }

  DEVICE Point get(const float* columns, int i) const {
    return read_point(columns + i, tile_.stride);
  }
  DEVICE void put(float* columns, int i, Point p) const {
    write_point(columns + i, p, tile_.stride);
  }
  DEVICE Point position(int i) const { return surroundings_.motion(i).position; }
  DEVICE void put_grad(int i, Motion grad) const { write_motion(grads_ + i, grad, tile_.stride); }

  DEVICE float share(int i, int other) const {
    return is_free(i) ? (is_free(other) ? .5f : 1.f) : 0.f;
  }

  // A lower bound on the distance from the walls, which spares most agents the search.
  DEVICE Pack room_around(int i) const {
    const Points at = surroundings_.positions(i);
    Pack least(kMostRoom * kMostRoom);
    walls_.each_near(i, at, kMostRoom, [&](const float* ends, Mask) {
      const Points offset = WallOffset(at, ends).offset;
      least = at_most(least, offset.dot(offset));
    });
    // A diverged agent would search all the walls.
    return select(at.dot(at) < Pack(INFINITY), sqrt_of(least), Pack(INFINITY));
  }

  // Outlined code takes copies, or a GPU would keep the whole field in memory and not in registers.
  template <class T>
  static OUTLINED Vector<T> confined(Confine confine, Walls walls, Vector<T> at,
                                     Vector<T> velocity) {
    return confine(at, velocity,
                   [&](float reach, auto visit) { walls.each_near(value_of(at), reach, visit); });
  }

  template <class T>
  static OUTLINED Vector<T> dodged_by(Dodge dodge, Vector<T> offset, Vector<T> velocity,
                                      float order) {
    return dodge(offset, velocity, order);
  }

  // Calls visit(j) for each neighbour that i may have to dodge.
  template <class Visit>
  DEVICE void each_conflict(const Round& round, int i, Visit visit,
                            bool earlier_only = false) const {
    const Points velocity = spread(get(round.velocity, i));
    surroundings_.each_pack_around(
        i,
        [&](int first, Points offset, Mask near) {
          const Points relative = load_points(round.velocity + first, tile_.stride) - velocity;
          each_bit(lane_bits(near & dodge_.may_act(offset, relative)),
                   [&](int lane) { visit(first + lane); });
        },
        earlier_only);
  }

  DEVICE Motion relative_to(int j, int i, const Round& round) const {
    return {position(i) - position(j), get(round.velocity, i) - get(round.velocity, j)};
  }
  DEVICE float order(int i, int j) const {
    return surroundings_.row_at(i) > surroundings_.row_at(j) ? 1.f : -1.f;
  }

  // Two agents that the round before left alone still have no conflict.
  DEVICE void find_conflicts(const Round& round, const Round& before) const {
    const bool is_first = !before.velocity;
    team::each_task(tile_.count, [&](int i) {
      if (!is_first && before.met_agent[i] + before.met_wall[i] == 0.f) return;
      each_conflict(
          round, i,
          [&](int j) {
            if (!is_first_lane()) return;
            raise_flag(round.met_agent + i), raise_flag(round.met_agent + j);
            raise_flag(round.anyone_acted);
          },
          is_first);
    });
  }

  DEVICE void advance(const Round& round, const Round& next) const {
    team::each_task(tile_.count, [&](int i) {
      Point velocity = get(round.velocity, i);
      if (round.met_agent[i] != 0.f)
        each_conflict(round, i, [&](int j) {
          const Motion relative = relative_to(j, i, round);
          velocity =
              velocity +
              dodged_by(dodge_, relative.position, relative.velocity, order(i, j)) * share(i, j);
        });
      if (is_first_lane()) put(round.dodged, i, velocity);
    });
    team::each(tile_.count, [&](int i) {
      const Point dodged = get(round.dodged, i);
      const bool near =
          !walls_.empty() && is_free(i) && confine_.reach(dodged * confine_.response) > room_[i];
      const Point velocity = near ? confined(confine_, walls_, position(i), dodged) : dodged;
      const bool met = near && (velocity.x != dodged.x || velocity.y != dodged.y);
      if (met) raise_flag(round.anyone_acted);
      round.met_wall[i] = met, next.met_agent[i] = 0.f;
      put(next.velocity, i, velocity);
    });
  }

  DEVICE void retreat(const Round& round) const {
    float* dodged_grad = grads_ + 4 * tile_.stride;
    team::each(tile_.count, [&](int i) {
      Motion grad = grad_of(i);
      if (round.met_wall[i] != 0.f) {
        const Motion through = pull_back_law(
            [&](auto at, auto velocity) { return confined(confine_, walls_, at, velocity); },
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
      each_conflict(round, i, [&](int j) {
        const Motion through = pull_back_law(
            [&](auto offset, auto velocity) {
              return dodged_by(dodge_, offset, velocity, order(i, j));
            },
            relative_to(j, i, round),
            get(dodged_grad, i) * share(i, j) - get(dodged_grad, j) * share(j, i));
        total = total + through;
      });
      if (is_first_lane()) put_grad(i, grad_of(i) + total);
    });
  }

  const Tile& tile_;
  Surroundings surroundings_;
  Dodge dodge_;
  Confine confine_;
  Columns<1> free_;
  Walls walls_;
  float* room_;
  float* grads_;  // Columns for the position, the velocity, and the velocity after dodging.
};

}  // namespace pineugode::PINEUGODE_TARGET
