// Cuckoo hashing of whole values, with three hash functions and no stash, as PIR-PSI uses it twice.
// Each function has a third of the slots. Values are pseudorandom, and zero is an empty slot.
#pragma once

#include <array>
#include <span>

#include "core/buffer.h"
#include "filter/buckets.h"

namespace upsi {

class ThreeWayShape {
 public:
  static constexpr size_t kWays = 3;

  // 1.27 slots a value; more for few values, until four of them share all their slots with a
  // chance under 2^-40.
  explicit ThreeWayShape(uint64_t values);

  uint64_t slots() const { return kWays * third_; }

  uint64_t SlotOf(Block value, size_t way) const {
    // 42 bits of the value for each.
    const uint64_t bits =
        way == 0 ? value.low : (way == 1 ? value.high : value.low << 42 | value.high << 42 >> 22);
    return way * third_ + CuckooShape::Below(third_, bits);
  }

  // Throws std::runtime_error if a value finds no slot.
  void Insert(std::span<const Block> values, std::span<Block> table) const;

 private:
  uint64_t third_;
};

}  // namespace upsi
