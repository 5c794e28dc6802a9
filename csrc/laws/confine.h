// How walls limit the step that an agent would take in the time `response`.
//
// While the step would come within `clearance` of a wall, it slides along the nearest one, a few
// times over. Then it is cut short, if need be, to keep half the clearance from every wall. That is
// the guarantee; its smaller margin keeps rounding from stopping an agent that walks along a wall.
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

  // How far the step ends beyond the line that lies `clearance` before the wall's nearest point.
  DEVICE T overshoot(Vector<T> step, T clearance) const {
    if (value_of(distance) < kOnWall) return 0.f;
    return -normal.dot(step) - (distance - clearance);
  }

  // That line runs on past the wall's ends, where it would snag a walker at every joint and door.
  // So the overshoot counts in full only if the step comes close to the wall itself.
  OUTLINED T excess(Vector<T> step, T clearance) const {
    const T beyond = overshoot(step, clearance);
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
  static constexpr float kOnWall = 1e-5f;  // m; an agent this near has no side to keep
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
    T last_push = 0.f;
    for (int slide = 0; slide < kSlides; ++slide) {
      const InTheWay found = in_the_way(value_of(position), value_of(step), each_wall);
      if (!found.worst) return velocity + (step - wanted) * (1.f / response);
      const SeenWall<T> wall(position, found.nearest);
      const T amount = lesser(wall.overshoot(step, clearance),
                              SeenWall<T>(position, found.worst).excess(step, clearance));
      // In a corner, revise the last wall's push so that the step ends against both.
      const T cosine = wall.normal.dot(last_normal);
      const T undone =
          lesser(amount * cosine / greater<T>(1.f - cosine * cosine, kWedge), last_push);
      last_push = (amount + undone * cosine) / greater<T>(wall.normal.dot(wall.normal), kWedge);
      step = step + wall.normal * last_push - last_normal * undone;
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
  static constexpr float kTie = 1e-3f;  // Among equally near walls, their order must not decide.

  // Along a chain of segments, the nearest gives the direction, though the step hits a later one.
  struct InTheWay {
    const float *nearest = nullptr, *worst = nullptr;
  };

  template <class EachWall>
  DEVICE InTheWay in_the_way(Point position, Point step, EachWall each_wall) const {
    InTheWay found;
    float least = INFINITY, most = kSettled;
    each_wall(reach(step), [&](const float* ends) {
      const SeenWall<float> wall(position, ends);
      const float overshoot = wall.overshoot(step, clearance);
      if (!(overshoot > kSettled)) return;
      const float rank = wall.distance - kTie * overshoot, excess = wall.excess(step, clearance);
      if (rank < least) least = rank, found.nearest = ends;
      if (excess > most) most = excess, found.worst = ends;
    });
    return found;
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
