// A number with its derivatives by four inputs. A law that acts rarely is written once, over float
// or Dual, and needs no adjoint of its own.
#pragma once
#include "math/vector.h"

namespace pineugode::PINEUGODE_TARGET {

struct Dual {
  static constexpr int kInputs = 4;
  float value, slopes[kInputs];

  DEVICE Dual(float constant = 0.f) : value(constant), slopes{} {}
};

// A function's value, given its derivatives by its arguments a and b.
DEVICE Dual chained(float value, float by_a, Dual a, float by_b, Dual b) {
  Dual result(value);
  for (int k = 0; k < Dual::kInputs; ++k)
    result.slopes[k] = by_a * a.slopes[k] + by_b * b.slopes[k];
  return result;
}

DEVICE Dual operator+(Dual a, Dual b) { return chained(a.value + b.value, 1.f, a, 1.f, b); }
DEVICE Dual operator-(Dual a, Dual b) { return chained(a.value - b.value, 1.f, a, -1.f, b); }
DEVICE Dual operator-(Dual a) { return 0.f - a; }
DEVICE Dual operator*(Dual a, Dual b) { return chained(a.value * b.value, b.value, a, a.value, b); }
DEVICE Dual operator/(Dual a, Dual b) {
  const float quotient = a.value / b.value;
  return chained(quotient, 1.f / b.value, a, -quotient / b.value, b);
}

DEVICE float value_of(float x) { return x; }
DEVICE float value_of(Dual x) { return x.value; }

DEVICE float root_of(float x) { return sqrtf(x); }
DEVICE Dual root_of(Dual x) {
  const float root = sqrtf(x.value);
  return chained(root, .5f / root, x, 0.f, 0.f);
}

// Both keep a NaN in a.
template <class T>
DEVICE T greater(T a, T b) {
  return value_of(a) < value_of(b) ? b : a;
}
template <class T>
DEVICE T lesser(T a, T b) {
  return value_of(a) > value_of(b) ? b : a;
}

template <class T>
DEVICE T clamped(T x, float low, float high) {
  return lesser<T>(greater<T>(x, low), high);
}

// The floor bounds the derivative.
template <class T>
DEVICE T length_of(Vector<T> vector, float floor = 1e-6f) {
  return root_of(greater<T>(vector.dot(vector), floor * floor));
}

template <class T>
DEVICE Vector<T> constant(Point p) {
  return {p.x, p.y};
}

template <class T>
DEVICE Point value_of(Vector<T> vector) {
  return {value_of(vector.x), value_of(vector.y)};
}

// The gradient for the arguments of law(position, velocity), given that for its result.
template <class Law>
DEVICE Motion pull_back_law(Law law, Motion at, Point grad) {
  Dual inputs[] = {at.position.x, at.position.y, at.velocity.x, at.velocity.y};
  for (int k = 0; k < Dual::kInputs; ++k) inputs[k].slopes[k] = 1.f;
  const Vector<Dual> result =
      law(Vector<Dual>{inputs[0], inputs[1]}, Vector<Dual>{inputs[2], inputs[3]});
  const Dual total = chained(0.f, grad.x, result.x, grad.y, result.y);
  return {{total.slopes[0], total.slopes[1]}, {total.slopes[2], total.slopes[3]}};
}

}  // namespace pineugode::PINEUGODE_TARGET
