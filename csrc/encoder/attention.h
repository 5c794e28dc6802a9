// The second half of the crowd's encoder: each walker attends to its neighbours' pasts. A row of
// the result has its features, and then its affinity for each neighbour.
#pragma once
#include "encoder/pasts.h"

namespace pineugode::PINEUGODE_TARGET {

class Attention {
 public:
  static constexpr bool kLanesAreAgents = false;

  HOST_DEVICE explicit Attention(Tile& tile)
      : tile_(tile), inputs_(tile.job.inputs), pair_{inputs_ + 2}, gate_{inputs_ + 4},
        value_{inputs_ + 6}, social_{inputs_ + 8}, norm_{inputs_ + 10},
        neighbours_(static_cast<int>(inputs_[1].size / tile.job.batch.agents) - 1),
        heads_(gate_.outputs() - 1), reach_(static_cast<float>(tile.job.settings[0])),
        own_(tile, Past::kSender + 2 * pair_.outputs() + social_.outputs()),
        other_(tile, Past::kSender + pair_.outputs()), fades_(tile, neighbours_),
        cues_(tile, pair_.inputs()), signal_(tile, pair_.outputs()), gates_(tile, heads_),
        totals_(tile, heads_), heard_(tile, pair_.outputs()),
        row_(tile, social_.outputs() + neighbours_),
        blocks_(tile, inputs_ + 12, static_cast<int>(tile.job.settings[1]), social_.outputs()) {}

  DEVICE void forward() const {
    own_.read(tile_, inputs_[0]);
    find_fades();
    for (int k = 0; k < neighbours_; ++k) hear(k);
    squad::each_block(heard_.count, kTileAgents / kLanes, [&](int unit, int pack) {
      const int i = pack * kLanes;
      heard_.set(unit, i, heard_.get(unit, i) / (1.f + totals_.get(head_of(unit), i)));
    });
    const Units features = own_.part(own_.count - social_.outputs(), social_.outputs());
    social_.add(heard_, features);
    blocks_.apply(features);
    norm_.write(features, row_);
    row_.write_output(tile_);
  }

 private:
  DEVICE int head_of(int unit) const { return unit * heads_ / heard_.count; }
  DEVICE const float* past_of(int64_t agent) const { return inputs_[0].value + agent * own_.count; }

  // The agent itself fills up a list that is short.
  DEVICE int neighbour(int64_t agent, int k) const {
    const auto* rows = reinterpret_cast<const int64_t*>(inputs_[1].value);
    return static_cast<int>(rows[agent * (neighbours_ + 1) + k]);
  }

  DEVICE void find_fades() const {
    squad::each(kTileAgents, [&](int i) {
      const int agent = tile_.first + smaller(i, tile_.count - 1);
      const auto squared_distance = [&](int other) {
        const Point offset = read_point(past_of(other) + Past::kPosition) -
                             read_point(past_of(agent) + Past::kPosition);
        return other == agent ? reach_ * reach_ : offset.dot(offset) + 1e-8f;
      };
      const float furthest = squared_distance(neighbour(agent, neighbours_));
      for (int k = 0; k < neighbours_; ++k) {
        const float share = squared_distance(neighbour(agent, k)) / furthest;
        *fades_.at(k, i) = share < 1.f ? 1.f - share * share : 0.f;
      }
    });
  }

  DEVICE void hear(int k) const {
    other_.part(Past::kPosition, other_.count - Past::kPosition).read(tile_, [&](int agent) {
      return past_of(neighbour(agent, k)) + Past::kPosition;
    });
    squad::each_pack(kTileAgents, [&](int i) { describe_pair(i); });
    pair_.apply(cues_, [&](int unit, int i, Pack x) {
      const Pack ends = other_.get(Past::kSender + unit, i) + own_.get(other_.count + unit, i);
      signal_.set(unit, i, silu(x + ends));
    });
    gate_.apply(signal_, [&](int unit, int i, Pack x) {
      const Pack gate = exp_of(at_most(x, Pack(30.f))) * fades_.get(k, i);
      if (unit == heads_) return row_.set(social_.outputs() + k, i, gate / 3.f);
      gates_.set(unit, i, gate);
      add_to(totals_.at(unit, i), gate);
    });
    value_.apply(signal_, [&](int unit, int i, Pack x) {
      add_to(heard_.at(unit, i), gates_.get(head_of(unit), i) * silu(x));
    });
  }

  DEVICE void describe_pair(int i) const {
    const Points ahead = own_.points(Past::kHeading, i);
    const auto theirs = [&](int column) { return other_.points(column, i).into_frame(ahead); };
    const auto relative = [&](int column) {
      return (other_.points(column, i) - own_.points(column, i)).into_frame(ahead);
    };
    const Points offset = relative(Past::kPosition), closing = relative(Past::kVelocity);
    const Pack soonest = -offset.dot(closing) / (closing.dot(closing) + .05f);
    const Pack when = at_most(at_least(soonest, Pack(0.f)), Pack(5.f));
    const Points squashed[] = {offset, relative(Past::kMeanVelocity) * Pack(3.f),
                               (offset + closing * when) * Pack(2.f),
                               relative(Past::kFirstPosition), closing * Pack(2.f)};
    UNROLLED
    for (int k = 0; k < 5; ++k) {
      const Pack length = soft_length(squashed[k]);
      cues_.set(2 * k, i, squashed[k] * (2.f / (2.f + length)));
      if (k < 3) cues_.set(16 + k, i, log_of(length + .2f));
    }
    cues_.set(10, i, theirs(Past::kVelocity));
    cues_.set(12, i, theirs(Past::kMeanVelocity));
    cues_.set(14, i, theirs(Past::kTurn));
    cues_.set(19, i, when * .5f);
    cues_.set(20, i, other_.points(Past::kQuality, i));
  }

  const Tile& tile_;
  const Array* inputs_;
  Linear pair_, gate_, value_, social_;
  LayerNorm norm_;
  int neighbours_, heads_;
  float reach_;
  Units own_, other_, fades_, cues_, signal_, gates_, totals_, heard_, row_;
  Blocks blocks_;
};

}  // namespace pineugode::PINEUGODE_TARGET
