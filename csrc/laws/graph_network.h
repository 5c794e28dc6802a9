// The network of the graph neural ODE. An agent's row of the state is its position, velocity and
// latent vector.
//
//   features = (velocity in the heading frame, latent)
//   inbox    = messages(receiver x features + bias, sender x features)
//   (acceleration in the heading frame, latent's slope) = output x ramp(hidden x (features, inbox))
//
// Its layers are in the order of the cell list's slots; only the state and slope are in the
// agents'.
#pragma once
#include "laws/messages.h"

namespace pineugode::PINEUGODE_TARGET {

class GraphNetwork {
 public:
  static constexpr int kInputs = 10;

  HOST_DEVICE explicit GraphNetwork(Tile& tile)
      : tile_(tile), inputs_(tile.job.inputs),
        messages_(tile, inputs_[kHeading], inputs_[kEdge], tile.job.settings[0]),
        features_(static_cast<int>(inputs_[kOutputBias].size)), width_(messages_.width()),
        joined_(features_ + width_),
        joined_grad_(tile.take_for_backward(size_t{1} * tile.count * joined_)),
        part_grads_(tile, tile.job.backward ? tile.largest_part() * (features_ + 2 * width_) : 0) {}

  HOST_DEVICE int components() const { return 2 + features_; }
  HOST_DEVICE int size() const { return whole_packs(tile_.count * components()); }
  HOST_DEVICE size_t memo_size() const {
    return size_t{1} * tile_.count * width_ + size_t{1} * kept_rows() * (joined_ + 2 * width_ + 3);
  }
  DEVICE int offset(int agent, int component) const { return agent * components() + component; }
  DEVICE int nonnegative_from() const { return size(); }

  template <class T>
  DEVICE T* entries_at(T* state, int slot) const {
    return state + offset(surroundings().agent_at(slot), 0);
  }

  HOST_DEVICE const Surroundings& surroundings() const { return messages_.surroundings(); }
  DEVICE void prepare() const { messages_.prepare(); }

  // Takes motion_of(agent). It comes before each `evaluate` and each `pull_back`.
  template <class MotionOf>
  DEVICE void locate(MotionOf motion_of) const {
    messages_.locate(motion_of);
  }

  // slope_of(slot, acceleration) gives the slopes of the position and the velocity.
  template <class Update, class SlopeOf>
  DEVICE void evaluate(const float* state, float* slope, float* memo, Update update,
                       SlopeOf slope_of) const {
    const Rows sender{memo, width_};
    tile_.each_part([&](Part part) {
      const Rows joined = layers_of(part, memo).joined;
      read_features(part, state, joined);
      multiply(joined.matrix(part.count, features_), inputs_[kSender].transposed, width_,
               [=](int row, int c, Pack sum) { store(sender[part.first + row] + c, sum); });
    });
    tile_.each_part([&](Part part) {
      const Layers own = layers_of(part, memo);
      if (!keeps_all_rows()) read_features(part, state, own.joined);
      layer(kReceiver, kMessageBias, own.joined.matrix(part.count, features_), width_,
            [=](int row, int c, Pack sum) { store(own.receiver[row] + c, sum); });
      messages_.evaluate(part, own.receiver, sender, own.joined.from_column(features_), own.shares);
      layer(kHidden, kHiddenBias, own.joined.matrix(part.count, joined_), width_,
            [=](int row, int c, Pack sum) { store(own.hidden[row] + c, Ramp(sum + .5f).value()); });
      layer(kOutput, kOutputBias, own.hidden.matrix(part.count, width_), features_,
            [&](int row, int c, Pack sum) {
              store(entries_at(slope, part.first + row) + 2 + c, sum);
            });
      squad::each(part.count, [&](int row) {
        const int slot = part.first + row;
        const Point acceleration = read_point(entries_at(slope, slot) + 2);
        write_point(own.acceleration[row], acceleration);
        write_motion(entries_at(slope, slot),
                     slope_of(slot, acceleration.out_of_frame(messages_.heading(slot))));
      });
    });
    team::each_pack(size(), [=](int i) { update(i, load(slope + i)); });
  }

  // Takes acceleration_grad(slot). grad_of(slot, the network's gradient for the motion) gives the
  // state's.
  template <class AccelerationGrad, class GradOf>
  DEVICE void pull_back(float* memo, const float* slope_grad, float* state_grad,
                        AccelerationGrad acceleration_grad, GradOf grad_of) const {
    const Layers all = layers_of(Part{}, memo);
    const Rows joined_grad{joined_grad_, joined_}, inbox_grad = joined_grad.from_column(features_);
    tile_.each_part([&](Part part) {
      pull_back_head(part, layers_of(part, memo), slope_grad, acceleration_grad);
      messages_.pull_back_shares(part, all.joined.from_column(features_), all.shares, inbox_grad);
    });
    tile_.each_part([&](Part part) {
      const Rows joined = all.joined.from_row(part.first), grad = joined_grad.from_row(part.first);
      const Rows receiver_grad{part_grads_.own(), width_};
      const Rows sender_grad = receiver_grad.from_row(part.count);
      messages_.pull_back(part, {all.receiver, {memo, width_}, inbox_grad}, receiver_grad,
                          sender_grad, [&](int row, Motion through_pairs) {
                            write_motion(entries_at(state_grad, part.first + row), through_pairs);
                          });
      const Matrix features = joined.matrix(part.count, features_);
      const auto add = [=](int row, int c, Pack more) { add_to(grad[row] + c, more); };
      pull_back_layer(kReceiver, part, features, receiver_grad, add);
      pull_back_layer(kSender, part, features, sender_grad, add);
      pull_back_bias(kMessageBias, part, receiver_grad);
      squad::each(part.count, [&](int row) {
        const int slot = part.first + row;
        const Point seen_grad = read_point(grad[row]);
        messages_.angle_grad(slot) += seen_grad.cross(read_point(joined[row]));
        const Motion through_features{{0.f, 0.f}, seen_grad.out_of_frame(messages_.heading(slot))};
        const Motion total =
            grad_of(slot, read_motion(entries_at(state_grad, slot)) + through_features);
        write_point(entries_at(state_grad, slot), total.position);
        write_point(grad[row], total.velocity);
      });
      squad::each_task(part.count, [&](int row) {
        copy_row(entries_at(state_grad, part.first + row) + 2, grad[row], features_);
      });
    });
  }

  DEVICE void write_grads() const { messages_.write_grads(); }

 private:
  enum {
    kState,
    kHeading,
    kReceiver,
    kSender,
    kEdge,
    kMessageBias,
    kHidden,
    kHiddenBias,
    kOutput,
    kOutputBias
  };

  // The memo is every agent's sender row, and then these.
  struct Layers {
    Rows joined, receiver, hidden, acceleration;
    float* shares;
  };

  // A wide forward pass keeps them only for the parts in hand, where they stay in cache.
  HOST_DEVICE bool keeps_all_rows() const { return !kWide || tile_.job.backward; }
  HOST_DEVICE int kept_rows() const {
    return keeps_all_rows() ? tile_.count : tile_.job.squads * tile_.largest_part();
  }

  DEVICE Layers layers_of(Part part, float* memo) const {
    const int first = keeps_all_rows() ? part.first : squads::number() * tile_.largest_part();
    float* next = Rows{memo, width_}[tile_.count];
    const auto take = [&](int columns) {
      const Rows rows{next, columns};
      next = rows[kept_rows()];
      return rows.from_row(first);
    };
    return {take(joined_), take(width_), take(width_), take(2), take(1).data};
  }

  DEVICE void read_features(Part part, const float* state, Rows joined) const {
    squad::each_task(part.count, [&](int row) {
      copy_row(joined[row], entries_at(state, part.first + row) + 2, features_);
    });
    squad::each(part.count, [&](int row) {
      const int slot = part.first + row;
      write_point(joined[row],
                  surroundings().motion(slot).velocity.into_frame(messages_.heading(slot)));
    });
  }

  template <class Emit>
  DEVICE void layer(int weight, int bias, Matrix input, int columns, Emit emit) const {
    multiply_onto([biases = inputs_[bias].value](int, int c) { return load(biases + c); }, input,
                  inputs_[weight].transposed, columns, emit);
  }

  // Through the output and hidden layers, to the part's rows of `joined_grad_`.
  template <class AccelerationGrad>
  DEVICE void pull_back_head(Part part, const Layers& own, const float* slope_grad,
                             AccelerationGrad acceleration_grad) const {
    const Rows hidden_grad{part_grads_.own(), width_};
    const Rows output_grad{hidden_grad[part.count], features_};
    const Rows joined_grad = Rows{joined_grad_, joined_}.from_row(part.first);
    squad::each_task(part.count, [&](int row) {
      copy_row(output_grad[row], entries_at(slope_grad, part.first + row) + 2, features_);
    });
    squad::each(part.count, [&](int row) {
      const int slot = part.first + row;
      const Point grad = acceleration_grad(slot).into_frame(messages_.heading(slot));
      write_point(output_grad[row], grad);
      messages_.angle_grad(slot) += read_point(own.acceleration[row]).cross(grad);
    });
    pull_back_layer(kOutput, part, own.hidden.matrix(part.count, width_), output_grad,
                    [=](int row, int c, Pack grad) {
                      store(hidden_grad[row] + c,
                            grad * ramp_slope_from(load(own.hidden[row] + c)));
                    });
    pull_back_bias(kOutputBias, part, output_grad);
    pull_back_layer(kHidden, part, own.joined.matrix(part.count, joined_), hidden_grad,
                    [=](int row, int c, Pack grad) { store(joined_grad[row] + c, grad); });
    pull_back_bias(kHiddenBias, part, hidden_grad);
  }

  // Adds to the weight's gradient, and emits the input's. The rows of `grad` are dense.
  template <class Emit>
  DEVICE void pull_back_layer(int weight, Part part, Matrix input, Rows grad, Emit emit) const {
    add_weight_grad(tile_.weight_grad(inputs_[weight], part.copy), input, grad.data, grad.stride);
    multiply(grad.matrix(part.count, grad.stride), inputs_[weight].value, input.columns, emit);
  }

  DEVICE void pull_back_bias(int bias, Part part, Rows grad) const {
    add_bias_grad(tile_.weight_grad(inputs_[bias], part.copy), grad.data, part.count, grad.stride);
  }

  const Tile& tile_;
  const Array* inputs_;
  Messages messages_;
  int features_, width_, joined_;
  float* joined_grad_;
  Scratch part_grads_;
};

}  // namespace pineugode::PINEUGODE_TARGET
