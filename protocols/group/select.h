#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace upsi {

// Returns row[index] in constant time: it reads every entry, and no branch depends on the index.
// `Vector` is a vector of uint32_t. Always inlined, so that a kernel can use its own vectors.
template <class Entry, class Vector>
[[gnu::always_inline]] inline Entry SelectFrom(std::span<const Entry> row, size_t index) {
  constexpr size_t kParts = sizeof(Entry) / sizeof(Vector);
  static_assert(sizeof(Entry) % sizeof(Vector) == 0);
  Vector selected[kParts] = {};
  Vector distance = Vector{} + static_cast<uint32_t>(index);
  for (const Entry& entry : row) {
    const Vector mask = Vector(distance == 0);
#pragma GCC unroll 8
    for (size_t i = 0; i < kParts; ++i) {
      Vector part;
      std::memcpy(&part, reinterpret_cast<const uint8_t*>(&entry) + i * sizeof(Vector),
                  sizeof(Vector));
      selected[i] |= part & mask;
    }
    distance -= 1;
  }
  return std::bit_cast<Entry>(selected);
}

}  // namespace upsi
