#include "filter/bloom_table.h"

#include <bit>
#include <utility>

#include "core/aes.h"
#include "core/parallel.h"

namespace upsi {
namespace {

constexpr size_t kWorthThreads = size_t{1} << 12;
constexpr size_t kCacheLine = 64;
constexpr uint64_t kZoneBytes = 256 << 10;  // It fits the second-level cache.
constexpr uint64_t kMostZones = 2048;       // More bins would not stay in the cache.
constexpr uint64_t kSlicesAtOnce = 5;       // They share one pass over the items.

constexpr size_t kLine = kCacheLine / sizeof(uint32_t);

// The free part of a zone's list of cells.
struct Bin {
  uint32_t *next, *end;
};

// Puts each cell into the bin of its zone, as its offset there. The zones begin at cell `start`.
// Stops when a bin is full, and returns the cells from the one that did not fit.
[[gnu::noinline]] std::span<const uint64_t> SortIntoBins(std::span<const uint64_t> cells,
                                                         uint64_t start, size_t zone_bits,
                                                         Bin* bins) {
  const uint64_t within = (uint64_t{1} << zone_bits) - 1;
#pragma GCC unroll 4
  for (size_t i = 0; i < cells.size(); ++i) {
    const uint64_t cell = cells[i] - start;
    Bin& bin = bins[cell >> zone_bits];
    if (bin.next == bin.end) [[unlikely]]
      return cells.subspan(i);
    __builtin_prefetch(bin.next + 2 * kLine, 1);
    *bin.next++ = static_cast<uint32_t>(cell & within);
  }
  return {};
}

// Room in the bins for the cells of that many items, with an eighth to spare.
uint64_t BinSpace(uint64_t items) { return (items + items / 8) * kSlicesAtOnce; }

}  // namespace

BloomTable::BloomTable(BloomShape shape)
    : shape_(shape), salts_(shape.hashes), bytes_(shape.bytes()), excess_(shape.hashes) {
  AesCounter(ExpandAesKey({}), 0, salts_);
}

BloomItems BloomTable::Locate(std::span<const Block> values) const {
  return {values.size(), [this, values](uint64_t slice, size_t first, std::span<uint64_t> cells) {
            const Block salt = salts_[slice];
            const uint64_t width = shape_.slice_cells;
            const Block* const from = values.data() + first;
            // Slices that share a pass over the items each prefetch a part of the next batch.
            constexpr size_t kPart = kBloomBatch / kSlicesAtOnce;
            const size_t coming = first + kBloomBatch + slice % kSlicesAtOnce * kPart;
            for (size_t i = coming; i < std::min(coming + kPart, values.size()); i += 4) {
              __builtin_prefetch(&values[i], 0, 2);
            }
#pragma GCC unroll 4
            for (size_t i = 0; i < cells.size(); ++i) {
              const Block value = from[i];
              const Uint128 product = Uint128{value.low ^ salt.low} * (value.high ^ salt.high);
              const auto hash = static_cast<uint64_t>(product ^ product >> 64);
              cells[i] = slice * width + static_cast<uint64_t>(Uint128{hash} * width >> 64);
            }
          }};
}

uint64_t BloomTable::BestBatch(BloomShape shape) {
  return std::clamp<uint64_t>(shape.slice_bytes() / 4, 1 << 13, 1 << 23);
}

uint64_t BloomTable::WorkingBytes(BloomShape shape) {
  return BinSpace(BestBatch(shape)) * sizeof(uint32_t);
}

void BloomTable::Insert(const BloomItems& items, size_t threads) {
  threads = items.count < kWorthThreads ? 1 : std::min<uint64_t>(threads, shape_.hashes);
  const uint64_t share = std::min<uint64_t>(items.count, BestBatch(shape_)) / threads;
  // Sorting pays if a slice is larger than the cache, and each of its lines gets a cell.
  const bool by_zones =
      shape_.slice_bytes() > 2 * kZoneBytes && share > shape_.slice_bytes() / kCacheLine;
  ParallelFor(threads, shape_.hashes, [&](uint64_t begin, uint64_t end) {
    if (!by_zones) {
      for (uint64_t slice = begin; slice < end; ++slice) InsertIntoSlice(slice, items);
      return;
    }
    Buffer<uint32_t> space(BinSpace(share));
    for (uint64_t slice = begin; slice < end; slice += kSlicesAtOnce) {
      InsertByZones(slice, std::min(slice + kSlicesAtOnce, end), items, space);
    }
  });
}

void BloomTable::InsertIntoSlice(uint64_t slice, const BloomItems& items) {
  ForEachBatch(slice, items, [&](size_t /*first*/, std::span<const uint64_t> cells) {
    for (const uint64_t cell : cells) __builtin_prefetch(&bytes_[cell * shape_.cell_bits / 8], 1);
    Raise(0, cells);
  });
}

// Cuts the slices from `begin` to `end` into zones, and sorts the cells into one bin for each zone.
// A bin's cells are raised when it is full, and at the end. So memory is read in order, and each
// line once for many cells.
void BloomTable::InsertByZones(uint64_t begin, uint64_t end, const BloomItems& items,
                               std::span<uint32_t> space) {
  const uint64_t start = begin * shape_.slice_cells, cells = (end - begin) * shape_.slice_cells;
  const size_t zone_bits = std::max(std::bit_width(8 * kZoneBytes / shape_.cell_bits) - 1,
                                    std::bit_width((cells - 1) / kMostZones));
  const uint64_t zone_bytes = (shape_.cell_bits << zone_bits) / 8;

  std::vector<Bin> bins(((cells - 1) >> zone_bits) + 1);
  // An odd number of cache lines, or all bins would compete for the same ones.
  const size_t room = ((space.size() / bins.size() / kLine - 1) | 1) * kLine;
  for (size_t zone = 0; zone < bins.size(); ++zone) {
    bins[zone] = {&space[zone * room], &space[zone * room] + room};
  }

  // Meanwhile it prefetches the next zone, a few lines for each piece of the bin.
  const auto empty = [&](size_t zone) {
    constexpr size_t kPiece = 64;
    const uint32_t* const last = std::exchange(bins[zone].next, bins[zone].end - room);
    const uint64_t first = start + (zone << zone_bits);
    uint64_t coming = first / 8 * shape_.cell_bits + zone_bytes;
    const uint64_t beyond = std::min(coming + zone_bytes, bytes_.size());
    const uint64_t step = zone_bytes * kPiece / (last - bins[zone].next + 1);
    for (const uint32_t* at = bins[zone].next; at < last; at += kPiece) {
      for (const uint64_t stop = std::min(coming + step, beyond); coming < stop;
           coming += kCacheLine) {
        __builtin_prefetch(&bytes_[coming], 1, 2);
      }
      for (size_t i = 0; i < kPiece; i += kLine) __builtin_prefetch(at + 4 * kPiece + i);
      Raise(first, std::span(at, std::min<size_t>(kPiece, last - at)));
    }
  };

  std::array<uint64_t, kBloomBatch> batch;
  for (size_t first = 0; first < items.count; first += batch.size()) {
    const std::span<uint64_t> located(batch.data(), std::min(batch.size(), items.count - first));
    for (uint64_t slice = begin; slice < end; ++slice) {
      items.locate(slice, first, located);
      std::span<const uint64_t> rest = located;
      while (!(rest = SortIntoBins(rest, start, zone_bits, bins.data())).empty()) {
        empty((rest[0] - start) >> zone_bits);
      }
    }
  }
  for (size_t zone = 0; zone < bins.size(); ++zone) empty(zone);
}

template <class Offset>
void BloomTable::Raise(uint64_t first, std::span<const Offset> offsets) {
  // Copies, which writing a byte cannot be taken to change.
  const uint64_t cell_bits = shape_.cell_bits, largest = shape_.largest_count();
  uint8_t* const bytes = &bytes_[first / 8 * cell_bits];
  if (cell_bits == 1) {
#pragma GCC unroll 4
    for (const uint64_t bit : offsets) bytes[bit / 8] |= 1 << (bit % 8);
    return;
  }
  for (const uint64_t offset : offsets) {
    const uint64_t bit = offset * cell_bits;
    if (((bytes[bit / 8] >> (bit % 8)) & largest) < largest) [[likely]] {
      bytes[bit / 8] += 1 << (bit % 8);
    } else {
      ++excess_[(first + offset) / shape_.slice_cells][first + offset];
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
      Raise<uint64_t>(0, lowered);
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
  const uint64_t size = shape_.slice_bytes();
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
