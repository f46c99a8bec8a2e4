// The cells of a Bloom filter (Bloom, CACM 1970), or of a counting one (Fan, Cao, Almeida and
// Broder, SIGCOMM 1998).
//
// Each hash function has a slice of the table to itself. That makes the false-positive rate exact
// at every size, keeps a pass within the cache, and lets threads share nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "core/block.h"
#include "core/buffer.h"

namespace upsi {

struct BloomShape {
  uint64_t hashes;
  uint64_t slice_cells;  // A multiple of 8, so that no two slices share a byte.
  uint64_t cell_bits;    // 1, or a counter's 2, 4 or 8.

  friend bool operator==(const BloomShape&, const BloomShape&) = default;

  uint64_t cells() const { return hashes * slice_cells; }
  uint64_t bytes() const { return cells() / 8 * cell_bits; }
  uint64_t slice_bytes() const { return slice_cells / 8 * cell_bits; }
  uint64_t largest_count() const { return (uint64_t{1} << cell_bits) - 1; }
};

// What a counter holds beyond its largest count.
struct BloomOverflow {
  uint64_t cell;
  uint64_t excess;
};

inline constexpr size_t kBloomBatch = 512;

// The cells of `count` items. locate(slice, first, cells) gives those that the items from `first`
// on have in that slice, for at most kBloomBatch items, and may run on several threads.
struct BloomItems {
  size_t count;
  std::function<void(uint64_t slice, size_t first, std::span<uint64_t> cells)> locate;
};

// Calls visit(first, cells) for each batch of the items' cells in one slice.
template <class Visit>
void ForEachBatch(uint64_t slice, const BloomItems& items, const Visit& visit) {
  std::array<uint64_t, kBloomBatch> space;
  for (size_t first = 0; first < items.count; first += space.size()) {
    const std::span<uint64_t> cells(space.data(), std::min(space.size(), items.count - first));
    items.locate(slice, first, cells);
    visit(first, cells);
  }
}

class BloomTable {
 public:
  explicit BloomTable(BloomShape shape);

  const BloomShape& shape() const { return shape_; }
  std::span<uint8_t> bytes() { return bytes_; }
  std::span<const uint8_t> bytes() const { return bytes_; }

  // A hash function multiplies the two halves of the salted value and folds the product. Values are
  // pseudorandom, so it need not be cryptographic, but every cell has to depend on all 128 bits:
  // double hashing would put a floor of about items / cells² under the rate. The result refers to
  // `values` and to this table.
  BloomItems Locate(std::span<const Block> values) const;

  void Insert(const BloomItems& items, size_t threads);

  // How many items Insert should get at once, so that it fetches a cache line once for many cells.
  static uint64_t BestBatch(BloomShape shape);
  // The most working memory that Insert takes, on any number of threads.
  static uint64_t WorkingBytes(BloomShape shape);

  // If a counter would go below zero, or the cells are bits, it erases nothing and returns false.
  bool Erase(const BloomItems& items);

  std::vector<bool> Contains(const BloomItems& items) const;

  // How many of the slice's cells are not zero.
  uint64_t CellsInUse(uint64_t slice) const;

  // A full counter goes on counting here. One that stuck instead could never be erased from, and
  // would depend on the order of the changes. In the order of the cells.
  std::vector<BloomOverflow> Overflows() const;

  // Returns false unless the cell is a full counter without an excess, and this one is not zero.
  bool AddOverflow(BloomOverflow overflow);

 private:
  uint64_t CountAt(uint64_t cell) const;
  // Raises the cells at these offsets from cell `first`, which begins a byte.
  template <class Offset>
  void Raise(uint64_t first, std::span<const Offset> offsets);
  bool Lower(uint64_t cell);
  void InsertIntoSlice(uint64_t slice, const BloomItems& items);
  void InsertByZones(uint64_t begin, uint64_t end, const BloomItems& items,
                     std::span<uint32_t> space);

  BloomShape shape_;
  std::vector<Block> salts_;  // Public constants, one for each slice.
  Buffer<uint8_t> bytes_;
  std::vector<std::map<uint64_t, uint64_t>> excess_;  // For each slice, by cell.
};

}  // namespace upsi
