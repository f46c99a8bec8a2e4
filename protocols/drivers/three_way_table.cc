#include "drivers/three_way_table.h"

#include <cmath>
#include <stdexcept>
#include <utility>

namespace upsi {

ThreeWayShape::ThreeWayShape(uint64_t values) {
  const auto n = static_cast<double>(values);
  const double foursomes = values < 4 ? 0 : n * (n - 1) * (n - 2) * (n - 3) / 24;
  const double third =
      std::max({1.0, 1.27 * n / kWays, std::pow(std::ldexp(foursomes, 40), 1.0 / 9)});
  third_ = static_cast<uint64_t>(std::ceil(third));
}

void ThreeWayShape::Insert(std::span<const Block> values, std::span<Block> table) const {
  constexpr size_t kMostEvictions = 100000, kAhead = 8;
  for (size_t i = 0; i < values.size(); ++i) {
    for (size_t way = 0; way < kWays && i + kAhead < values.size(); ++way) {
      __builtin_prefetch(&table[SlotOf(values[i + kAhead], way)]);
    }
    Block homeless = values[i];
    for (size_t step = 0, way = 0; homeless != Block{}; ++step) {
      if (step == kMostEvictions) throw std::runtime_error("cuckoo hashing failed: run it again");
      // A free slot if there is one, and else a random walk that does not turn back.
      way = (way + 1 + (CuckooShape::Mix(homeless.high + step) >> 63)) % kWays;
      for (size_t other = 0; other < kWays; ++other) {
        if (table[SlotOf(homeless, other)] == Block{}) way = other;
      }
      std::swap(homeless, table[SlotOf(homeless, way)]);
    }
  }
}

}  // namespace upsi
