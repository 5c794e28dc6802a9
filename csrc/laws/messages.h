// Message passing between the agents of a scene that are within a radius of each other:
//
//   inbox_i = sum_j w_ij ramp(receiver_i + sender_j + edge x e_ij) / (1 + sum_j w_ij)
//   w_ij    = (1 - distance^2 / radius^2)^2
//   e_ij    = j's position and velocity relative to i's, in i's heading frame, and their distance
//
// Lanes span the channels. A pair costs O(width), and nothing is stored for it.
#pragma once
#include "math/activations.h"
#include "math/vector.h"
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

class Messages {
 public:
  // One evaluation's arrays, each with a row per agent.
  struct Pass {
    const float* motion;  // x, y, vx, vy
    int motion_stride;
    const float *receiver, *sender;
    float* inbox;
    int inbox_stride;
    float* shares;  // 1 / (1 + sum_j w_ij)
  };

  // Laid out like the arrays of a Pass. All but `inbox` are written.
  struct Grads {
    const float* inbox;
    float *receiver, *sender, *motion;
  };

  HOST_DEVICE Messages(Tile& tile, const Array& heading, const Array& edge, double radius)
      : tile_(tile), edge_(edge), width_(static_cast<int>(edge.size / kEdgeFeatures)),
        inverse_square_radius_(static_cast<float>(1 / (radius * radius))), angle_(tile, heading),
        heading_(tile.fast.take(2 * tile.stride)), position_(tile.fast.take(2 * tile.stride)),
        scene_(tile.fast.take<int>(2 * tile.count)),
        edge_grads_(tile.take_for_backward(kMaxWorkers * edge.size)) {}

  HOST_DEVICE int width() const { return width_; }
  HOST_DEVICE float inverse_square_radius() const { return inverse_square_radius_; }
  DEVICE const float* positions() const { return position_; }  // as two columns
  DEVICE Point heading(int agent) const { return read_point(heading_ + 2 * agent); }
  DEVICE float& angle_grad(int agent) const { return angle_.grad(0)[agent]; }

  DEVICE void prepare() const {
    angle_.read();
    team::each(tile_.count, [&](int agent) {
      const float angle = angle_.column(0)[agent];
      write_point(heading_ + 2 * agent, {cosf(angle), sinf(angle)});
      const int scene = tile_.scene_of(agent);
      scene_[2 * agent] = tile_.scene_begin(scene);
      scene_[2 * agent + 1] = tile_.scene_begin(scene + 1);
    });
  }

  DEVICE void evaluate(const Pass pass) const {
    const int width = width_;
    const float* edge = edge_.transposed;
    gather_positions(pass);
    team::each_task(tile_.count, [&](int i) {
      float* inbox = pass.inbox + i * pass.inbox_stride;
      float total_weight = 1.f;
      clear(inbox);
      each_neighbour(i, [&](int j) {
        const Pair pair = pair_of(pass, i, j);
        total_weight += pair.weight;
        for (int c = 0; c < width; c += kLanes)
          add_to(inbox + c, pair.weight * ramp(pair.signal(edge, width, c)));
      });
      const float share = 1.f / total_weight;
      for (int c = 0; c < width; c += kLanes) store(inbox + c, load(inbox + c) * share);
      if (is_first_lane()) pass.shares[i] = share;
    });
  }

  // Each agent visits its pairs as receiver and as sender, so nothing is scattered.
  DEVICE void pull_back(const Pass pass, const Grads grads) const {
    const int width = width_;
    gather_positions(pass);
    team::each_task(tile_.count, [&](int agent) {
      float *receiver_grad = grads.receiver + agent * width,
            *sender_grad = grads.sender + agent * width;
      float* edge_grad = edge_grads_ + team::worker() * edge_.size;
      clear(receiver_grad);
      clear(sender_grad);
      PairGrad total{no_points(), no_points(), Pack(0.f)};
      each_neighbour(agent, [&](int other) {
        const Pair in = pair_of(pass, agent, other), out = pair_of(pass, other, agent);
        const PairGrad received = pull_back_pair(pass, grads, agent, in, [&](int c, Pack grad) {
          add_to(receiver_grad + c, grad);
          UNROLLED
          for (int f = 0; f < kEdgeFeatures; ++f)
            add_to(edge_grad + f * width + c, grad * in.features[f]);
        });
        const PairGrad sent = pull_back_pair(
            pass, grads, other, out, [&](int c, Pack grad) { add_to(sender_grad + c, grad); });
        total = {total.offset + sent.offset - received.offset,
                 total.velocity + sent.velocity - received.velocity, total.angle + received.angle};
      });
      const Point position_grad{lane_sum(total.offset.x), lane_sum(total.offset.y)};
      const Point velocity_grad{lane_sum(total.velocity.x), lane_sum(total.velocity.y)};
      const float turn_grad = lane_sum(total.angle);
      if (is_first_lane()) {
        write_point(grads.motion + agent * pass.motion_stride, position_grad);
        write_point(grads.motion + agent * pass.motion_stride + 2, velocity_grad);
        angle_grad(agent) += turn_grad;
      }
    });
  }

  DEVICE void write_grads() const {
    angle_.write_grads();
    team::each_pack(static_cast<int>(edge_.size), [&](int c) {
      for (int worker = 0; worker < kMaxWorkers; ++worker)
        add_to(tile_.weight_grad(edge_) + c, load(edge_grads_ + worker * edge_.size + c));
    });
  }

  // Calls visit(j) for the neighbours that pass test(a pack's first agent, its offsets from i).
  // An agent at NaN is everyone's neighbour, so that divergence shows.
  template <class Test, class Visit>
  DEVICE void each_neighbour(int i, Test test, Visit visit) const {
    const Points own = spread(read_point(position_ + i, tile_.stride));
    const int end = scene_[2 * i + 1];
    for (int first = scene_[2 * i]; first < end; first += kLanes) {
      const Points offset = load_points(position_ + first, tile_.stride) - own;
      const Pack other = lane_numbers() + static_cast<float>(first);
      const Mask near = !(offset.dot(offset) * inverse_square_radius_ >= Pack(1.f)) &
                        (other < Pack(static_cast<float>(end))) &
                        (other != Pack(static_cast<float>(i))) & test(first, offset);
      for (unsigned bits = lane_bits(near); bits; bits &= bits - 1) visit(first + lowest_bit(bits));
    }
  }

 private:
  static constexpr int kEdgeFeatures = 5, kDistance = 4;
  static constexpr float kSoftening = 1e-4f;  // m^2; keeps the distance smooth at contact

  struct Pair {
    const float *receiver, *sender;
    float features[kEdgeFeatures], fade, weight;

    DEVICE Pack signal(const float* edge, int width, int c) const {
      Pack sum = load(receiver + c) + load(sender + c);
      UNROLLED
      for (int f = 0; f < kEdgeFeatures; ++f) sum += features[f] * load(edge + f * width + c);
      return sum;
    }
  };

  // For the sender's motion relative to the receiver's, and the receiver's heading. Each is still
  // to be summed over the lanes, which happens once per agent and not once per pair.
  struct PairGrad {
    Points offset, velocity;
    Pack angle;
  };

  DEVICE void clear(float* row) const {
    for (int c = 0; c < width_; c += kLanes) store(row + c, Pack(0.f));
  }

  DEVICE void gather_positions(const Pass& pass) const {
    team::each(tile_.count, [&](int agent) {
      position_[agent] = pass.motion[agent * pass.motion_stride];
      position_[tile_.stride + agent] = pass.motion[agent * pass.motion_stride + 1];
    });
  }

  template <class Visit>
  DEVICE void each_neighbour(int i, Visit visit) const {
    each_neighbour(i, [](int, Points) { return Mask(true); }, visit);
  }

  DEVICE Pair pair_of(const Pass& pass, int receiver, int sender) const {
    const float *own = pass.motion + receiver * pass.motion_stride,
                *other = pass.motion + sender * pass.motion_stride;
    const Point offset = read_point(other) - read_point(own);
    const Point seen = offset.into_frame(heading(receiver));
    const Point moving =
        (read_point(other + 2) - read_point(own + 2)).into_frame(heading(receiver));
    const float squared = offset.dot(offset), fade = 1.f - squared * inverse_square_radius_;
    return {pass.receiver + receiver * width_,
            pass.sender + sender * width_,
            {seen.x, seen.y, moving.x, moving.y, sqrtf(squared + kSoftening)},
            fade,
            fade * fade};
  }

  // Calls emit(channel, gradient of the pair's signal).
  template <class Emit>
  DEVICE PairGrad pull_back_pair(const Pass& pass, const Grads& grads, int receiver,
                                 const Pair& pair, Emit emit) const {
    const int width = width_;
    const float* edge = edge_.transposed;
    const float* inbox = pass.inbox + receiver * pass.inbox_stride;
    const float* inbox_grad = grads.inbox + receiver * pass.inbox_stride;
    const float share = pass.shares[receiver];
    Pack weight_grad(0.f), feature_grads[kEdgeFeatures];
    for (Pack& grad : feature_grads) grad = Pack(0.f);
    for (int c = 0; c < width; c += kLanes) {
      const Pack signal = pair.signal(edge, width, c), grad = load(inbox_grad + c);
      const Pack signal_grad = grad * (share * pair.weight) * ramp_slope(signal);
      weight_grad += grad * (ramp(signal) - load(inbox + c));
      UNROLLED
      for (int f = 0; f < kEdgeFeatures; ++f)
        feature_grads[f] += signal_grad * load(edge + f * width + c);
      emit(c, signal_grad);
    }
    const Points seen = spread(read_point(pair.features));
    const Points moving = spread(read_point(pair.features + 2));
    const Points seen_grad{feature_grads[0], feature_grads[1]};
    const Points moving_grad{feature_grads[2], feature_grads[3]};
    const Pack radial = feature_grads[kDistance] * (1.f / pair.features[kDistance]) -
                        weight_grad * (4.f * share * pair.fade * inverse_square_radius_);
    const Points frame = spread(heading(receiver));
    return {(seen_grad + seen * radial).out_of_frame(frame), moving_grad.out_of_frame(frame),
            seen_grad.cross(seen) + moving_grad.cross(moving)};
  }

  const Tile& tile_;
  const Array& edge_;
  int width_;
  float inverse_square_radius_;
  Columns<1> angle_;
  float *heading_, *position_;
  int* scene_;         // Each agent's scene, as its first agent and its end.
  float* edge_grads_;  // One copy per worker.
};

}  // namespace pineugode::PINEUGODE_TARGET
