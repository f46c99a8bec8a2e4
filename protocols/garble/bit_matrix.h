// Linear algebra over GF(2), on rows of 128 bits.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/block.h"

namespace upsi {

using BitMatrix = std::array<Block, kBlockBits>;

BitMatrix IdentityMatrix();

// Bit i is the parity of matrix[i] & vector. Constant-time.
Block operator*(const BitMatrix& matrix, Block vector);

BitMatrix operator*(const BitMatrix& a, const BitMatrix& b);

// Brings public rows into reduced echelon form, and returns the pivot column of each row that has
// one. Their number is the rank.
std::vector<size_t> RowReduce(std::span<Block> rows);

bool IsInvertible(BitMatrix rows);

}  // namespace upsi
