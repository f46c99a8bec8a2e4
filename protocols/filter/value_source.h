#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "core/block.h"

namespace upsi {

// A set's PRF values, made on demand so that they are used while they are in the cache.
struct ValueSource {
  uint64_t positions;

  // Makes the values of the positions from `first` on, as many as `space` has room for, and returns
  // them. A position may have none. Thread-safe.
  std::function<std::span<const Block>(uint64_t first, std::span<Block> space)> make;
};

// How many of a batch's positions to ask for at once. Every thread gets as many pieces: several
// where they can be large enough for a bit-sliced cipher, and none of more than 128 KiB.
inline size_t PieceOf(uint64_t batch, size_t threads) {
  const uint64_t share = std::max<uint64_t>(DivideRoundingUp(batch, threads), 1);
  const uint64_t most = threads == 1 ? 8192 : std::clamp<uint64_t>(share / 8192, 1, 8) * 1024;
  return DivideRoundingUp(share, DivideRoundingUp(share, most));
}

}  // namespace upsi
