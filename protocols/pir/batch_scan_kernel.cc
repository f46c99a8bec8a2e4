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

void AddBand(const BandScan& scan) {
  // Read in place of a record that is not chosen, since a branch would be mispredicted.
  alignas(64) static constexpr uint8_t kZeros[kScanStep] = {};
  // The sums of dozens of lookups outgrow the caches. Without prefetching, waiting for them takes
  // half of a pass.
  constexpr size_t kBinsAhead = 32;
  const BandScan band = scan;
  const uint8_t* zeros = kZeros;
  asm("" : "+r"(zeros));  // Or the compiler would branch around reading them.
  const uint64_t present = (uint64_t{1} << band.rows) - 1;
  for (size_t g = 0; g < kGroups; ++g) {
    size_t column[kBandRows];
    for (size_t r = 0; r < kBandRows; ++r) {
      column[r] = (band.bins - band.maps[r][g].shift) % band.bins;
    }
    for (size_t bin = g * band.bins, end = bin + band.bins; bin < end;) {
      // Up to where one of the rows wraps around.
      size_t run = end - bin;
      const uint8_t* records[kBandRows];
      UPSI_UNROLL for (size_t r = 0; r < kBandRows; ++r) {
        run = std::min(run, band.bins - column[r]);
        records[r] =
            band.records + (std::min(r, band.rows - 1) * band.bins + column[r]) * band.record_bytes;
      }
      for (const size_t stop = bin + run; bin < stop; ++bin) {
        __builtin_prefetch(band.sums + (bin + kBinsAhead) * kLanes, 1);
        __builtin_prefetch(band.sums + (bin + kBinsAhead) * kLanes + kLanes / 2, 1);
        __builtin_prefetch(band.choices + bin + 4 * kBinsAhead);
        const uint64_t chosen = band.choices[bin] >> band.bit & present;
        Wide sum = Load(band.sums + bin * kLanes);
        UPSI_UNROLL for (size_t r = 0; r < kBandRows; ++r) {
          const uint8_t* record = (chosen >> r & 1) != 0 ? records[r] : zeros;
          asm("" : "+r"(record));
          sum ^= Load(reinterpret_cast<const Block*>(record));
          records[r] += band.record_bytes;
        }
        Store(sum, band.sums + bin * kLanes);
      }
      for (size_t& own : column) own = own + run == band.bins ? 0 : own + run;
    }
  }
}

UPSI_KERNEL_END
