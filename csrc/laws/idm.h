// The Intelligent Driver Model.
#pragma once
#include "laws/following.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Idm {
 public:
  static constexpr bool kLanesAreAgents = true;

  HOST_DEVICE Idm(Tile& tile, const Array* inputs, const double* settings)
      : tile_(tile), parameters_(tile, inputs[0]), max_braking_(static_cast<float>(settings[0])) {}

  HOST_DEVICE size_t memo_size() const { return 0; }

  // Replaces v0 by 1 / v0 and b by 1 / (2 sqrt(a b)), which takes two divisions out of each step.
  DEVICE void prepare() const {
    parameters_.read();
    team::each_pack(tile_.stride, [&](int i) {
      store(parameters_.column(kInverseSpeed) + i, 1.f / parameters_(kInverseSpeed, i));
      store(parameters_.column(kCaution) + i,
            .5f / sqrt_of(parameters_(kAcceleration, i) * parameters_(kCaution, i)));
    });
  }

  template <class Read, class Write>
  DEVICE void evaluate(float*, Read following, Write write_acceleration) const {
    const Pack hardest(-max_braking_);
    parameters_.with_reader([&](auto parameter) {
      team::map_packs(
          tile_.stride, [&](int i) { return terms_of(following(i), parameter, i); },
          [&](int i, const Terms& terms) {
            write_acceleration(
                i, select(terms.in_contact, hardest, at_least(terms.acceleration, hardest)));
          });
    });
  }

  template <class Read, class Write>
  DEVICE void pull_back(const float*, Read following, const float* acceleration_grad,
                        Write write_grad) const {
    const Pack hardest(-max_braking_);
    team::each_pack(tile_.stride, [&](int i) {
      const Following car = following(i);
      const Terms terms = terms_of(car, parameters_, i);
      const Pack grad = only_if(!(terms.in_contact | (terms.acceleration < hardest)),
                                load(acceleration_grad + i));
      const Pack drive_grad = grad * parameters_(kAcceleration, i);
      const Pack pace_grad = -4.f * drive_grad * terms.pace * terms.pace * terms.pace;
      const Pack wanted_grad = -2.f * drive_grad * terms.crowding * terms.inverse_gap;
      const Pack margin_grad = only_if(car.speed * terms.headway > 0.f, wanted_grad);
      const Pack headway_grad = margin_grad * car.speed;
      add_to(parameters_.grad(kInverseSpeed) + i, pace_grad * car.speed);
      add_to(parameters_.grad(kHeadway) + i, headway_grad);
      add_to(parameters_.grad(kJamGap) + i, wanted_grad);
      add_to(parameters_.grad(kAcceleration) + i, grad * terms.drive);
      add_to(parameters_.grad(kCaution) + i, headway_grad * car.closing);
      write_grad(i, {-wanted_grad * terms.crowding,
                     pace_grad * parameters_(kInverseSpeed, i) + margin_grad * terms.headway,
                     headway_grad * parameters_(kCaution, i)});
    });
  }

  // Carries the gradients back through `prepare`.
  DEVICE void write_grads() const {
    team::each_pack(tile_.stride, [&](int i) {
      const Pack inverse_speed = parameters_(kInverseSpeed, i);
      const Pack a = parameters_(kAcceleration, i), caution = parameters_(kCaution, i);
      float *speed_grad = parameters_.grad(kInverseSpeed) + i,
            *b_grad = parameters_.grad(kCaution) + i;
      const Pack log_ab_grad = -.5f * caution * load(b_grad);
      store(speed_grad, -load(speed_grad) * inverse_speed * inverse_speed);
      add_to(parameters_.grad(kAcceleration) + i, log_ab_grad / a);
      store(b_grad, log_ab_grad * 4.f * a * caution * caution);
    });
    parameters_.write_grads();
  }

 private:
  enum { kInverseSpeed, kHeadway, kJamGap, kAcceleration, kCaution, kParameters };

  struct Terms {
    Pack pace, headway, inverse_gap, crowding, drive, acceleration;
    Mask in_contact;
  };

  template <class Parameter>
  static DEVICE Terms terms_of(Following car, const Parameter& parameter, int i) {
    Terms t;
    t.pace = car.speed * parameter(kInverseSpeed, i);
    t.headway = parameter(kHeadway, i) + car.closing * parameter(kCaution, i);
    t.inverse_gap = 1.f / at_least(car.gap, Pack(kContactGap));
    const Pack wanted_gap = parameter(kJamGap, i) + at_least(car.speed * t.headway, Pack(0.f));
    t.crowding = wanted_gap * t.inverse_gap;
    t.drive = 1.f - (t.pace * t.pace) * (t.pace * t.pace) - t.crowding * t.crowding;
    t.acceleration = parameter(kAcceleration, i) * t.drive;
    t.in_contact = car.gap <= Pack(kContactGap);
    return t;
  }

  const Tile& tile_;
  Columns<kParameters> parameters_;
  float max_braking_;
};

}  // namespace pineugode::PINEUGODE_TARGET
