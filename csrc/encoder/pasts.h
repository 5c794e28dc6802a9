// The first half of the crowd's encoder: what each walker's own past says. It has no adjoint, as
// training takes its twin, pineugode/models/crowd/encoder.py.
#pragma once
#include "encoder/layers.h"

namespace pineugode::PINEUGODE_TARGET {

// The columns of a walker's row. Its sender's and receiver's units, and its features, follow.
struct Past {
  static constexpr int kHeading = 0, kOwnVelocity = 2, kPace = 4, kHasMoved = 5;
  // From here on, until the end of the sender's units, is what its neighbours read.
  static constexpr int kPosition = 6, kFirstPosition = 8, kVelocity = 10, kMeanVelocity = 12;
  static constexpr int kTurn = 14, kQuality = 16, kSender = 18;
};

class Pasts {
 public:
  static constexpr bool kLanesAreAgents = false;

  HOST_DEVICE explicit Pasts(Tile& tile)
      : tile_(tile), inputs_(tile.job.inputs), own_{inputs_ + 2}, ends_{inputs_ + 4},
        steps_(static_cast<int>(inputs_[1].size / tile.job.batch.agents)),
        dt_(static_cast<float>(tile.job.settings[0])),
        speed_steps_(static_cast<int>(tile.job.settings[1])),
        heading_distance_(static_cast<float>(tile.job.settings[2])), track_(tile, 2 * steps_),
        cues_(tile, own_.inputs()), row_(tile, Past::kSender + ends_.outputs() + own_.outputs()),
        block_(tile, inputs_ + 6, 1, own_.outputs()) {}

  DEVICE void forward() const {
    track_.read(tile_, inputs_[0]);
    seen().read(tile_, inputs_[1]);
    squad::each_pack(kTileAgents, [&](int i) { describe(i); });
    const Units features = row_.part(Past::kSender + ends_.outputs(), own_.outputs());
    own_.write(cues_, features);
    block_.apply(features);
    // The layer has the receiver's half first.
    const int half = ends_.outputs() / 2;
    ends_.apply(features, [&](int unit, int i, Pack x) {
      row_.set(Past::kSender + (unit < half ? unit + half : unit - half), i, x);
    });
    row_.write_output(tile_);
  }

 private:
  DEVICE Units seen() const { return cues_.part(cues_.count - 4 - steps_, steps_); }
  DEVICE Points position(int step, int i) const { return track_.points(2 * step, i); }

  DEVICE Points velocity(int from, int to, int i) const {
    return (position(to, i) - position(from, i)) * Pack(1.f / (dt_ * (to - from)));
  }

  DEVICE Points heading(int i) const {
    Points chosen = no_points();
    Pack longest(0.f);
    for (int step = steps_ - 2; step >= 0; --step) {
      const Points way = position(steps_ - 1, i) - position(step, i);
      const Pack squared = at_most(way.dot(way), Pack(heading_distance_ * heading_distance_));
      chosen = {select(squared > longest, way.x, chosen.x),
                select(squared > longest, way.y, chosen.y)};
      longest = at_least(longest, squared);
    }
    const Mask has_moved = longest > Pack(0.f);
    row_.set(Past::kHasMoved, i, only_if(has_moved, Pack(1.f)));
    chosen.x = select(has_moved, chosen.x, Pack(1.f));
    return chosen * (1.f / sqrt_of(chosen.dot(chosen)));
  }

  static DEVICE Pack log_mean(Pack sum, int count) {
    return log_of(sum / static_cast<float>(count > 1 ? count : 1) + .003f) * .5f + 1.f;
  }

  DEVICE void describe(int i) const {
    const int moves = steps_ - 1, recent = smaller(3, moves), numbers = cues_.count - 4;
    const Points ahead = heading(i);
    const auto move = [&](int k) { return velocity(k, k + 1, i).into_frame(ahead); };
    const auto change = [&](int k) { return move(k + 1) - move(k); };
    Pack speeds(0.f), recent_speeds(0.f), changes(0.f), jerks(0.f), steps_seen(0.f);
    for (int k = 0; k < moves; ++k) {
      speeds += soft_length(move(k));
      if (k >= moves - recent) recent_speeds += soft_length(move(k));
    }
    const Pack pace = (.5f + recent_speeds / static_cast<float>(recent)) / 1.5f;
    for (int k = 0; k < moves; ++k) cues_.set(2 * k, i, move(k) * (1.f / pace));
    for (int k = 0; k < moves - 1; ++k) {
      const Points fine = change(k) * Pack(30.f);
      cues_.set(2 * (moves + k), i, change(k) * (3.f / pace));
      cues_.set(2 * (2 * moves - 1 + k), i, fine * (.9f / (.9f + soft_length(fine))));
      changes += soft_length(change(k));
      if (k > 0) jerks += soft_length(change(k) - change(k - 1));
    }
    const Pack roughness = log_mean(changes, moves - 1);
    cues_.set(numbers, i, soft_length(move(moves - 1)));
    cues_.set(numbers + 1, i, log_of(speeds / static_cast<float>(moves) + .05f));
    cues_.set(numbers + 2, i, roughness);
    cues_.set(numbers + 3, i, log_mean(jerks, moves - 2));

    for (int step = 0; step < steps_; ++step) steps_seen += seen().get(step, i);
    const Points last = velocity(moves - speed_steps_, moves, i);
    row_.set(Past::kHeading, i, ahead);
    row_.set(Past::kOwnVelocity, i, last.into_frame(ahead));
    row_.set(Past::kPace, i, pace);
    row_.set(Past::kPosition, i, position(moves, i));
    row_.set(Past::kFirstPosition, i, position(0, i));
    row_.set(Past::kVelocity, i, last);
    row_.set(Past::kMeanVelocity, i, velocity(0, moves, i));
    row_.set(Past::kTurn, i, last - velocity(moves - recent, moves - recent + 1, i));
    row_.set(Past::kQuality, i, Points{roughness, steps_seen / static_cast<float>(steps_)});
  }

  const Tile& tile_;
  const Array* inputs_;
  Linear own_, ends_;
  int steps_;
  float dt_;
  int speed_steps_;
  float heading_distance_;
  Units track_, cues_, row_;
  Blocks block_;
};

}  // namespace pineugode::PINEUGODE_TARGET
