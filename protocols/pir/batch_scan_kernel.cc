#include "core/simd.h"
#include "pir/batch_scan.h"

UPSI_KERNEL_BEGIN

void AddRow(const RowScan& scan) {
  // Across the ends of pages, where the CPU's own prefetching stops.
  constexpr size_t kPrefetchBytes = 2048;
  const RowScan row = scan;  // A copy, which writing a sum cannot be taken to change.
  size_t bin[kGroups];
  for (size_t g = 0; g < kGroups; ++g) bin[g] = g * row.bins + row.maps[g].shift;
  for (size_t column = 0; column < row.bins; ++column) {
    for (size_t step = 0; step < row.steps; ++step) {
      const uint8_t* const bytes = row.records + column * row.record_bytes + step * kScanStep;
      __builtin_prefetch(bytes + kPrefetchBytes);
      __builtin_prefetch(bytes + kPrefetchBytes + kScanStep / 2);
      const Wide record = Load(reinterpret_cast<const Block*>(bytes));
      UPSI_UNROLL for (const size_t own : bin) {
        const uint64_t mask = -(row.choices[own] >> row.bit & 1);
        Block* const at = row.sums + (own * row.steps + step) * kLanes;
        Wide sum = Load(at);
        UPSI_UNROLL for (size_t i = 0; i < Wide::kRegisters; ++i) sum.reg[i] ^=
            record.reg[i] & mask;
        Store(sum, at);
      }
    }
    UPSI_UNROLL for (size_t g = 0; g < kGroups; ++g) {
      bin[g] += row.maps[g].stride;
      bin[g] -= bin[g] >= (g + 1) * row.bins ? row.bins : 0;
    }
  }
}

UPSI_KERNEL_END
