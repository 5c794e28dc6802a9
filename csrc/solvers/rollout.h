// Euler and classical Runge-Kutta for any field, and the exact gradient of those discrete steps.
//
// A field provides:
//   size, components, offset   how a tile's state is laid out in a flat array
//   nonnegative_from           where the entries begin that each step floors at zero
//   prepare                    reads its inputs
//   evaluate                   state -> update(offset, pack of the slope), and a memo for...
//   pull_back                  slope gradient -> state gradient, adding up its inputs' gradients
//   write_grads                writes those out
//
// `update` writes to an array that is not the state, and which the field may use until then.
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
        record_size_(size_ + whole_packs(field_.memo_size())), segment_steps_(segment_steps()),
        state_(tile.fast.take(size_)), spare_(tile.fast.take(size_)),
        grad_(tile.take_for_backward(size_)), stage_grad_(tile.take_for_backward(size_)) {
    if (schedule_.stages > 1) stage_ = tile.fast.take(size_), sum_ = tile.fast.take(size_);
    if (tile.job.backward) {
      records_ = tile.bulk.take(record_size_ * schedule_.stages * segment_steps_ + size_);
      checkpoints_ = tile.bulk.take(size_t{1} * size_ * (schedule_.most_steps / segment_steps_));
      memo_ = records_ + size_;
    } else {
      memo_ = tile.fast.take(field_.memo_size());
    }
  }

  DEVICE void forward() const {
    field_.prepare();
    Pair states{state_, spare_};
    read_state(tile_, field_, states.now, tile_.job.inputs[0].value);
    for (int output = 0; output < schedule_.outputs; ++output) {
      const Interval interval = interval_before(output);
      states = advance(interval, 0, interval.steps, states, false);
      write_state(tile_, field_, frame(tile_.job.output, output), states.now);
    }
  }

  DEVICE void backward() const {
    field_.prepare();
    const Array& initial = tile_.job.inputs[0];
    float* grad = grad_;
    for (int output = schedule_.outputs - 1; output >= 0; --output) {
      const float* output_grad = frame(tile_.job.output_grad, output);
      each_entry(tile_, field_, [=](int64_t row, int i) { grad[i] += output_grad[row]; });
      read_state(tile_, field_, state_,
                 output ? frame(tile_.job.output, output - 1) : initial.value);
      pull_back_interval(interval_before(output));
    }
    team::each_pack(size_, [&](int i) { add_to(grad + i, load(stage_grad_ + i)); });
    write_state(tile_, field_, initial.grad, grad);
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

  // A step reads one and writes the other.
  struct Pair {
    float *now, *next;
  };

  // A short interval is one segment, which spares a second replay, unless its records are huge.
  HOST_DEVICE int segment_steps() const {
    constexpr size_t kFloatsToSpare = size_t{1} << 26;
    const size_t step_floats = record_size_ * schedule_.stages, most = schedule_.most_steps;
    size_t steps = 1;
    while (steps < most && steps < 16 && (!kWide || steps * step_floats < kFloatsToSpare)) ++steps;
    // All tiles of a job must agree, and only a wide job's one may go by its own size.
    while (steps * steps * (kWide ? step_floats / size_ : 1) < most) ++steps;
    return static_cast<int>(steps);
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
  DEVICE float* record_of(int step_in_segment, int s) const {
    return records_ + record_size_ * (schedule_.stages * step_in_segment + s);
  }

  // With `recording`, it goes from the first record on, and the states are ignored.
  DEVICE Pair advance(Interval interval, int first, int steps, Pair states, bool recording) const {
    const int floored = field_.nonnegative_from(), stages = schedule_.stages;
    // The last evaluation of a replay only leads to its end, unless it leaves a memo or floors.
    const bool skips_last = recording && floored == size_ && field_.memo_size() == 0;
    float* sum = sum_;
    for (int k = 0; k < steps; ++k, states = {states.next, states.now}) {
      const float *start = recording ? record_of(k, 0) : states.now, *input = start;
      for (int s = 0; s < stages; ++s) {
        const Stage stage = stage_of(interval, first + k, s);
        const bool is_last = s + 1 == stages;
        if (skips_last && is_last && k + 1 == steps) break;
        const float* so_far = s ? sum : start;
        float* output = recording ? record_of(k, s + 1) : is_last || s == 1 ? states.next : stage_;
        const auto update = [=](int i, Pack slope) INLINED {
          const Pack total = load(so_far + i) + stage.weight * slope;
          if (is_last) return store(output + i, i < floored ? total : at_least(total, Pack(0.f)));
          store(sum + i, total);
          store(output + i, load(start + i) + stage.reach * slope);
        };
        field_.evaluate(stage.time, input, output, recording ? record_of(k, s) + size_ : memo_,
                        update);
        input = output;
      }
    }
    return states;
  }

  // Takes the gradient, `grad_` + `stage_grad_`, from the end of a segment's step to its start.
  DEVICE void retreat(Interval interval, int first, int k) const {
    float *grad = grad_, *stage_grad = stage_grad_, *slope_grad = spare_, *end_grad = sum_;
    const int floored = field_.nonnegative_from(), stages = schedule_.stages;
    const float* end = record_of(k + 1, 0);
    for (int s = stages - 1; s >= 0; --s) {
      const Stage stage = stage_of(interval, first + k, s);
      if (s + 1 == stages) {
        team::each_pack(size_, [=](int i) {
          Pack total = load(grad + i) + load(stage_grad + i);
          if (i >= floored) total = only_if(load(end + i) > 0.f, total);
          store(grad + i, total);
          if (stages > 1) store(end_grad + i, total);
          store(slope_grad + i, stage.weight * total);
        });
      } else {
        team::each_pack(size_, [=](int i) {
          const Pack later = load(stage_grad + i);
          add_to(grad + i, later);
          store(slope_grad + i, stage.weight * load(end_grad + i) + stage.reach * later);
        });
      }
      field_.pull_back(stage.time, record_of(k, s), record_of(k, s) + size_, slope_grad,
                       stage_grad);
    }
  }

  // Expects the interval's first state in `state_`.
  DEVICE void pull_back_interval(Interval interval) const {
    const int segments = divide_up(interval.steps, segment_steps_);
    Pair states{state_, spare_};
    // Out through all segments but the last, leaving checkpoints, and then back through all.
    for (int turn = 0; turn < 2 * segments - 1; ++turn) {
      const bool is_back = turn + 1 >= segments;
      const int segment = is_back ? 2 * segments - 2 - turn : turn,
                first = segment * segment_steps_;
      const int steps = smaller(segment_steps_, interval.steps - first);
      float* checkpoint = checkpoints_ + int64_t{segment} * size_;
      team::copy(is_back ? records_ : checkpoint, turn < segments ? states.now : checkpoint, size_);
      states = advance(interval, first, steps, states, is_back);
      for (int k = steps - 1; is_back && k >= 0; --k) retreat(interval, first, k);
    }
  }

  const Tile& tile_;
  const Schedule& schedule_;
  Field field_;
  int size_;
  size_t record_size_;
  int segment_steps_;
  float *state_, *spare_, *grad_, *stage_grad_, *stage_ = nullptr, *sum_ = nullptr;
  float *memo_, *records_ = nullptr, *checkpoints_ = nullptr;
};

}  // namespace pineugode::PINEUGODE_TARGET
