// A car-following law that is a formula of gap, speed and closing speed.
#pragma once
#include "laws/following.h"
#include "math/program.h"

namespace pineugode::PINEUGODE_TARGET {

class CarFormula {
 public:
  static constexpr bool kLanesAreAgents = true;

  HOST_DEVICE CarFormula(Tile& tile, const Array* inputs, const double* settings)
      : program_(tile, inputs, settings + 1, Program::kRow),
        max_braking_(static_cast<float>(settings[0])) {}

  HOST_DEVICE size_t memo_size() const { return 0; }
  DEVICE void prepare() const { program_.prepare(); }

  template <class Read, class Write>
  DEVICE void evaluate(float*, Read following, Write write_acceleration) const {
    program_.each_block([&](int block, int first, int floats) {
      const Rows rows = evaluate_block(block, first, floats, following);
      const Pack hardest(-max_braking_);
      Program::each(floats, [&](int i) {
        write_acceleration(first + i, select(rows.is_capped(i), hardest, load(rows.result + i)));
      });
    });
  }

  template <class Read, class Write>
  DEVICE void pull_back(const float*, Read following, const float* acceleration_grad,
                        Write write_grad) const {
    program_.each_block([&](int block, int first, int floats) {
      const Rows rows = evaluate_block(block, first, floats, following);
      float* result_grad = program_.result_grad(block);
      Program::each(floats, [&](int i) {
        store(result_grad + i, only_if(!rows.is_capped(i), load(acceleration_grad + first + i)));
      });
      program_.pull_back(block, floats);
      Program::each(floats, [&](int i) {
        write_grad(first + i,
                   {program_.take_grad(block, kGap, i), program_.take_grad(block, kSpeed, i),
                    program_.take_grad(block, kClosing, i)});
      });
    });
  }

  DEVICE void write_grads() const { program_.write_grads(); }

 private:
  enum { kGap, kSpeed, kClosing };

  struct Rows {
    const float *gap, *result;
    float max_braking;

    DEVICE Mask is_capped(int i) const {
      return (load(gap + i) <= Pack(kContactGap)) | (load(result + i) < Pack(-max_braking));
    }
  };

  template <class Read>
  DEVICE Rows evaluate_block(int block, int first, int floats, Read following) const {
    float* variables = program_.value(block, 0);
    Program::each(floats, [&](int i) {
      const Following car = following(first + i);
      store(variables + kGap * Program::kRow + i, car.gap);
      store(variables + kSpeed * Program::kRow + i, car.speed);
      store(variables + kClosing * Program::kRow + i, car.closing);
    });
    program_.evaluate(block, floats);
    return {variables + kGap * Program::kRow, program_.result(block), max_braking_};
  }

  Program program_;
  float max_braking_;
};

}  // namespace pineugode::PINEUGODE_TARGET
