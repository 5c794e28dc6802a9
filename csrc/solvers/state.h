// Moves a tile's state between torch's rows and a field's own layout.
#pragma once
#include "tile.h"

namespace pineugode::PINEUGODE_TARGET {

// Calls visit(index in an [agents, components] tensor, offset in the field's layout), for the
// components from `first` on.
template <class Field, class Visit>
DEVICE void each_entry(const Tile& tile, const Field& field, Visit visit, int first = 0) {
  const int columns = field.components() - first;
  const int64_t start = int64_t{tile.first} * columns;
  team::each(tile.count, [&](int k) {
    // A field that keeps columns is walked in its own order: a stray row is one cache miss.
    const int agent = Field::kLanesAreAgents ? k : tile.agent_of(k);
    const int row = Field::kLanesAreAgents ? tile.row_of(k) : k;
    for (int c = 0; c < columns; ++c)
      visit(start + row * columns + c, field.offset(agent, first + c));
  });
}

template <class Field>
DEVICE void read_state(const Tile& tile, const Field& field, float* state, const float* rows,
                       int first = 0) {
  each_entry(tile, field, [=](int64_t row, int offset) { state[offset] = rows[row]; }, first);
}

template <class Field>
DEVICE void write_state(const Tile& tile, const Field& field, float* rows, const float* state,
                        int first = 0) {
  each_entry(tile, field, [=](int64_t row, int offset) { rows[row] = state[offset]; }, first);
}

}  // namespace pineugode::PINEUGODE_TARGET
