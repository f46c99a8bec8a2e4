// A probabilistic batch code (Angel, Chen, Laine and Setty, S&P 2018) that nobody has to store.
//
// The table is read as rows of `bins` records. There are three groups of that many bins, and each
// row is permuted into each group by a random affine map of its own. So every record lies in three
// bins, every bin has one record of each row, and a record's place in its bins is its row: the
// client finds it without enumerating the table. It gives each record that it wants a bin of its
// own.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/aes.h"

namespace upsi {

inline constexpr size_t kGroups = 3;

// In a group, the record in column c of a row lies in bin (c·stride + shift) mod bins.
struct RowMap {
  uint32_t stride;
  uint32_t shift;
};
using RowMaps = std::array<RowMap, kGroups>;

class BatchCode {
 public:
  // The union bound on the chance that `reads` records find no bins of their own, were their bins
  // independent: some k of them would have to share k − 1 bins. Records of different rows have
  // independent bins. Those of one row do not, but never share one.
  static double FailureBound(uint64_t reads, uint64_t bins);

  // Bins in a group for which that is under 2^-40: the fewest, up to 2^15 reads.
  static uint64_t BinsFor(uint64_t reads);

  // The seed must not depend on the reads.
  BatchCode(uint64_t bins, uint64_t rows, Block seed)
      : bins_(bins), rows_(rows), key_(ExpandAesKey(seed)) {}

  RowMaps MapsOf(uint64_t row) const;
  bool has_unit_strides() const { return rows_ >= kFewRows; }

  // For each of the distinct records its bin, counted across the groups; nothing if there is no
  // such placement.
  std::optional<std::vector<uint32_t>> Place(std::span<const uint32_t> records) const;

 private:
  static constexpr uint64_t kFewRows = 128;

  uint64_t bins_;
  uint64_t rows_;
  AesKey key_;
};

// The same with a uniform permutation for each row and group, for a server that arranges its table
// once for all clients. The permutations are public constants, and take 6 bytes for each record.
//
// BatchCode::FailureBound is a proven bound for this code, over the choice of the permutations:
// records of one row are drawn without replacement, which makes them no likelier to fall within any
// set of bins than independent ones.
class ShuffledBatchCode {
 public:
  using Bins = std::array<uint16_t, kGroups>;  // Counted across the groups.

  // All groups together must have at most 2^16 bins.
  ShuffledBatchCode(uint64_t bins, uint64_t rows);

  static uint64_t MemoryBytes(uint64_t bins, uint64_t rows) { return bins * rows * sizeof(Bins); }

  Bins BinsOf(uint64_t record) const { return bins_of_[record]; }

  // As BatchCode::Place.
  std::optional<std::vector<uint32_t>> Place(std::span<const uint32_t> records) const;

 private:
  uint64_t bins_;
  std::vector<Bins> bins_of_;
};

}  // namespace upsi
