// The graph neural ODE. An agent's row of the state is its position, velocity and latent vector.
//
//   features = (velocity in the heading frame, latent)
//   inbox    = messages(receiver x features + bias, sender x features)
//   (acceleration in the heading frame, latent's slope) = output x ramp(hidden x (features, inbox))
#pragma once
#include "laws/messages.h"
#include "math/matmul.h"

namespace pineugode::PINEUGODE_TARGET {

class GraphField {
 public:
  static constexpr bool kLanesAreAgents = false;
  static constexpr int kInputs = 10;

  HOST_DEVICE explicit GraphField(Tile& tile)
      : tile_(tile), inputs_(tile.job.inputs),
        messages_(tile, inputs_[kHeading], inputs_[kEdge], tile.job.settings[0]),
        features_(static_cast<int>(inputs_[kOutputBias].size)), width_(messages_.width()),
        joined_(features_ + width_), output_grad_(tile.take_for_backward(tile.count * features_)),
        hidden_grad_(tile.take_for_backward(tile.count * width_)),
        joined_grad_(tile.take_for_backward(tile.count * joined_)),
        sender_grad_(tile.take_for_backward(tile.count * width_)) {}

  HOST_DEVICE int components() const { return 2 + features_; }
  HOST_DEVICE int size() const { return whole_packs(tile_.count * components()); }
  HOST_DEVICE int memo_size() const { return tile_.count * (joined_ + 3 * width_ + 3); }
  DEVICE int offset(int agent, int component) const { return agent * components() + component; }
  DEVICE int nonnegative_from() const { return size(); }

  // It has located the agents of the state last evaluated or pulled back.
  HOST_DEVICE const Messages& messages() const { return messages_; }

  DEVICE void prepare() const { messages_.prepare(); }

  DEVICE void evaluate(double, const float* state, float* slope, float* memo) const {
    const Memo kept = memo_at(memo);
    const int width = width_, row = components();
    copy_features(kept.joined, joined_, state + 2, row);
    team::each(tile_.count, [&](int i) {
      write_point(kept.joined + i * joined_,
                  read_point(state + i * row + 2).into_frame(messages_.heading(i)));
    });
    const Matrix features = rows(kept.joined, features_, joined_);
    const float *message_bias = inputs_[kMessageBias].value,
                *hidden_bias = inputs_[kHiddenBias].value,
                *output_bias = inputs_[kOutputBias].value;
    multiply(features, inputs_[kReceiver].transposed, width, [=](int i, int c, Pack sum) {
      store(kept.receiver + i * width + c, sum + load(message_bias + c));
    });
    multiply(features, inputs_[kSender].transposed, width,
             [=](int i, int c, Pack sum) { store(kept.sender + i * width + c, sum); });
    messages_.evaluate(pass_of(state, kept));
    multiply(rows(kept.joined, joined_), inputs_[kHidden].transposed, width,
             [=](int i, int c, Pack sum) {
               store(kept.hidden + i * width + c, ramp(sum + load(hidden_bias + c)));
             });
    multiply(rows(kept.hidden, width), inputs_[kOutput].transposed, features_,
             [=](int i, int c, Pack sum) {
               store(slope + i * row + 2 + c, sum + load(output_bias + c));
             });
    team::each(tile_.count, [&](int i) {
      const Point acceleration = read_point(slope + i * row + 2);
      write_point(kept.acceleration + 2 * i, acceleration);
      write_point(slope + i * row, read_point(state + i * row + 2));
      write_point(slope + i * row + 2, acceleration.out_of_frame(messages_.heading(i)));
    });
  }

  DEVICE void pull_back(double, const float* state, float* memo, const float* slope_grad,
                        float* state_grad) const {
    const Memo kept = memo_at(memo);
    const int width = width_, joined = joined_, row = components();
    float *hidden_grad = hidden_grad_, *joined_grad = joined_grad_;
    copy_features(output_grad_, features_, slope_grad + 2, row);
    team::each(tile_.count, [&](int i) {
      const Point grad = read_point(slope_grad + i * row + 2).into_frame(messages_.heading(i));
      write_point(output_grad_ + i * features_, grad);
      messages_.angle_grad(i) += read_point(kept.acceleration + 2 * i).cross(grad);
    });
    pull_back_layer(kOutput, rows(kept.hidden, width), rows(output_grad_, features_),
                    [=](int i, int c, Pack grad) {
                      const Pack slope = ramp_slope_from(load(kept.hidden + i * width + c));
                      store(hidden_grad + i * width + c, grad * slope);
                    });
    pull_back_bias(kOutputBias, rows(output_grad_, features_));
    pull_back_layer(kHidden, rows(kept.joined, joined), rows(hidden_grad, width),
                    [=](int i, int c, Pack grad) { store(joined_grad + i * joined + c, grad); });
    pull_back_bias(kHiddenBias, rows(hidden_grad, width));

    float* receiver_grad = hidden_grad;  // which is free again
    messages_.pull_back(pass_of(state, kept),
                        {joined_grad + features_, receiver_grad, sender_grad_, state_grad});
    const Matrix features = rows(kept.joined, features_, joined);
    const auto add = [=](int i, int c, Pack grad) { add_to(joined_grad + i * joined + c, grad); };
    pull_back_layer(kReceiver, features, rows(receiver_grad, width), add);
    pull_back_layer(kSender, features, rows(sender_grad_, width), add);
    pull_back_bias(kMessageBias, rows(receiver_grad, width));

    team::each(tile_.count, [&](int i) {
      const Point grad = read_point(joined_grad + i * joined);
      messages_.angle_grad(i) += grad.cross(read_point(kept.joined + i * joined));
      write_point(joined_grad + i * joined, grad.out_of_frame(messages_.heading(i)) +
                                                read_point(state_grad + i * row + 2) +
                                                read_point(slope_grad + i * row));
    });
    copy_features(state_grad + 2, row, joined_grad, joined);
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

  struct Memo {
    float *joined, *receiver, *sender, *hidden, *acceleration, *shares;
  };

  DEVICE Memo memo_at(float* memo) const {
    const int layer = tile_.count * width_;
    float *layers = memo + tile_.count * joined_, *rest = layers + 3 * layer;
    return {memo, layers, layers + layer, layers + 2 * layer, rest, rest + 2 * tile_.count};
  }

  DEVICE Messages::Pass pass_of(const float* state, const Memo& kept) const {
    return {state,   components(), kept.receiver, kept.sender, kept.joined + features_,
            joined_, kept.shares};
  }

  DEVICE Matrix rows(const float* data, int columns, int stride = 0) const {
    return {data, tile_.count, columns, stride ? stride : columns};
  }

  DEVICE void copy_features(float* to, int to_stride, const float* from, int from_stride) const {
    const int features = features_;
    team::each_task(tile_.count, [=](int i) {
      for (int c = 0; c < features; c += kLanes)
        store(to + i * to_stride + c, load(from + i * from_stride + c));
    });
  }

  // Adds to the weight's gradient, and emits the input's.
  template <class Emit>
  DEVICE void pull_back_layer(int weight, Matrix input, Matrix grad, Emit emit) const {
    add_weight_grad(tile_.weight_grad(inputs_[weight]), input, grad.data, grad.columns);
    multiply(grad, inputs_[weight].value, input.columns, emit);
  }

  DEVICE void pull_back_bias(int bias, Matrix grad) const {
    add_bias_grad(tile_.weight_grad(inputs_[bias]), grad.data, grad.rows, grad.columns);
  }

  const Tile& tile_;
  const Array* inputs_;
  Messages messages_;
  int features_, width_, joined_;
  float *output_grad_, *hidden_grad_, *joined_grad_, *sender_grad_;
};

}  // namespace pineugode::PINEUGODE_TARGET
