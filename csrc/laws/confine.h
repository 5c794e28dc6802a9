// How walls limit the step that an agent would take in the time `response`.
//
// The step slides along the nearest wall that it would bring within `clearance`, a few times over.
// Then it is cut short, if need be, to keep half the clearance from every wall. That last part is
// the guarantee: the smaller margin keeps rounding from stopping an agent that walks along a wall.
#pragma once
#include "math/dual.h"

namespace pineugode::PINEUGODE_TARGET {

// A wall as an agent sees it.
template <class T>
struct SeenWall {
  Vector<T> start, along;  // from its start to the agent, and to its end
  Vector<T> normal;
  T distance;

  DEVICE SeenWall(Vector<T> position, const float* ends)
      : start(position - constant<T>(read_point(ends))),
        along(constant<T>(read_point(ends + 2) - read_point(ends))) {
    const Vector<T> offset = from_segment(start, along);
    distance = length_of(offset);
    normal = offset * (1.f / greater<T>(distance, kContact));
  }

  // How far to move the step's end along the normal: back to the line `clearance` before the
  // wall's nearest point. That line runs on past the wall's ends, where it would snag a walker at
  // every joint and door, so it counts in full only if the step comes close to the wall itself.
  OUTLINED T excess(Vector<T> step, T clearance) const {
    const T beyond = -normal.dot(step) - (distance - clearance);
    if (!(value_of(beyond) > 0.f)) return 0.f;
    const T gap = gap_to(step), half = clearance * .5f;
    const T depth = greater<T>(clearance - gap, 0.f) * half;
    return value_of(depth) < value_of(beyond * (gap - half)) ? depth / (gap - half) : beyond;
  }

  // The share of the step to give up.
  DEVICE T cut(Vector<T> step, float clearance) const {
    return excess(step, lesser<T>(distance, clearance / 2)) / greater<T>(-normal.dot(step), 1e-9f);
  }

 private:
  static constexpr float kContact = .01f;  // m; the normal shrinks to zero within it

  static DEVICE Vector<T> from_segment(Vector<T> point, Vector<T> along) {
    const T fraction = point.dot(along) / greater<T>(along.dot(along), 1e-12f);
    return point - along * clamped(fraction, 0.f, 1.f);
  }

  DEVICE T gap_to(Vector<T> step) const {
    if (value_of(along.cross(start) * along.cross(start + step)) < 0.f &&
        value_of(step.cross(start) * step.cross(start - along)) < 0.f)
      return 0.f;
    return lesser(lesser(distance, length_of(from_segment(start + step, along))),
                  lesser(length_of(from_segment(start * -1.f, step)),
                         length_of(from_segment(along - start, step))));
  }
};

struct Confine {
  float clearance, response;

  // No wall that is farther away acts on the step.
  DEVICE float reach(Point step) const { return length_of(step) + clearance; }

  // each_wall(reach, visit) calls visit(a wall's ends) for at least the walls within that reach.
  template <class T, class EachWall>
  DEVICE Vector<T> operator()(Vector<T> position, Vector<T> velocity, EachWall each_wall) const {
    const Vector<T> wanted = velocity * response;
    Vector<T> step = wanted, last_normal{0.f, 0.f};
    for (int slide = 0; slide < kSlides; ++slide) {
      const float* ends = first_in_the_way(value_of(position), value_of(step), each_wall);
      if (!ends) return velocity + (step - wanted) * (1.f / response);
      const SeenWall<T> wall(position, ends);
      // In an acute corner, back off along the last wall and not into it.
      const Vector<T> way =
          wall.normal - last_normal * lesser<T>(wall.normal.dot(last_normal), 0.f);
      step = step + way * (wall.excess(step, clearance) / greater<T>(way.dot(wall.normal), kWedge));
      last_normal = wall.normal;
    }
    if (const float* ends = strictest(value_of(position), value_of(step), each_wall))
      step = step * (1.f - SeenWall<T>(position, ends).cut(step, clearance));
    return velocity + (step - wanted) * (1.f / response);
  }

 private:
  static constexpr int kSlides = 3;
  static constexpr float kWedge = .1f;  // the squared sine of the sharpest corner solved exactly
  static constexpr float kSettled = 1e-5f;  // m; rounding must not use up a slide
  static constexpr float kTie = 1e-3f;  // At a joint, the excess decides and not the walls' order.

  template <class EachWall>
  DEVICE const float* first_in_the_way(Point position, Point step, EachWall each_wall) const {
    const float* chosen = nullptr;
    float best = INFINITY;
    each_wall(reach(step), [&](const float* ends) {
      const SeenWall<float> wall(position, ends);
      const float excess = wall.excess(step, clearance), rank = wall.distance - kTie * excess;
      if (excess > kSettled && rank < best) best = rank, chosen = ends;
    });
    return chosen;
  }

  template <class EachWall>
  DEVICE const float* strictest(Point position, Point step, EachWall each_wall) const {
    const float* chosen = nullptr;
    float most = 0.f;
    each_wall(reach(step), [&](const float* ends) {
      const float cut = SeenWall<float>(position, ends).cut(step, clearance);
      if (cut > most) most = cut, chosen = ends;
    });
    return chosen;
  }
};

}  // namespace pineugode::PINEUGODE_TARGET
