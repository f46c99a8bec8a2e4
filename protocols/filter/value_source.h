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

  // The positions to ask for at once: 128 KiB of values, or fewer to give every thread some.
  size_t PieceFor(size_t threads) const {
    return std::clamp<uint64_t>(DivideRoundingUp(positions, threads), 1, 8192);
  }
};

}  // namespace upsi
