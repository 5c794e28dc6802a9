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
    field_.evaluate(0, state_, slope_, nullptr,
                    [&](int i, Pack slope) { store(slope_ + i, slope); });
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
        width_(messages_.width()), receiver_(take_rows(tile)), sender_(take_rows(tile)),
        inbox_(take_rows(tile)), inbox_grad_(tile.job.backward ? take_rows(tile) : Rows{}),
        shares_(tile.fast.take(tile.stride)),
        part_grads_(tile, tile.job.backward ? 2 * tile.largest_part() * width_ : 0) {}

  DEVICE void forward() const {
    evaluate();
    team::each_task(tile_.count,
                    [&](int i) { copy_row(row_at(tile_.job.output, i), inbox_[i], width_); });
  }

  DEVICE void backward() const {
    evaluate();
    read(inbox_grad_, tile_.job.output_grad);
    tile_.each_part(
        [&](Part part) { messages_.pull_back_shares(part, inbox_, shares_, inbox_grad_); });
    tile_.each_part([&](Part part) {
      const Rows receiver_grad{part_grads_.own(), width_};
      const Rows sender_grad = receiver_grad.from_row(part.count);
      messages_.pull_back(part, {receiver_, sender_, inbox_grad_}, receiver_grad, sender_grad,
                          [&](int row, Motion grad) {
                            write_motion(row_at(inputs_[kState].grad, part.first + row, 4), grad);
                          });
      squad::each_task(part.count, [&](int row) {
        copy_row(row_at(inputs_[kReceiver].grad, part.first + row), receiver_grad[row], width_);
        copy_row(row_at(inputs_[kSender].grad, part.first + row), sender_grad[row], width_);
      });
    });
    messages_.write_grads();
  }

 private:
  enum { kState, kHeading, kReceiver, kSender, kEdge };

  HOST_DEVICE Rows take_rows(Tile& tile) const {
    return {tile.fast.take(size_t{1} * tile.count * width_), width_};
  }

  template <class T>
  DEVICE T* row_at(T* array, int slot, int columns = 0) const {
    const int64_t row = tile_.first + messages_.surroundings().row_at(slot);
    return array + row * (columns ? columns : width_);
  }

  DEVICE void read(Rows in_slots, const float* array) const {
    team::each_task(tile_.count, [&](int i) { copy_row(in_slots[i], row_at(array, i), width_); });
  }

  DEVICE void evaluate() const {
    const float* state = tile_.rows(inputs_[kState].value, 4);
    messages_.prepare();
    messages_.locate([&](int agent) { return read_motion(state + 4 * tile_.row_of(agent)); });
    read(receiver_, inputs_[kReceiver].value);
    read(sender_, inputs_[kSender].value);
    tile_.each_part([&](Part part) {
      messages_.evaluate(part, receiver_.from_row(part.first), sender_, inbox_.from_row(part.first),
                         shares_ + part.first);
    });
  }

  const Tile& tile_;
  const Array* inputs_;
  Messages messages_;
  int width_;
  Rows receiver_, sender_, inbox_, inbox_grad_;  // in the order of the slots
  float* shares_;
  Scratch part_grads_;
};

}  // namespace pineugode::PINEUGODE_TARGET
