#include "filter/bloom_table.h"

#include "core/aes.h"
#include "core/parallel.h"

namespace upsi {
namespace {

constexpr size_t kWorthThreads = size_t{1} << 12;
constexpr size_t kPrefetchDistance = 32;

}  // namespace

BloomTable::BloomTable(BloomShape shape)
    : shape_(shape), salts_(shape.hashes), bytes_(shape.bytes()), excess_(shape.hashes) {
  AesCounter(ExpandAesKey({}), 0, salts_);
}

BloomItems BloomTable::Locate(std::span<const Block> values) const {
  return {values.size(), [this, values](uint64_t slice, size_t first, std::span<uint64_t> cells) {
            const Block salt = salts_[slice];
            const uint64_t width = shape_.slice_cells;
            for (size_t i = 0; i < cells.size(); ++i) {
              const Block value = values[first + i];
              const Uint128 product = Uint128{value.low ^ salt.low} * (value.high ^ salt.high);
              const auto hash = static_cast<uint64_t>(product ^ product >> 64);
              cells[i] = slice * width + static_cast<uint64_t>(Uint128{hash} * width >> 64);
            }
          }};
}

void BloomTable::Insert(const BloomItems& items, size_t threads) {
  ParallelFor(items.count < kWorthThreads ? 1 : threads, shape_.hashes,
              [&](size_t begin, size_t end) {
                for (uint64_t slice = begin; slice < end; ++slice) InsertIntoSlice(slice, items);
              });
}

void BloomTable::InsertIntoSlice(uint64_t slice, const BloomItems& items) {
  ForEachBatch(slice, items, [&](size_t /*first*/, auto cells) { Raise(slice, cells); });
}

void BloomTable::Raise(uint64_t slice, std::span<const uint64_t> cells) {
  // Copies, which writing a byte cannot be taken to change.
  uint8_t* const bytes = bytes_.data();
  const uint64_t cell_bits = shape_.cell_bits, largest = shape_.largest_count();
  if (cell_bits == 1) {
    for (const uint64_t cell : cells) __builtin_prefetch(bytes + cell / 8, 1);
    for (const uint64_t cell : cells) bytes[cell / 8] |= 1 << (cell % 8);
    return;
  }
  for (size_t i = 0; i < cells.size(); ++i) {
    if (i + kPrefetchDistance < cells.size()) {
      __builtin_prefetch(bytes + cells[i + kPrefetchDistance] * cell_bits / 8, 1);
    }
    const uint64_t cell = cells[i], bit = cell * cell_bits;
    if (((bytes[bit / 8] >> (bit % 8)) & largest) < largest) [[likely]] {
      bytes[bit / 8] += 1 << (bit % 8);
    } else {
      ++excess_[slice][cell];
    }
  }
}

bool BloomTable::Erase(const BloomItems& items) {
  if (shape_.cell_bits == 1) return items.count == 0;
  std::vector<uint64_t> lowered;
  bool all_held = true;
  for (uint64_t slice = 0; slice < shape_.hashes; ++slice) {
    lowered.clear();
    ForEachBatch(slice, items, [&](size_t /*first*/, std::span<const uint64_t> cells) {
      for (const uint64_t cell : cells) {
        all_held = all_held && Lower(cell);
        if (all_held) lowered.push_back(cell);
      }
    });
    if (!all_held) {
      Raise(slice, lowered);
      while (slice > 0) InsertIntoSlice(--slice, items);
      return false;
    }
  }
  return true;
}

std::vector<bool> BloomTable::Contains(const BloomItems& items) const {
  std::vector<uint8_t> found(items.count, 1);
  for (uint64_t slice = 0; slice < shape_.hashes; ++slice) {
    ForEachBatch(slice, items, [&](size_t first, std::span<const uint64_t> cells) {
      for (size_t i = 0; i < cells.size(); ++i) {
        found[first + i] &= static_cast<uint8_t>(CountAt(cells[i]) != 0);
      }
    });
  }
  return {found.begin(), found.end()};
}

uint64_t BloomTable::CellsInUse(uint64_t slice) const {
  std::array<uint8_t, 256> in_byte = {};
  for (size_t byte = 1; byte < in_byte.size(); ++byte) {
    in_byte[byte] =
        in_byte[byte >> shape_.cell_bits] + ((byte & shape_.largest_count()) != 0 ? 1 : 0);
  }
  const uint64_t size = shape_.bytes() / shape_.hashes;
  uint64_t count = 0;
  for (const uint8_t byte : bytes().subspan(slice * size, size)) count += in_byte[byte];
  return count;
}

std::vector<BloomOverflow> BloomTable::Overflows() const {
  std::vector<BloomOverflow> overflows;
  for (const auto& slice : excess_) {
    for (const auto& [cell, excess] : slice) overflows.push_back({cell, excess});
  }
  return overflows;
}

bool BloomTable::AddOverflow(BloomOverflow overflow) {
  const auto [cell, excess] = overflow;
  return shape_.cell_bits > 1 && cell < shape_.cells() && excess > 0 &&
         CountAt(cell) == shape_.largest_count() &&
         excess_[cell / shape_.slice_cells].emplace(cell, excess).second;
}

uint64_t BloomTable::CountAt(uint64_t cell) const {
  const uint64_t bit = cell * shape_.cell_bits;
  return (bytes_[bit / 8] >> (bit % 8)) & shape_.largest_count();
}

bool BloomTable::Lower(uint64_t cell) {
  const uint64_t count = CountAt(cell), bit = cell * shape_.cell_bits;
  if (count == shape_.largest_count()) {
    auto& excess = excess_[cell / shape_.slice_cells];
    if (const auto found = excess.find(cell); found != excess.end()) {
      if (--found->second == 0) excess.erase(found);
      return true;
    }
  }
  if (count > 0) bytes_[bit / 8] -= 1 << (bit % 8);
  return count > 0;
}

}  // namespace upsi
