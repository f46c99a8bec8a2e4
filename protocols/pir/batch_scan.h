// The inner loops of batch_table.cc: rows of the table go into the sums of their bins.
#pragma once

#include "pir/batch_code.h"

namespace upsi {

// Records are read, and sums kept, in steps of this size.
inline constexpr size_t kScanStep = kLanes * sizeof(Block);

struct RowScan {
  const uint8_t* records;  // One for each bin of a group, and kScanStep bytes more may be read.
  size_t record_bytes;
  size_t bins;
  RowMaps maps;
  const uint64_t* choices;  // For each bin of each group: it takes its record if `bit` is set.
  size_t bit;
  Block* sums;  // For each bin, `steps` steps. What lies beyond record_bytes there means nothing.
  size_t steps;
};

// At 1,024 contacts, that many rows fit a second cache of 1 MiB. With fewer, the sums are read and
// written more often.
inline constexpr size_t kBandRows = 6;

// As RowScan, for consecutive rows with strides of 1 and records of one step. The first row has
// `bit`, and the others the bits above it.
struct BandScan {
  const uint8_t* records;
  size_t record_bytes;
  size_t bins;
  size_t rows;  // From 1 to kBandRows.
  std::array<RowMaps, kBandRows> maps;
  const uint64_t* choices;
  size_t bit;
  Block* sums;
};

// AddRow reads the table in order, which suits rows that come from memory. AddBand reads only the
// chosen records and writes each sum once, which suits rows that are in the cache.
UPSI_DECLARE_KERNELS(void AddRow(const RowScan& row); void AddBand(const BandScan& band);)

}  // namespace upsi
