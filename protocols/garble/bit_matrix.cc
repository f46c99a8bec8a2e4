#include "garble/bit_matrix.h"

#include <algorithm>
#include <bit>

namespace upsi {

BitMatrix IdentityMatrix() {
  BitMatrix identity;
  for (size_t i = 0; i < kBlockBits; ++i) identity[i].AddBit(i, 1);
  return identity;
}

Block operator*(const BitMatrix& matrix, Block vector) {
  Block product;
  for (size_t i = 0; i < kBlockBits; ++i) product.AddBit(i, (matrix[i] & vector).Parity());
  return product;
}

BitMatrix operator*(const BitMatrix& a, const BitMatrix& b) {
  BitMatrix product;
  for (size_t i = 0; i < kBlockBits; ++i) {
    for (size_t j = 0; j < kBlockBits; ++j) product[i] ^= b[j].Times(a[i].Bit(j));
  }
  return product;
}

// Each row in turn clears its lowest bit in the rows below it.
bool IsInvertible(BitMatrix rows) {
  for (size_t i = 0; i < kBlockBits; ++i) {
    const Block pivot = rows[i];
    if (pivot == Block{}) return false;
    const auto half = pivot.low != 0 ? &Block::low : &Block::high;
    const int column = std::countr_zero(pivot.*half);
    for (Block& row : std::span(rows).subspan(i + 1)) row ^= pivot.Times(row.*half >> column & 1);
  }
  return true;
}

std::vector<size_t> RowReduce(std::span<Block> rows) {
  std::vector<size_t> pivots;
  for (size_t column = 0; column < kBlockBits; ++column) {
    const std::span<Block> rest = rows.subspan(pivots.size());
    const auto found = std::ranges::find_if(rest, [&](Block row) { return row.Bit(column) != 0; });
    if (found == rest.end()) continue;
    const Block pivot_row = *found;
    *found = rest.front();
    for (Block& row : rows) row ^= pivot_row.Times(row.Bit(column));
    rest.front() = pivot_row;
    pivots.push_back(column);
  }
  return pivots;
}

}  // namespace upsi
