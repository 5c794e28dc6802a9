// How two agents get out of each other's way: the change to their relative velocity.
//
//   swerve  widens their closest pass within `look_ahead` to `distance`, or to their present
//           distance if that is less
//   part    then puts them `distance` apart at the time `response`
//
// Each is zero once its aim is met, so the law can be applied again to its own result.
#pragma once
#include "math/dual.h"

namespace pineugode::PINEUGODE_TARGET {

struct Dodge {
  float distance, look_ahead, response, inverse_square_radius;

  // False only where the change is zero. Both agents of a pair get the same answer.
  DEVICE Mask may_act(Points offset, Points velocity) const {
    const Pack square_speed = at_least(velocity.dot(velocity), Pack(kSlow * kSlow));
    const Pack time =
        at_most(at_least(-offset.dot(velocity) / square_speed, Pack(0.f)), Pack(look_ahead));
    const Points miss = offset + velocity * time, later = offset + velocity * Pack(response);
    const float near = distance - kSettled / 2;
    return at_most(miss.dot(miss), later.dot(later)) < Pack(near * near);
  }

  // Odd in its three arguments together. `order` is 1 or -1.
  template <class T>
  DEVICE Vector<T> operator()(Vector<T> offset, Vector<T> velocity, float order) const {
    const T speed = length_of(velocity, kSlow), square_distance = offset.dot(offset);
    const Vector<T> right{velocity.y / speed, -velocity.x / speed};
    const T time = clamped<T>(-offset.dot(velocity) / (speed * speed), 0.f, look_ahead);
    const T clearance = lesser<T>(length_of(offset), distance);
    const Vector<T> swerve =
        to_clear(offset + velocity * time, clearance, right) * (1.f / greater<T>(time, response));

    // Only their order tells two agents apart that share a point and a velocity.
    const T apart = square_distance + velocity.dot(velocity) * (response * response);
    const float alike = kUndecided * distance;
    const Vector<T> side{right.x + order * greater<T>(1.f - apart / (alike * alike), 0.f), right.y};
    const Vector<T> part =
        to_clear<T>(offset + (velocity + swerve) * response, distance, side) * (1.f / response);
    return (swerve + part) *
           clamped<T>(kRim * (1.f - square_distance * inverse_square_radius), 0.f, 1.f);
  }

 private:
  static constexpr float kSlow = .2f;  // m/s; below it, the time of the closest pass fades to zero
  // Shares of the clearance: how far to the left a pass may be and still go right, and the band
  // over which one side gives way to the other, which bounds the gradient.
  static constexpr float kKeepRight = .15f, kUndecided = .1f;
  static constexpr float kSettled = 1e-5f;  // m; rounding must not revive a solved conflict
  static constexpr float kRim = 5.f;        // The law fades out over the last tenth of the radius.

  // The shift that takes `miss` out of the disc of radius `clearance`.
  template <class T>
  static DEVICE Vector<T> to_clear(Vector<T> miss, T clearance, Vector<T> side) {
    const T depth = clearance - length_of(miss);
    if (!(value_of(depth) > kSettled)) return {0.f, 0.f};
    const Vector<T> way = miss + side * (kKeepRight * depth);
    return way * (clearance / greater<T>(length_of(way), kUndecided * clearance)) - miss;
  }
};

}  // namespace pineugode::PINEUGODE_TARGET
