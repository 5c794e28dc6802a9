// The laws evaluated once, for use in other models and solvers.
#pragma once
#include "fields/crowd.h"
#include "laws/idm.h"
#include "laws/messages.h"
#include "math/program.h"
#include "solvers/state.h"

namespace pineugode::PINEUGODE_TARGET {

class IdmTerm {
 public:
  static constexpr bool kLanesAreAgents = true;

  HOST_DEVICE explicit IdmTerm(Tile& tile)
      : tile_(tile), gap_(tile, tile.job.inputs[0]), speed_(tile, tile.job.inputs[1]),
        closing_(tile, tile.job.inputs[2]), law_(tile, tile.job.inputs + 3, tile.job.settings),
        result_(tile.fast.take(tile.stride)) {}

  DEVICE void forward() const {
    prepare();
    law_.evaluate(
        nullptr, [&](int i) { return following(i); },
        [&](int i, Pack acceleration) { store(result_ + i, acceleration); });
    team::each(tile_.count, [&](int car) { tile_.rows(tile_.job.output, 1)[car] = result_[car]; });
  }

  DEVICE void backward() const {
    prepare();
    team::each(tile_.count,
               [&](int car) { result_[car] = tile_.rows(tile_.job.output_grad, 1)[car]; });
    law_.pull_back(
        nullptr, [&](int i) { return following(i); }, result_,
        [&](int i, Following grad) {
          store(gap_.grad(0) + i, grad.gap);
          store(speed_.grad(0) + i, grad.speed);
          store(closing_.grad(0) + i, grad.closing);
        });
    gap_.write_grads(), speed_.write_grads(), closing_.write_grads(), law_.write_grads();
  }

 private:
  DEVICE void prepare() const { gap_.read(), speed_.read(), closing_.read(), law_.prepare(); }
  DEVICE Following following(int i) const { return {gap_(0, i), speed_(0, i), closing_(0, i)}; }

  const Tile& tile_;
  Columns<1> gap_, speed_, closing_;
  Idm law_;
  float* result_;
};

class FormulaTerm {
 public:
  static constexpr bool kLanesAreAgents = true;

  HOST_DEVICE explicit FormulaTerm(Tile& tile)
      : tile_(tile), variables_(static_cast<int>(tile.job.settings[0])),
        program_(tile, tile.job.inputs + 1, tile.job.settings, Program::kRow) {}

  DEVICE void forward() const {
    evaluate();
    float* output = tile_.rows(tile_.job.output, 1);
    each_row([&](int row, int block, int i) { output[row] = program_.result(block)[i]; });
  }

  DEVICE void backward() const {
    evaluate();
    const float* output_grad = tile_.rows(tile_.job.output_grad, 1);
    each_row([&](int row, int block, int i) { program_.result_grad(block)[i] = output_grad[row]; });
    program_.each_block([&](int block, int, int floats) { program_.pull_back(block, floats); });
    float* grads = tile_.rows(tile_.job.inputs[0].grad, variables_);
    each_row([&](int row, int block, int i) {
      for (int c = 0; c < variables_; ++c) grads[row * variables_ + c] = program_.grad(block, c)[i];
    });
    program_.write_grads();
  }

 private:
  template <class Body>
  DEVICE void each_row(Body body) const {
    team::each(tile_.count, [&](int row) { body(row, row / Program::kRow, row % Program::kRow); });
  }

  DEVICE void evaluate() const {
    program_.prepare();
    const float* rows = tile_.rows(tile_.job.inputs[0].value, variables_);
    each_row([&](int row, int block, int i) {
      for (int c = 0; c < variables_; ++c) program_.value(block, c)[i] = rows[row * variables_ + c];
    });
    program_.each_block([&](int block, int, int floats) { program_.evaluate(block, floats); });
  }

  const Tile& tile_;
  int variables_;
  Program program_;
};

class SocialForceTerm {
 public:
  static constexpr bool kLanesAreAgents = true;

  HOST_DEVICE explicit SocialForceTerm(Tile& tile)
      : tile_(tile), field_(tile), state_(tile.fast.take(field_.size())),
        slope_(tile.fast.take(field_.size())), state_grad_(tile.take_for_backward(field_.size())) {}

  DEVICE void forward() const {
    prepare();
    field_.evaluate(0, state_, slope_, nullptr);
    write_state(tile_, field_, tile_.job.output, slope_, kFirstVelocity);
  }

  DEVICE void backward() const {
    prepare();
    read_state(tile_, field_, slope_, tile_.job.output_grad, kFirstVelocity);
    field_.pull_back(0, state_, nullptr, slope_, state_grad_);
    write_state(tile_, field_, tile_.job.inputs[0].grad, state_grad_);
    field_.write_grads();
  }

 private:
  static constexpr int kFirstVelocity = 2;

  DEVICE void prepare() const {
    field_.prepare();
    read_state(tile_, field_, state_, tile_.job.inputs[0].value);
  }

  const Tile& tile_;
  CrowdField<false> field_;
  float *state_, *slope_, *state_grad_;
};

class MessageTerm {
 public:
  static constexpr bool kLanesAreAgents = false;

  HOST_DEVICE explicit MessageTerm(Tile& tile)
      : tile_(tile), inputs_(tile.job.inputs),
        messages_(tile, inputs_[kHeading], inputs_[kEdge], tile.job.settings[0]),
        shares_(tile.fast.take(tile.stride)),
        replayed_(tile.take_for_backward(size_t{1} * tile.count * messages_.width())) {}

  DEVICE void forward() const { gather(tile_.rows(tile_.job.output, messages_.width())); }

  DEVICE void backward() const {
    const int width = messages_.width();
    const Messages::Pass pass = gather(replayed_);
    messages_.pull_back(
        pass,
        {tile_.rows(tile_.job.output_grad, width), tile_.rows(inputs_[kReceiver].grad, width),
         tile_.rows(inputs_[kSender].grad, width), tile_.rows(inputs_[kState].grad, kMotion)});
    messages_.write_grads();
  }

 private:
  enum { kState, kHeading, kReceiver, kSender, kEdge };
  static constexpr int kMotion = 4;

  DEVICE Messages::Pass gather(float* inbox) const {
    const int width = messages_.width();
    const Messages::Pass pass{tile_.rows(inputs_[kState].value, kMotion),
                              kMotion,
                              tile_.rows(inputs_[kReceiver].value, width),
                              tile_.rows(inputs_[kSender].value, width),
                              inbox,
                              width,
                              shares_};
    messages_.prepare();
    messages_.evaluate(pass);
    return pass;
  }

  const Tile& tile_;
  const Array* inputs_;
  Messages messages_;
  float *shares_, *replayed_;
};

}  // namespace pineugode::PINEUGODE_TARGET
