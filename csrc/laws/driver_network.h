// A tanh network from what a driver sees to an acceleration, and the car-following law that it is.
#pragma once
#include "laws/following.h"
#include "math/activations.h"
#include "math/matmul.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

// kSeen-width-width-1.
template <int kSeen>
class DriverLayers {
 public:
  HOST_DEVICE DriverLayers(Tile& tile, const Array* inputs)
      : tile_(tile), weights_(inputs), width_(static_cast<int>(inputs[kHiddenBias].size)),
        output_bias_(tile, inputs[kOutputBias]), per_car_(tile.fast.take(kSeen * tile.stride)),
        first_grad_(tile.take_for_backward(layer_size())),
        second_grad_(tile.take_for_backward(layer_size())) {}

  // The inputs, one column after another, then both hidden layers.
  HOST_DEVICE size_t memo_size() const { return size_t{kSeen} * tile_.stride + 2 * layer_size(); }

  DEVICE void prepare() const { output_bias_.read(); }

  // Expects the inputs in `memo`.
  template <class Write>
  DEVICE void evaluate(float* memo, Write write_acceleration) const {
    const int stride = tile_.stride, width = width_;
    float *first = memo + kSeen * stride, *second = first + layer_size();
    const int bias_row = weights_[kInputBias].size == width ? 0 : width;
    const float* input_bias = tile_.rows(weights_[kInputBias].value, bias_row);
    const float* hidden_bias = weights_[kHiddenBias].value;
    multiply(seen(memo), weights_[kInput].transposed, width, [=](int64_t car, int c, Pack sum) {
      store(first + car * width + c, tanh_of(sum + load(input_bias + car * bias_row + c)));
    });
    multiply(layer(first), weights_[kHidden].transposed, width, [=](int64_t car, int c, Pack sum) {
      store(second + car * width + c, tanh_of(sum + load(hidden_bias + c)));
    });
    project(second, weights_[kOutput].value, 1);
    team::each_pack(stride,
                    [&](int i) { write_acceleration(i, load(per_car_ + i) + output_bias_(0, i)); });
  }

  // Calls read_grads(i) for each pack of cars, once `seen_grad` is ready.
  template <class Read>
  DEVICE void pull_back(const float* memo, const float* acceleration_grad, Read read_grads) const {
    const int stride = tile_.stride, width = width_;
    const float *first = memo + kSeen * stride, *second = first + layer_size();
    float *first_grad = first_grad_, *second_grad = second_grad_;
    float* input_bias_grad = tile_.rows(weights_[kInputBias].grad, width);
    const Matrix output_grad{acceleration_grad, tile_.count, 1, 1};

    multiply(output_grad, weights_[kOutput].value, width, [=](int64_t car, int c, Pack grad) {
      store(second_grad + car * width + c, grad * tanh_slope(load(second + car * width + c)));
    });
    multiply(layer(second_grad), weights_[kHidden].value, width,
             [=](int64_t car, int c, Pack grad) {
               grad *= tanh_slope(load(first + car * width + c));
               store(first_grad + car * width + c, grad);
               add_to(input_bias_grad + car * width + c, grad);
             });
    add_weight_grad<1>(tile_.weight_grad(weights_[kOutput]), output_grad, second, width);
    add_weight_grad(tile_.weight_grad(weights_[kHidden]), layer(first), second_grad, width);
    add_bias_grad(tile_.weight_grad(weights_[kHiddenBias]), second_grad, tile_.count, width);
    add_weight_grad<kSeen>(tile_.weight_grad(weights_[kInput]), seen(memo), first_grad, width);

    project(first_grad, weights_[kInput].transposed, kSeen);
    team::each_pack(stride, [&](int i) {
      add_to(output_bias_.grad(0) + i, load(acceleration_grad + i));
      read_grads(i);
    });
  }

  DEVICE Pack seen_grad(int input, int i) const {
    return load(per_car_ + input * tile_.stride + i);
  }

  DEVICE void write_grads() const { output_bias_.write_grads(); }

 private:
  enum { kInput, kInputBias, kHidden, kHiddenBias, kOutput, kOutputBias };

  HOST_DEVICE size_t layer_size() const { return size_t{1} * tile_.count * width_; }
  DEVICE Matrix seen(const float* memo) const {
    return {memo, tile_.count, kSeen, 1, tile_.stride};
  }
  DEVICE Matrix layer(const float* rows) const { return {rows, tile_.count, width_, width_}; }

  // Column k of `per_car_` becomes each car's row times the k-th direction.
  DEVICE void project(const float* rows, const float* directions, int count) const {
    team::each_task(tile_.count, [&](int64_t car) {
      for (int k = 0; k < count; ++k) {
        const float product = dot(rows + car * width_, directions + k * width_, width_);
        if (is_first_lane()) per_car_[k * tile_.stride + car] = product;
      }
    });
  }

  const Tile& tile_;
  const Array* weights_;
  int width_;
  Columns<1> output_bias_;
  float *per_car_, *first_grad_, *second_grad_;
};

class DriverNetwork {
 public:
  static constexpr bool kLanesAreAgents = false;

  HOST_DEVICE DriverNetwork(Tile& tile, const Array* inputs, const double*)
      : tile_(tile), layers_(tile, inputs) {}

  HOST_DEVICE size_t memo_size() const { return layers_.memo_size(); }
  DEVICE void prepare() const { layers_.prepare(); }

  template <class Read, class Write>
  DEVICE void evaluate(float* memo, Read following, Write write_acceleration) const {
    const int stride = tile_.stride;
    team::each_pack(stride, [&](int i) {
      const Following car = following(i);
      store(memo + i, car.gap);
      store(memo + stride + i, car.speed);
      store(memo + 2 * stride + i, car.closing);
    });
    layers_.evaluate(memo, write_acceleration);
  }

  template <class Read, class Write>
  DEVICE void pull_back(const float* memo, Read, const float* acceleration_grad,
                        Write write_grad) const {
    layers_.pull_back(memo, acceleration_grad, [&](int i) {
      write_grad(i, {layers_.seen_grad(0, i), layers_.seen_grad(1, i), layers_.seen_grad(2, i)});
    });
  }

  DEVICE void write_grads() const { layers_.write_grads(); }

 private:
  const Tile& tile_;
  DriverLayers<3> layers_;
};

}  // namespace pineugode::PINEUGODE_TARGET
