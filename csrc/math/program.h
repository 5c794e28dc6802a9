// A formula as data: a list of instructions, interpreted over packs, with reverse-mode gradients.
//
// Its slots are the variables, then the constants, then one result per instruction. A block holds
// `kGroupPacks` packs of every slot, so that one dispatch serves them all. Each lane touches only
// its own entries of a block, which therefore needs no barrier.
#pragma once
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Program {
 public:
  static constexpr int kRow = kGroupPacks * kLanes;

  // The agents are dealt out `agents_per_block` at a time, and repeat to fill a row.
  HOST_DEVICE Program(Tile& tile, const Array* inputs, const double* settings, int agents_per_block)
      : tile_(tile), constants_(inputs[0]), code_(inputs[1].value),
        agents_per_block_(agents_per_block), blocks_(divide_up(tile.stride, agents_per_block)),
        variables_(static_cast<int>(settings[0])), constant_count_(static_cast<int>(settings[1])),
        invariant_(static_cast<int>(settings[2])), length_(static_cast<int>(inputs[1].size / 3)),
        block_size_(kRow * (variables_ + constant_count_ + length_)),
        instructions_(tile.fast.take<int>(3 * length_)),
        values_(tile.fast.take(size_t{1} * blocks_ * block_size_)),
        grads_(tile.take_for_backward(size_t{1} * blocks_ * block_size_)) {}

  // The leading instructions read no variable, and so run only here.
  DEVICE void prepare() const {
    team::each(length_, [&](int k) {
      const bool is_number = static_cast<int>(code_[3 * k]) == kNumber;
      instructions_[3 * k] = static_cast<int>(code_[3 * k]);
      for (int side = 1; side < 3; ++side)
        instructions_[3 * k + side] = is_number ? 0 : kRow * static_cast<int>(code_[3 * k + side]);
    });
    const int row_length = constants_.size == constant_count_ ? 0 : constant_count_;
    const float* rows = tile_.rows(constants_.value, row_length);
    team::each_task(blocks_, [&](int block) {
      for (int c = 0; row_length == 0 && c < constant_count_; ++c)
        each(kRow, [&](int i) { store(value(block, variables_ + c) + i, Pack(rows[c])); });
    });
    team::each(row_length ? blocks_ * kRow : 0, [&](int entry) {
      const int block = entry / kRow, i = entry % kRow;
      const int agent = smaller(block * agents_per_block_ + i % agents_per_block_, tile_.count - 1);
      for (int c = 0; c < constant_count_; ++c)
        value(block, variables_ + c)[i] = rows[int64_t{agent} * row_length + c];
    });
    team::each_task(blocks_, [&](int block) { run(block, kRow, 0, invariant_); });
  }

  DEVICE float* value(int block, int slot) const {
    return values_ + int64_t{block} * block_size_ + slot * kRow;
  }
  DEVICE float* grad(int block, int slot) const {
    return grads_ + int64_t{block} * block_size_ + slot * kRow;
  }
  DEVICE float* result(int block) const { return value(block, slot_of(length_ - 1)); }
  DEVICE float* result_grad(int block) const { return grad(block, slot_of(length_ - 1)); }

  // A variable's gradient, which is left zero for the next `pull_back`.
  DEVICE Pack take_grad(int block, int variable, int i) const {
    return take(grad(block, variable) + i);
  }

  // Both work on the first `floats` of each row, and `pull_back` follows an `evaluate`.
  DEVICE void evaluate(int block, int floats) const { run(block, floats, invariant_, length_); }
  DEVICE void pull_back(int block, int floats) const { unwind(block, floats, invariant_, length_); }

  // Calls body(block, its first agent, its floats) where every agent has one entry.
  template <class Body>
  DEVICE void each_block(Body body) const {
    team::each_task(blocks_, [&](int block) {
      body(block, block * kRow, smaller(kRow, tile_.stride - block * kRow));
    });
  }

  template <class Body>
  static DEVICE void each(int floats, Body body) {
    if (floats == kRow) {
      UNROLLED
      for (int i = 0; i < kRow; i += kLanes) body(i);
    } else {
      for (int i = 0; i < floats; i += kLanes) body(i);
    }
  }

  DEVICE void write_grads(float factor = 1.f) const {
    team::each_task(blocks_, [&](int block) { unwind(block, kRow, 0, invariant_); });
    float* rows = tile_.rows(constants_.grad, constant_count_);
    team::each(tile_.count, [&](int agent) {
      const int block = agent / agents_per_block_, first = agent % agents_per_block_;
      for (int c = 0; c < constant_count_; ++c) {
        float sum = 0.f;
        for (int i = first; i < kRow; i += agents_per_block_) sum += grad(block, variables_ + c)[i];
        rows[int64_t{agent} * constant_count_ + c] = factor * sum;
      }
    });
  }

 private:
  // In the order of OPERATIONS in pineugode/ops/_program.py.
  enum {
    kNumber,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kPower,
    kMax,
    kMin,
    kSqrt,
    kExp,
    kLog,
    kTanh,
  };

  struct Partials {
    Pack left, right;
  };

  DEVICE int slot_of(int instruction) const { return variables_ + constant_count_ + instruction; }

  static DEVICE Pack take(float* address) {
    const Pack x = load(address);
    store(address, Pack(0.f));
    return x;
  }

  static DEVICE Pack log_of_base(Pack x) { return log_of(select(x == Pack(0.f), Pack(1e-30f), x)); }

  // Calls use(f, partials) with an operation's value f(a, b), and its partials(a, b, f, grad).
  // A root or a power has no slope at zero, so that a car at rest has finite gradients.
  template <class Use>
  static DEVICE void with_operation(int operation, Use use) {
    const auto sided = [](Mask is_right, Pack g) {
      return Partials{only_if(!is_right, g), only_if(is_right, g)};
    };
    const auto unary = [](Pack g) { return Partials{g, Pack(0.f)}; };
    switch (operation) {
      case kAdd:
        return use([](Pack a, Pack b) { return a + b; },
                   [](Pack, Pack, Pack, Pack g) { return Partials{g, g}; });
      case kSubtract:
        return use([](Pack a, Pack b) { return a - b; },
                   [](Pack, Pack, Pack, Pack g) { return Partials{g, -g}; });
      case kMultiply:
        return use([](Pack a, Pack b) { return a * b; },
                   [](Pack a, Pack b, Pack, Pack g) { return Partials{g * b, g * a}; });
      case kDivide:
        return use([](Pack a, Pack b) { return a / b; },
                   [](Pack, Pack b, Pack f, Pack g) { return Partials{g / b, -(g / b) * f}; });
      case kPower:
        return use(
            [](Pack a, Pack b) {
              return only_if(!((a == Pack(0.f)) & (b > Pack(0.f))), exp_of(b * log_of_base(a)));
            },
            [](Pack a, Pack b, Pack f, Pack g) {
              return Partials{only_if(a != Pack(0.f), g * f * b / a), g * f * log_of_base(a)};
            });
      case kMax:
        return use([](Pack a, Pack b) { return select((b > a) | (b != b), b, a); },
                   [=](Pack a, Pack b, Pack, Pack g) { return sided(b > a, g); });
      case kMin:
        return use([](Pack a, Pack b) { return select((b < a) | (b != b), b, a); },
                   [=](Pack a, Pack b, Pack, Pack g) { return sided(b < a, g); });
      case kSqrt:
        return use([](Pack a, Pack) { return sqrt_of(a); },
                   [=](Pack, Pack, Pack f, Pack g) {
                     return unary(only_if(f != Pack(0.f), .5f * g / f));
                   });
      case kExp:
        return use([](Pack a, Pack) { return exp_of(a); },
                   [=](Pack, Pack, Pack f, Pack g) { return unary(g * f); });
      case kLog:
        return use([](Pack a, Pack) { return log_of(a); },
                   [=](Pack a, Pack, Pack, Pack g) { return unary(g / a); });
      case kTanh:
        return use([](Pack a, Pack) { return tanh_of(a); },
                   [=](Pack, Pack, Pack f, Pack g) { return unary(g * (1.f - f * f)); });
    }
  }

  DEVICE void run(int block, int floats, int begin, int end) const {
    float *slots = value(block, 0), *out = value(block, slot_of(begin));
    const int* instruction = instructions_ + 3 * begin;
    for (int k = begin; k < end; ++k, out += kRow, instruction += 3) {
      const float *left = slots + instruction[1], *right = slots + instruction[2];
      if (instruction[0] == kNumber)
        each(floats, [&](int i) { store(out + i, Pack(code_[3 * k + 1])); });
      with_operation(instruction[0], [=](auto f, auto) {
        each(floats, [=](int i) { store(out + i, f(load(left + i), load(right + i))); });
      });
    }
  }

  // A lane without a gradient passes none on, even where its values are not finite.
  DEVICE void unwind(int block, int floats, int begin, int end) const {
    const float* slots = value(block, 0);
    float* grads = grad(block, 0);
    for (int k = end - 1; k >= begin; --k) {
      const int out = slot_of(k) * kRow;
      const int left = instructions_[3 * k + 1], right = instructions_[3 * k + 2];
      with_operation(instructions_[3 * k], [=](auto, auto partials_of) {
        each(floats, [=](int i) {
          const Pack g = take(grads + out + i);
          const Partials partials = partials_of(load(slots + left + i), load(slots + right + i),
                                                load(slots + out + i), g);
          add_to(grads + left + i, only_if(g != Pack(0.f), partials.left));
          add_to(grads + right + i, only_if(g != Pack(0.f), partials.right));
        });
      });
    }
  }

  const Tile& tile_;
  const Array& constants_;
  const float* code_;
  int agents_per_block_, blocks_, variables_, constant_count_, invariant_, length_, block_size_;
  int* instructions_;
  float *values_, *grads_;
};

}  // namespace pineugode::PINEUGODE_TARGET
