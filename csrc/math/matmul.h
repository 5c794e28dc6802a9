// Small matrix products by one squad, with lanes across the result's columns.
#pragma once
#include "device/device.h"

namespace pineugode::PINEUGODE_TARGET {

struct Matrix {
  const float* data;
  int rows, columns, row_stride, column_stride = 1;

  DEVICE Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

// The rows of a layer, or of some of its columns.
struct Rows {
  float* data;
  int stride;

  DEVICE float* operator[](int64_t row) const { return data + row * stride; }
  DEVICE Rows from_row(int row) const { return {(*this)[row], stride}; }
  DEVICE Rows from_column(int column) const { return {data + column, stride}; }
  DEVICE Matrix matrix(int rows, int columns) const { return {data, rows, columns, stride}; }
};

DEVICE void copy_row(float* to, const float* from, int floats) {
  for (int c = 0; c < floats; c += kLanes) store(to + c, load(from + c));
}

// Calls emit(row, column, pack) for each pack of start(row, column) + left x right. `right` is
// dense, with `columns` (a multiple of 32) in each row. Each row's arithmetic is the same wherever
// the row lies.
template <int kRows = kBlockRows, class Start, class Emit>
DEVICE void multiply_onto(Start start, Matrix left, const float* right, int columns, Emit emit) {
  constexpr int kColumns = kBlockPacks * kLanes;
  squad::each_block(divide_up(left.rows, kRows), columns / kColumns, [&](int down, int across) {
    const int top = down * kRows, first = across * kColumns;
    const float* rows[kRows];
    Pack sums[kRows][kBlockPacks];
    UNROLLED
    for (int r = 0; r < kRows; ++r) {
      const int row = smaller(top + r, left.rows - 1);
      rows[r] = left.data + int64_t{row} * left.row_stride;
      UNROLLED
      for (int p = 0; p < kBlockPacks; ++p) sums[r][p] = start(row, first + p * kLanes);
    }
    for (int64_t k = 0; k < left.columns; ++k) {
      Pack factors[kBlockPacks];
      UNROLLED
      for (int p = 0; p < kBlockPacks; ++p)
        factors[p] = load(right + k * columns + first + p * kLanes);
      UNROLLED
      for (int r = 0; r < kRows; ++r) {
        UNROLLED
        for (int p = 0; p < kBlockPacks; ++p)
          sums[r][p] += Pack(rows[r][k * left.column_stride]) * factors[p];
      }
    }
    UNROLLED
    for (int r = 0; r < kRows; ++r) {
      if (top + r >= left.rows) break;
      UNROLLED
      for (int p = 0; p < kBlockPacks; ++p) emit(top + r, first + p * kLanes, sums[r][p]);
    }
  });
}

template <class Emit>
DEVICE void multiply(Matrix left, const float* right, int columns, Emit emit) {
  multiply_onto([](int, int) { return Pack(0.f); }, left, right, columns, emit);
}

// The gradient of a layer's [in, out] weight: total += input^T x output_grad.
template <int kRows = kBlockRows>
DEVICE void add_weight_grad(float* total, Matrix input, const float* output_grad, int width) {
  multiply_onto<kRows>([=](int row, int c) { return load(total + row * width + c); },
                       input.transposed(), output_grad, width,
                       [=](int row, int c, Pack sum) { store(total + row * width + c, sum); });
}

DEVICE void add_bias_grad(float* total, const float* output_grad, int rows, int width) {
  squad::each_pack(width, [&](int c) {
    Pack sum(0.f);
    for (int64_t row = 0; row < rows; ++row) sum += load(output_grad + row * width + c);
    add_to(total + c, sum);
  });
}

DEVICE float dot(const float* a, const float* b, int length) {
  Pack sum(0.f);
  for (int c = 0; c < length; c += kLanes) sum += load(a + c) * load(b + c);
  return lane_sum(sum);
}

}  // namespace pineugode::PINEUGODE_TARGET
