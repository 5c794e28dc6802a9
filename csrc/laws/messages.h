// Message passing between the agents of a scene that are within a radius of each other:
//
//   inbox_i = sum_j w_ij ramp(receiver_i + sender_j + edge x e_ij) / (1 + sum_j w_ij)
//   w_ij    = (1 - distance^2 / radius^2)^2
//   e_ij    = j's position and velocity relative to i's, in i's heading frame, and their distance
//
// First lanes span the candidates, and note their geometry in a window. Then they span the
// channels, whose sums stay in registers over the window's pairs. A pair costs O(width), and
// nothing is kept for it. All rows are in the order of the cell list's slots.
#pragma once
#include "math/activations.h"
#include "math/matmul.h"
#include "search/surroundings.h"

namespace pineugode::PINEUGODE_TARGET {

class Messages {
 public:
  HOST_DEVICE Messages(Tile& tile, const Array& heading, const Array& edge, double radius)
      : tile_(tile), edge_(edge), width_(static_cast<int>(edge.size / kEdgeFeatures)),
        surroundings_(tile, radius), angle_(tile, heading),
        agent_headings_(tile.fast.take(size_t{2} * tile.stride)),
        headings_(kWide ? tile.fast.take(size_t{2} * tile.stride) : agent_headings_),
        windows_(tile, kMaxWorkers * window_floats()),
        baselines_(tile.take_for_backward(tile.stride)),
        edge_grads_(tile.take_for_backward(tile.copies() * kMaxWorkers * edge.size)) {}

  HOST_DEVICE int width() const { return width_; }
  HOST_DEVICE const Surroundings& surroundings() const { return surroundings_; }
  DEVICE Point heading(int slot) const { return read_point(headings_ + slot, tile_.stride); }
  DEVICE float& angle_grad(int slot) const { return angle_.grad(0)[surroundings_.agent_at(slot)]; }

  DEVICE void prepare() const {
    surroundings_.prepare();
    angle_.read();
    team::each(tile_.count, [&](int agent) {
      const float angle = angle_.column(0)[agent];
      write_point(agent_headings_ + agent, {cosf(angle), sinf(angle)}, tile_.stride);
    });
  }

  template <class MotionOf>
  DEVICE void locate(MotionOf motion_of) const {
    surroundings_.locate(motion_of, [&](int slot) {
      if constexpr (kWide)
        write_point(headings_ + slot,
                    read_point(agent_headings_ + surroundings_.agent_at(slot), tile_.stride),
                    tile_.stride);
    });
  }

  // `sender` has the tile's rows, and the others the part's. A share is 1 / (1 + sum_j w_ij).
  DEVICE void evaluate(Part part, Rows receiver, Rows sender, Rows inboxes, float* shares) const {
    squad::each_task(part.count, [&](int row) {
      const int i = part.first + row;
      float* inbox = inboxes[row];
      Pack weights(0.f);
      clear(inbox);
      each_window(
          i, [&](const Pairs& pairs, float*) { weights += only_if(pairs.near, pairs.weight()); },
          [&](const Window& window) {
            for (int c = 0; c < width_; c += kBlockPacks * kLanes)
              receive(window, c, receiver[row], sender, inbox);
          });
      const float share = 1.f / (1.f + lane_sum(weights));
      for (int c = 0; c < width_; c += kLanes) store(inbox + c, load(inbox + c) * share);
      if (is_first_lane()) shares[row] = share;
    });
  }

  // Turns the gradients for a part's inboxes into those for their sums, which `pull_back` needs of
  // every part. All rows are the tile's, here and there.
  DEVICE void pull_back_shares(Part part, Rows inboxes, const float* shares, Rows grads) const {
    squad::each_task(part.count, [&](int row) {
      const int i = part.first + row;
      for (int c = 0; c < width_; c += kLanes) store(grads[i] + c, load(grads[i] + c) * shares[i]);
      const float baseline = dot(grads[i], inboxes[i], width_);
      if (is_first_lane()) baselines_[i] = baseline;
    });
  }

  // What `pull_back` reads.
  struct Terms {
    Rows receiver, sender, sum_grads;
  };

  // Each agent visits its pairs as receiver and as sender, so nothing is scattered. It writes the
  // part's rows of both gradients, and calls emit(row, gradient for the motion).
  template <class Emit>
  DEVICE void pull_back(Part part, Terms terms, Rows receiver_grads, Rows sender_grads,
                        Emit emit) const {
    squad::each_task(part.count, [&](int row) {
      const int i = part.first + row;
      Totals totals{receiver_grads[row], sender_grads[row],
                    edge_grads_ + (part.copy * kMaxWorkers + squad::worker()) * edge_.size};
      clear(totals.receiver);
      clear(totals.sender);
      each_window(
          i, [&](const Pairs& pairs, float* notes) { note_reverse(i, pairs, notes, totals); },
          [&](const Window& window) {
            for (int c = 0; c < width_; c += kLanes)
              pull_back_channels(window, i, c, terms, totals);
          });
      const Motion grad{lane_sum(totals.position), lane_sum(totals.velocity)};
      const float turn_grad = lane_sum(totals.angle);
      if (is_first_lane()) {
        angle_grad(i) += turn_grad;
        emit(row, grad);
      }
    });
  }

  DEVICE void write_grads() const {
    angle_.write_grads();
    const int packs = static_cast<int>(edge_.size / kLanes);
    team::each_task(tile_.copies() * packs, [&](int task) {
      const int copy = task / packs, c = task % packs * kLanes;
      for (int worker = 0; worker < kMaxWorkers; ++worker)
        add_to(tile_.weight_grad(edge_, copy) + c,
               load(edge_grads_ + (copy * kMaxWorkers + worker) * edge_.size + c));
    });
  }

 private:
  static constexpr int kEdgeFeatures = 5, kWindow = kWindowPacks * kLanes;
  static constexpr float kSoftening = 1e-4f;  // m^2; keeps the distance smooth at contact

  // A window's columns. Those from kReverse on serve the backward pass.
  enum {
    kSeen = 0,  // position and velocity, in the agent's frame
    kDistance = 4,
    kWeight,
    kReverse,  // the agent's position and velocity, in the other's frame
    kHeading = kReverse + 4,
    kOffset = kHeading + 2,
    kInverseDistance = kOffset + 2,
    kWeightSlope,  // by the offset, over the offset
    kNotes
  };

  // A pack of candidates, relative to one agent.
  struct Pairs {
    int first;
    Mask near;
    Points offset, velocity;
    Pack fade, inverse_distance;

    DEVICE Pack weight() const { return fade * fade; }
  };

  struct Window {
    float* notes;
    uint64_t near = 0;
    int packs = 0, firsts[kWindowPacks];

    // Calls visit(the other's slot, the pair's first note).
    template <class Visit>
    DEVICE void each_pair(Visit visit) const {
      each_bit(near, [&](unsigned k) {
        visit(firsts[kWindowPacks > 1 ? k / kLanes : 0] + k % kLanes, notes + k);
      });
    }
  };

  // One agent's gradients. The packs are summed over their lanes once, and not for each pair.
  struct Totals {
    float *receiver, *sender, *edge;
    Points position = no_points(), velocity = no_points();
    Pack angle = Pack(0.f);
  };

  // One pack of channels of the edge layer.
  struct Edge {
    Pack weights[kEdgeFeatures];

    DEVICE Pack plus_motion(Pack sum, const float* notes) const {
      UNROLLED
      for (int f = 0; f < kDistance; ++f) sum += notes[f * kWindow] * weights[f];
      return sum;
    }
  };

  HOST_DEVICE int window_floats() const {
    return (tile_.job.backward ? kNotes : kReverse) * kWindow;
  }

  DEVICE void clear(float* row) const {
    for (int c = 0; c < width_; c += kLanes) store(row + c, Pack(0.f));
  }

  DEVICE Edge edge_at(int c) const {
    Edge edge;
    UNROLLED
    for (int f = 0; f < kEdgeFeatures; ++f)
      edge.weights[f] = load(edge_.transposed + f * width_ + c);
    return edge;
  }

  // Calls note(pairs, their first notes) for each pack that has neighbours, and use(window).
  template <class Note, class Use>
  DEVICE void each_window(int i, Note note, Use use) const {
    Window window;
    window.notes = windows_.own() + squad::worker() * window_floats();
    const auto flush = [&] {
      sync_lanes();
      use(window);
      sync_lanes();
      window.near = window.packs = 0;
    };
    const Points frame = spread(heading(i)), velocity = spread(surroundings_.motion(i).velocity);
    surroundings_.each_pack_around(i, [&](int first, Points offset, Mask near) {
      const uint64_t bits = lane_bits(near);
      if (!bits) return;
      if (window.packs == kWindowPacks) flush();
      const Pack squared = offset.dot(offset);
      const Pairs pairs{first,
                        near,
                        offset,
                        surroundings_.velocities(first) - velocity,
                        1.f - squared * surroundings_.inverse_square_radius(),
                        inverse_root_of(squared + kSoftening)};
      float* notes = window.notes + window.packs * kLanes;
      store_points(notes + kSeen * kWindow, kWindow, offset.into_frame(frame));
      store_points(notes + (kSeen + 2) * kWindow, kWindow, pairs.velocity.into_frame(frame));
      store(notes + kDistance * kWindow, (squared + kSoftening) * pairs.inverse_distance);
      store(notes + kWeight * kWindow, pairs.weight());
      note(pairs, notes);
      window.near |= bits << window.packs * kLanes;
      window.firsts[kWindowPacks > 1 ? window.packs : 0] = first;
      ++window.packs;
    });
    if (window.packs) flush();
  }

  DEVICE void receive(const Window& window, int c, const float* receiver, Rows sender,
                      float* inbox) const {
    Edge edges[kBlockPacks];
    Pack own[kBlockPacks], sums[kBlockPacks];
    UNROLLED
    for (int p = 0; p < kBlockPacks; ++p) {
      edges[p] = edge_at(c + p * kLanes);
      own[p] = load(receiver + c + p * kLanes) + .5f;
      sums[p] = load(inbox + c + p * kLanes);
    }
    window.each_pair([&](int j, const float* notes) {
      UNROLLED
      for (int p = 0; p < kBlockPacks; ++p) {
        const Pack apart = own[p] + notes[kDistance * kWindow] * edges[p].weights[kDistance];
        const Ramp ramp(edges[p].plus_motion(apart, notes) + load(sender[j] + c + p * kLanes));
        sums[p] += notes[kWeight * kWindow] * ramp.value();
      }
    });
    UNROLLED
    for (int p = 0; p < kBlockPacks; ++p) store(inbox + c + p * kLanes, sums[p]);
  }

  DEVICE void note_reverse(int i, const Pairs& pairs, float* notes, Totals& totals) const {
    const Points frame = load_points(headings_ + pairs.first, tile_.stride);
    const Points backwards = no_points() - frame;
    const Pack weight_slope = pairs.fade * (-4.f * surroundings_.inverse_square_radius());
    store_points(notes + kReverse * kWindow, kWindow, pairs.offset.into_frame(backwards));
    store_points(notes + (kReverse + 2) * kWindow, kWindow, pairs.velocity.into_frame(backwards));
    store_points(notes + kHeading * kWindow, kWindow, frame);
    store_points(notes + kOffset * kWindow, kWindow, pairs.offset);
    store(notes + kInverseDistance * kWindow, pairs.inverse_distance);
    store(notes + kWeightSlope * kWindow, weight_slope);
    // A pair's weight also dilutes the other messages of both inboxes.
    const Pack dilution = weight_slope * (baselines_[i] + load(baselines_ + pairs.first));
    totals.position = plus_if(pairs.near, totals.position, pairs.offset * dilution);
  }

  // The signal is linear in e_ij, so the edge layer's adjoint can wait until the pairs are summed.
  DEVICE void pull_back_channels(const Window& window, int i, int c, const Terms& terms,
                                 Totals& totals) const {
    const Edge edge = edge_at(c);
    const Pack receiver = load(terms.receiver[i] + c) + .5f,
               sender = load(terms.sender[i] + c) + .5f;
    const Pack own_grad = load(terms.sum_grads[i] + c);
    Pack received(0.f), sent(0.f), edge_grads[kEdgeFeatures];
    for (Pack& grad : edge_grads) grad = Pack(0.f);
    Points turned = no_points(), radial = no_points();
    window.each_pair([&](int j, const float* notes) {
      const auto note = [=](int column) { return notes[column * kWindow]; };
      const Pack apart = edge.weights[kDistance];
      const Ramp in(edge.plus_motion(receiver + note(kDistance) * apart, notes) +
                    load(terms.sender[j] + c));
      const Ramp out(
          edge.plus_motion(sender + note(kDistance) * apart, notes + kReverse * kWindow) +
          load(terms.receiver[j] + c));
      const Pack in_slope = own_grad * in.slope,
                 out_slope = load(terms.sum_grads[j] + c) * out.slope;
      const Pack in_grad = in_slope * note(kWeight), out_grad = out_slope * note(kWeight);
      received += in_grad, sent += out_grad;
      UNROLLED
      for (int f = 0; f < kEdgeFeatures; ++f) edge_grads[f] += in_grad * note(f);
      turned = turned + spread(read_point(notes + kHeading * kWindow, kWindow)) * out_grad;
      const Pack along = (in_grad + out_grad) * (apart * note(kInverseDistance)) +
                         (in_slope * in.rise + out_slope * out.rise) * note(kWeightSlope);
      radial = radial + spread(read_point(notes + kOffset * kWindow, kWindow)) * along;
    });
    add_to(totals.receiver + c, received);
    add_to(totals.sender + c, sent);
    UNROLLED
    for (int f = 0; f < kEdgeFeatures; ++f) add_to(totals.edge + f * width_ + c, edge_grads[f]);
    const Points by_position{edge.weights[0], edge.weights[1]};
    const Points by_velocity{edge.weights[2], edge.weights[3]};
    turned = turned - spread(heading(i)) * received;
    totals.position = totals.position + by_position.out_of_frame(turned) - radial;
    totals.velocity = totals.velocity + by_velocity.out_of_frame(turned);
    totals.angle += by_position.cross({edge_grads[0], edge_grads[1]}) +
                    by_velocity.cross({edge_grads[2], edge_grads[3]});
  }

  const Tile& tile_;
  const Array& edge_;
  int width_;
  Surroundings surroundings_;
  Columns<1> angle_;
  float *agent_headings_, *headings_;  // as two columns
  Scratch windows_;                    // one for each worker
  float* baselines_;                   // each inbox times the gradient for its sum
  float* edge_grads_;                  // one for each copy and worker
};

}  // namespace pineugode::PINEUGODE_TARGET
