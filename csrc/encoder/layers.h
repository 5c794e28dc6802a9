// Network layers on a tile of agents, held one unit after another so that a pack spans agents.
// Weights are then only ever broadcast, and torch's own layout serves without a copy.
#pragma once
#include "math/matmul.h"
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

constexpr int kTileAgents = 32;

DEVICE Pack silu(Pack x) { return x / (1.f + exp_of(-x)); }
DEVICE Pack soft_length(Points p) { return sqrt_of(p.dot(p) + 1e-8f); }

// [count, kTileAgents]
struct Units {
  float* data;
  int count;

  HOST_DEVICE Units(Tile& tile, int count)
      : data(tile.fast.take(size_t{kTileAgents} * count)), count(count) {}
  DEVICE Units(float* data, int count) : data(data), count(count) {}

  DEVICE float* at(int unit, int agent) const { return data + unit * kTileAgents + agent; }
  DEVICE Units part(int first, int length) const { return {at(first, 0), length}; }
  DEVICE Pack get(int unit, int agent) const { return load(at(unit, agent)); }
  DEVICE void set(int unit, int agent, Pack x) const { store(at(unit, agent), x); }
  DEVICE Points points(int unit, int agent) const {
    return load_points(at(unit, agent), kTileAgents);
  }
  DEVICE void set(int unit, int agent, Points p) const {
    store_points(at(unit, agent), kTileAgents, p);
  }

  // From the row that row_of(agent) points at. Lanes past the tile's last agent repeat it.
  template <class RowOf>
  DEVICE void read(const Tile& tile, RowOf row_of) const {
    squad::each(kTileAgents, [&](int agent) {
      const float* row = row_of(tile.first + smaller(agent, tile.count - 1));
      for (int unit = 0; unit < count; ++unit) *at(unit, agent) = row[unit];
    });
  }

  DEVICE void read(const Tile& tile, const Array& table) const {
    read(tile, [&](int64_t agent) { return table.value + agent * count; });
  }

  DEVICE void write_output(const Tile& tile) const {
    float* rows = tile.rows(tile.job.output, count);
    squad::each(tile.count, [&](int agent) {
      for (int unit = 0; unit < count; ++unit) rows[agent * count + unit] = *at(unit, agent);
    });
  }
};

// Each of these is two inputs, its weight and its bias.
struct Linear {
  const Array* weights;

  HOST_DEVICE int outputs() const { return static_cast<int>(weights[1].size); }
  HOST_DEVICE int inputs() const { return static_cast<int>(weights[0].size / weights[1].size); }

  // Calls emit(unit, agent, pack) for each pack of the result.
  template <class Emit>
  DEVICE void apply(Units input, Emit emit) const {
    const float* bias = weights[1].value;
    multiply_onto([=](int unit, int) { return Pack(bias[unit]); },
                  Matrix{weights[0].value, outputs(), input.count, input.count}, input.data,
                  kTileAgents, emit);
  }

  DEVICE void write(Units input, Units output) const {
    apply(input, [=](int unit, int agent, Pack x) { output.set(unit, agent, x); });
  }

  DEVICE void add(Units input, Units output) const {
    apply(input, [=](int unit, int agent, Pack x) { add_to(output.at(unit, agent), x); });
  }
};

struct LayerNorm {
  const Array* weights;

  DEVICE void write(Units input, Units output) const {
    const float *gain = weights[0].value, *bias = weights[1].value, share = 1.f / input.count;
    squad::each_pack(kTileAgents, [=](int i) {
      Pack sum(0.f), squares(0.f);
      for (int unit = 0; unit < input.count; ++unit) sum += input.get(unit, i);
      const auto centred = [&](int unit) { return input.get(unit, i) - sum * share; };
      for (int unit = 0; unit < input.count; ++unit) squares += centred(unit) * centred(unit);
      const Pack scale = 1.f / sqrt_of(squares * share + 1e-5f);
      for (int unit = 0; unit < input.count; ++unit)
        output.set(unit, i, centred(unit) * scale * gain[unit] + bias[unit]);
    });
  }
};

// Residual blocks: a norm and two linear layers each.
class Blocks {
 public:
  static constexpr int kInputsEach = 6;

  HOST_DEVICE Blocks(Tile& tile, const Array* weights, int count, int width)
      : weights_(weights), count_(count), normed_(tile, width), hidden_(tile, width) {}

  DEVICE void apply(Units features) const {
    for (const Array* own = weights_; own < weights_ + kInputsEach * count_; own += kInputsEach) {
      LayerNorm{own}.write(features, normed_);
      Linear{own + 2}.apply(normed_,
                            [&](int unit, int i, Pack x) { hidden_.set(unit, i, silu(x)); });
      Linear{own + 4}.add(hidden_, features);
    }
  }

 private:
  const Array* weights_;
  int count_;
  Units normed_, hidden_;
};

}  // namespace pineugode::PINEUGODE_TARGET
