// One team's share of a job: its scenes and its working memory.
#pragma once
#include "device/device.h"
#include "job.h"

namespace pineugode::PINEUGODE_TARGET {

// Hands out arrays from one buffer. Without a buffer it only measures.
// A spare pack surrounds each array, so a masked load may overhang either end.
struct Arena {
  float* base = nullptr;
  size_t used = kLanes;

  template <class T = float>
  HOST_DEVICE T* take(size_t count) {
    static_assert(sizeof(T) == sizeof(float));
    float* array = base ? base + used : nullptr;
    used += (count + 2 * kLanes - 1) / kLanes * kLanes;
    return reinterpret_cast<T*>(array);
  }
};

// Rows of a tile that one squad works through, from one layer to the next, while they are in cache.
struct Part {
  int first, count;
  int copy;  // of the weights' gradients
};

// Kernels take their arrays in their constructors, which do nothing else: the host runs the same
// constructors to learn how much memory to provide.
struct Tile {
  const Job& job;
  int index, first_scene, scenes;
  int first, count;  // agents
  int stride;        // `count` in whole packs
  Arena fast;        // Starts zeroed. Shared memory on a GPU, where it fits.
  Arena bulk;        // Starts undefined.
  // A wide tile numbers its agents by where they start, so that neighbours stay close in memory.
  // These lead from an agent to its row in torch's arrays, and back. The cell list fills them.
  int* agents_rows = kWide ? fast.take<int>(count) : nullptr;
  int* rows_agents = kWide ? fast.take<int>(count) : nullptr;

  HOST_DEVICE Tile(const Job& job, int count)
      : job(job), index(0), first_scene(0), scenes(0), first(0), count(count),
        stride(whole_packs(count)) {}

  DEVICE Tile(const Job& job, int turn, float* fast_memory, float* bulk_memory)
      : job(job), index(job.batch.tiles[3 * turn + 2]), first_scene(job.batch.tiles[3 * turn]),
        scenes(job.batch.tiles[3 * turn + 1] - first_scene),
        first(job.batch.scene_begin[first_scene]),
        count(job.batch.scene_begin[first_scene + scenes] - first), stride(whole_packs(count)),
        fast{fast_memory}, bulk{bulk_memory} {}

  DEVICE int row_of(int agent) const { return kWide ? agents_rows[agent] : agent; }
  DEVICE int agent_of(int row) const { return kWide ? rows_agents[row] : row; }

  // Where the tile's scene starts among the tile's agents.
  DEVICE int scene_begin(int scene) const {
    return job.batch.scene_begin[first_scene + scene] - first;
  }

  // The tile's scene that holds one of its agents.
  DEVICE int scene_of(int agent) const {
    int low = 0, high = scenes;
    while (high - low > 1) {
      const int middle = (low + high) / 2;
      (scene_begin(middle) <= agent ? low : high) = middle;
    }
    return low;
  }

  // The tile's first row in an array with `columns` floats per agent.
  template <class T>
  DEVICE T* rows(T* array, int columns) const {
    return array + int64_t{first} * columns;
  }

  // Which lanes of the pack that starts at agent i hold an agent.
  DEVICE Mask counted(int i) const { return lanes_below(count - i); }

  HOST_DEVICE int copies() const { return kWide ? job.batch.copies : 1; }
  HOST_DEVICE int largest_part() const { return kWide ? 64 : count; }

  DEVICE float* weight_grad(const Array& weight, int copy = 0) const {
    return weight.grad + (index + copy) * weight.grad_stride;
  }

  // A part's copy depends on its rows alone, so no sum's order depends on the number of squads.
  template <class Body>
  DEVICE void each_part(Body body) const {
    if constexpr (kWide) {
      const int rows = divide_up(count, copies() * kBlockRows) * kBlockRows;
      squads::share_out(divide_up(count, rows), [&](int first_copy, int end_copy) {
        for (int copy = first_copy; copy < end_copy; ++copy)
          for (int row = copy * rows, end = smaller(row + rows, count); row < end;
               row += largest_part())
            body(Part{row, smaller(largest_part(), end - row), copy});
      });
    } else {
      body(Part{0, count, 0});
    }
  }

  HOST_DEVICE float* take_for_backward(size_t floats) {
    return job.backward ? fast.take(floats) : nullptr;
  }
};

// An array of which each squad has its own.
class Scratch {
 public:
  HOST_DEVICE Scratch(Tile& tile, int floats)
      : floats_(whole_packs(floats)), all_(tile.fast.take(size_t{1} * tile.job.squads * floats_)) {}

  DEVICE float* own() const { return kWide ? all_ + int64_t{squads::number()} * floats_ : all_; }

 private:
  int floats_;
  float* all_;
};

// A per-agent input, held one column after another so that a pack spans agents.
// An input with a single row is shared by all agents.
template <int kColumns>
class Columns {
 public:
  HOST_DEVICE Columns(Tile& tile, const Array& input)
      : tile_(tile), input_(input), values_(tile.fast.take(size_t{kColumns} * tile.stride)),
        grads_(tile.take_for_backward(size_t{kColumns} * tile.stride)) {}

  DEVICE bool is_shared() const { return input_.size == kColumns; }

  // Lanes past the last agent repeat it, which keeps their arithmetic finite.
  DEVICE void read() const {
    const int row_length = is_shared() ? 0 : kColumns;
    const float* rows = tile_.rows(input_.value, row_length);
    team::each(tile_.stride, [&](int agent) {
      const float* row = rows + tile_.row_of(smaller(agent, tile_.count - 1)) * row_length;
      for (int c = 0; c < kColumns; ++c) column(c)[agent] = row[c];
    });
  }

  DEVICE void write_grads() const {
    float* rows = tile_.rows(input_.grad, kColumns);
    team::each(tile_.count, [&](int row) {
      for (int c = 0; c < kColumns; ++c) rows[row * kColumns + c] = grad(c)[tile_.agent_of(row)];
    });
  }

  DEVICE float* column(int c) const { return values_ + c * tile_.stride; }
  DEVICE float* grad(int c) const { return grads_ + c * tile_.stride; }
  DEVICE Pack operator()(int c, int agent) const { return load(column(c) + agent); }

  // Calls use(read), where read(column, agent) gives a pack. Shared ones stay in registers.
  template <class Use>
  DEVICE void with_reader(Use use) const {
    if (!is_shared()) return use([&](int c, int agent) INLINED { return (*this)(c, agent); });
    Pack shared[kColumns];
    for (int c = 0; c < kColumns; ++c) shared[c] = (*this)(c, 0);
    use([=](int c, int) INLINED { return shared[c]; });
  }

 private:
  const Tile& tile_;
  const Array& input_;
  float *values_, *grads_;
};

}  // namespace pineugode::PINEUGODE_TARGET
