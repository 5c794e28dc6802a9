// Vectors in the plane, of floats or of packs.
#pragma once
#include "device/device.h"

namespace pineugode::PINEUGODE_TARGET {

template <class T>
struct Vector {
  T x, y;

  DEVICE Vector operator+(Vector other) const { return {x + other.x, y + other.y}; }
  DEVICE Vector operator-(Vector other) const { return {x - other.x, y - other.y}; }
  DEVICE Vector operator*(T factor) const { return {x * factor, y * factor}; }
  DEVICE T dot(Vector other) const { return x * other.x + y * other.y; }
  DEVICE T cross(Vector other) const { return x * other.y - y * other.x; }

  // To and from the frame whose first axis is the unit vector `heading`.
  DEVICE Vector into_frame(Vector heading) const {
    return {heading.dot(*this), heading.cross(*this)};
  }
  DEVICE Vector out_of_frame(Vector heading) const { return into_frame({heading.x, -heading.y}); }
};

using Point = Vector<float>;
using Points = Vector<Pack>;

// A position and a velocity, or the gradients or slopes for them.
struct Motion {
  Point position, velocity;

  DEVICE Motion operator+(Motion other) const {
    return {position + other.position, velocity + other.velocity};
  }
};

DEVICE Points no_points() { return {Pack(0.f), Pack(0.f)}; }
DEVICE Points spread(Point p) { return {Pack(p.x), Pack(p.y)}; }
DEVICE Points only_if(Mask keep, Points p) { return {only_if(keep, p.x), only_if(keep, p.y)}; }
DEVICE Point lane_sum(Points p) { return {lane_sum(p.x), lane_sum(p.y)}; }

// total + term in the lanes that are kept, whatever the others hold.
DEVICE Pack plus_if(Mask keep, Pack total, Pack term) { return select(keep, total + term, total); }
DEVICE Points plus_if(Mask keep, Points total, Points term) {
  return {plus_if(keep, total.x, term.x), plus_if(keep, total.y, term.y)};
}

// In memory, y lies `stride` floats after x.
DEVICE Point read_point(const float* x, int stride = 1) { return {x[0], x[stride]}; }
DEVICE void write_point(float* x, Point p, int stride = 1) { x[0] = p.x, x[stride] = p.y; }
DEVICE Motion read_motion(const float* x, int stride = 1) {
  return {read_point(x, stride), read_point(x + 2 * stride, stride)};
}
DEVICE void write_motion(float* x, Motion m, int stride = 1) {
  write_point(x, m.position, stride), write_point(x + 2 * stride, m.velocity, stride);
}
DEVICE Points load_points(const float* x, int stride) { return {load(x), load(x + stride)}; }
DEVICE void store_points(float* x, int stride, Points p) { store(x, p.x), store(x + stride, p.y); }

}  // namespace pineugode::PINEUGODE_TARGET
