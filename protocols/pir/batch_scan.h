// The inner loop of batch_dpf.cc: one row of the table goes into the sums of its bins.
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

UPSI_DECLARE_KERNELS(void AddRow(const RowScan& row);)

}  // namespace upsi
