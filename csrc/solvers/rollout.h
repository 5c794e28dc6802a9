// Euler and classical Runge-Kutta for any field, and the exact gradient of those discrete steps.
//
// A field provides:
//   size, components, offset   how a tile's state is laid out in a flat array
//   nonnegative_from           where the entries begin that each step floors at zero
//   prepare                    reads its inputs
//   evaluate                   state -> slope, leaving `memo_size` floats for...
//   pull_back                  slope gradient -> state gradient, adding up its inputs' gradients
//   write_grads                writes those out
//
// The forward pass keeps nothing. The backward pass replays each output interval from the output
// before it, in segments, so its memory grows with the root of the interval's steps.
#pragma once
#include "solvers/state.h"

namespace pineugode::PINEUGODE_TARGET {

template <class Field>
class Rollout {
 public:
  static constexpr bool kLanesAreAgents = Field::kLanesAreAgents;

  HOST_DEVICE explicit Rollout(Tile& tile)
      : tile_(tile), schedule_(tile.job.schedule), field_(tile), size_(field_.size()),
        record_size_(size_ + whole_packs(field_.memo_size())),
        segment_steps_(segment_steps(schedule_.most_steps)), state_(tile.fast.take(size_)),
        slope_(tile.fast.take(size_)), grad_(tile.take_for_backward(size_)) {
    if (tile.job.backward || schedule_.stages > 1)
      stage_ = tile.fast.take(size_), sum_ = tile.fast.take(size_);
    if (tile.job.backward) {
      records_ = tile.bulk.take(record_size_ * schedule_.stages * segment_steps_);
      checkpoints_ = tile.bulk.take(size_t{1} * size_ * (schedule_.most_steps / segment_steps_));
    } else {
      records_ = tile.fast.take(field_.memo_size());
    }
  }

  DEVICE void forward() const {
    field_.prepare();
    read_state(tile_, field_, state_, tile_.job.inputs[0].value);
    for (int output = 0; output < schedule_.outputs; ++output) {
      const Interval interval = interval_before(output);
      for (int step = 0; step < interval.steps; ++step) advance(interval, step, nullptr);
      write_state(tile_, field_, frame(tile_.job.output, output), state_);
    }
  }

  DEVICE void backward() const {
    field_.prepare();
    const Array& initial = tile_.job.inputs[0];
    for (int output = schedule_.outputs - 1; output >= 0; --output) {
      const float* output_grad = frame(tile_.job.output_grad, output);
      each_entry(tile_, field_, [&](int64_t row, int i) { grad_[i] += output_grad[row]; });
      read_state(tile_, field_, state_,
                 output ? frame(tile_.job.output, output - 1) : initial.value);
      pull_back_interval(interval_before(output));
    }
    write_state(tile_, field_, initial.grad, grad_);
    field_.write_grads();
  }

 private:
  struct Interval {
    double start, step;
    int steps;
  };

  // Stage s is evaluated at `time` of the step and has `weight` in it; stage s + 1 starts
  // `reach` of a step along its slope.
  struct Stage {
    double time;
    float weight, reach;
  };

  static HOST_DEVICE int segment_steps(int most_steps) {
    int steps = most_steps < 1 ? 1 : smaller(most_steps, 16);
    while (steps * steps < most_steps) ++steps;
    return steps;
  }

  DEVICE Stage stage_of(const Interval& interval, int step, int s) const {
    const float h = static_cast<float>(interval.step);
    const double start = interval.start + step * interval.step;
    if (schedule_.stages == 1) return {start, h, 0.f};
    return {start + (s + 1) / 2 * .5 * interval.step, s % 3 ? h / 3 : h / 6, s == 2 ? h : h / 2};
  }

  DEVICE Interval interval_before(int output) const {
    const double start = output ? schedule_.times[output - 1] : 0.;
    const int steps = schedule_.steps[output];
    return {start, steps ? (schedule_.times[output] - start) / steps : 0., steps};
  }

  template <class T>
  DEVICE T* frame(T* frames, int output) const {
    return frames + int64_t{output} * tile_.job.batch.agents * field_.components();
  }

  // Each stage of a replayed step has a record: its state, then the field's memo.
  DEVICE float* records_of(int step_in_segment) const {
    return records_ + record_size_ * schedule_.stages * step_in_segment;
  }

  DEVICE void advance(const Interval& interval, int step, float* records) const {
    float *state = state_, *stage_state = stage_, *slope = slope_, *sum = sum_;
    const int floored = field_.nonnegative_from();
    for (int s = 0; s < schedule_.stages; ++s) {
      const Stage stage = stage_of(interval, step, s);
      const float *input = s ? stage_state : state, *so_far = s ? sum : state;
      if (records) team::copy(records + s * record_size_, input, size_);
      field_.evaluate(stage.time, input, slope,
                      records ? records + s * record_size_ + size_ : records_);
      if (s + 1 < schedule_.stages) {
        team::each_pack(size_, [=](int i) {
          store(sum + i, load(so_far + i) + stage.weight * load(slope + i));
          store(stage_state + i, load(state + i) + stage.reach * load(slope + i));
        });
      } else {
        team::each_pack(size_, [=](int i) {
          const Pack next = load(so_far + i) + stage.weight * load(slope + i);
          store(state + i, i < floored ? next : at_least(next, Pack(0.f)));
        });
      }
    }
  }

  // Takes `grad_` from the end of a recorded step, whose result was `next`, to its start.
  DEVICE void retreat(const Interval& interval, int step, float* records, const float* next) const {
    float *grad = grad_, *stage_grad = stage_, *slope_grad = slope_, *next_grad = sum_;
    const int floored = field_.nonnegative_from();
    team::each_pack(size_, [=](int i) {
      const Pack kept = only_if(i < floored ? Mask(true) : load(next + i) > 0.f, load(grad + i));
      store(grad + i, kept);
      store(next_grad + i, kept);
      store(stage_grad + i, Pack(0.f));
    });
    for (int s = schedule_.stages - 1; s >= 0; --s) {
      const Stage stage = stage_of(interval, step, s);
      float* record = records + s * record_size_;
      team::each_pack(size_, [=](int i) {
        store(slope_grad + i,
              stage.weight * load(next_grad + i) + stage.reach * load(stage_grad + i));
      });
      field_.pull_back(stage.time, record, record + size_, slope_grad, stage_grad);
      team::each_pack(size_, [=](int i) { add_to(grad + i, load(stage_grad + i)); });
    }
  }

  // Expects the interval's first state in `state_`.
  DEVICE void pull_back_interval(const Interval& interval) const {
    const int segments = divide_up(interval.steps, segment_steps_);
    for (int segment = 0; segment + 1 < segments; ++segment) {
      team::copy(checkpoints_ + int64_t{segment} * size_, state_, size_);
      for (int k = 0; k < segment_steps_; ++k)
        advance(interval, segment * segment_steps_ + k, nullptr);
    }
    for (int segment = segments - 1; segment >= 0; --segment) {
      const int first = segment * segment_steps_;
      const int steps = smaller(segment_steps_, interval.steps - first);
      if (segment + 1 < segments)
        team::copy(state_, checkpoints_ + int64_t{segment} * size_, size_);
      for (int k = 0; k < steps; ++k) advance(interval, first + k, records_of(k));
      for (int k = steps - 1; k >= 0; --k)
        retreat(interval, first + k, records_of(k), k + 1 < steps ? records_of(k + 1) : state_);
    }
  }

  const Tile& tile_;
  const Schedule& schedule_;
  Field field_;
  int size_;
  size_t record_size_;
  int segment_steps_;
  float *state_, *slope_, *grad_, *stage_ = nullptr, *sum_ = nullptr;
  float *records_, *checkpoints_ = nullptr;
};

}  // namespace pineugode::PINEUGODE_TARGET
