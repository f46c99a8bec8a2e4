#include "core/lanes32.h"
#include "pir/rlwe_scan.h"

UPSI_KERNEL_BEGIN
namespace {

using rlwe::kPackedRows;
using rlwe::kPrimes;

constexpr uint32_t kResidueMask = 0xffffff;
constexpr size_t kRegisters = kSideBySide / kLanes32;

template <size_t kPrime>
void ReduceModulo(const rlwe::Sums& sums, Polynomials& reduced) {
  for (size_t i = 0; i < kDegree; ++i) {
    UPSI_UNROLL for (size_t lane = 0; lane < kSideBySide; ++lane) {
      const size_t within = lane % kLanes32, at = within % 2 * (kLanes32 / 2) + within / 2;
      reduced[i][lane] = sums.entries[kPrime][i][lane - within + at] % kPrimes[kPrime];
    }
  }
}

// The queries share the work of loading and unpacking each entry.
template <size_t kQueries>
void AddProductsOf(std::span<const rlwe::PackedRows> tile, size_t number,
                   const rlwe::QueryScan* queries) {
  // Across the ends of pages, where the CPU's own prefetching stops.
  constexpr size_t kPrefetchBytes = 1536;
  for (size_t prime = 0; prime < kPrimes.size(); ++prime) {
    for (size_t i = 0; i < kDegree; ++i) {
      UnalignedRegister* stored[kQueries];
      const uint32_t* factors[kQueries];
      Register sum[kQueries][2 * kRegisters];
      UPSI_UNROLL for (size_t q = 0; q < kQueries; ++q) {
        stored[q] = reinterpret_cast<UnalignedRegister*>(queries[q].sums->entries[prime][i]);
        factors[q] = queries[q].tiles[number][prime][i].data();
        UPSI_UNROLL for (size_t r = 0; r < 2 * kRegisters; ++r) sum[q][r] = stored[q][r];
      }
      for (const rlwe::PackedRows& packed : tile) {
        const auto& words = packed.entries[prime][i];
        UPSI_UNROLL for (const auto& word : words) {
          __builtin_prefetch(reinterpret_cast<const char*>(word) + kPrefetchBytes);
        }
        UPSI_UNROLL for (size_t r = 0; r < kRegisters; ++r) {
          const Lanes32 a = Load32(&words[0][r * kLanes32]), b = Load32(&words[1][r * kLanes32]);
          const Lanes32 c = Load32(&words[2][r * kLanes32]);
          const Lanes32 rows[kPackedRows] = {a & kResidueMask, b & kResidueMask, c & kResidueMask,
                                             a >> 24 | b >> 24 << 8 | c >> 24 << 16};
          UPSI_UNROLL for (size_t row = 0; row < kPackedRows; ++row) {
            UPSI_UNROLL for (size_t q = 0; q < kQueries; ++q) {
              const Lanes32 factor = Lanes32{} + factors[q][row];
              sum[q][2 * r] += MultiplyEven(rows[row], factor);
              sum[q][2 * r + 1] += MultiplyEven(OddLanes(rows[row]), factor);
              KeepInRegisters(sum[q][2 * r], sum[q][2 * r + 1]);
            }
          }
        }
        UPSI_UNROLL for (const uint32_t*& own : factors) own += kPackedRows;
      }
      UPSI_UNROLL for (size_t q = 0; q < kQueries; ++q) {
        UPSI_UNROLL for (size_t r = 0; r < 2 * kRegisters; ++r) stored[q][r] = sum[q][r];
      }
    }
  }
}

}  // namespace

void CentreResidues(const Polynomials& plain, uint32_t prime, Polynomials& residues) {
  for (size_t i = 0; i < kDegree; ++i) {
    UPSI_UNROLL for (size_t lane = 0; lane < kSideBySide; lane += kLanes32) {
      const Lanes32 value = Load32(&plain[i][lane]);
      const auto is_negative = Lanes32(Signed32(value) > int32_t{rlwe::kPlainModulus / 2});
      Store32(value + (is_negative & (prime - rlwe::kPlainModulus)), &residues[i][lane]);
    }
  }
}

void PackRow(const Polynomials& values, size_t prime, size_t row, rlwe::PackedRows& packed) {
  for (size_t i = 0; i < kDegree; ++i) {
    auto& words = packed.entries[prime][i];
    UPSI_UNROLL for (size_t lane = 0; lane < kSideBySide; lane += kLanes32) {
      const Lanes32 value = Load32(&values[i][lane]);
      if (row < kPackedRows - 1) {
        Store32(value, &words[row][lane]);
        continue;
      }
      UPSI_UNROLL for (size_t r = 0; r < kPackedRows - 1; ++r) {
        Store32(Load32(&words[r][lane]) | value >> (8 * r) << 24, &words[r][lane]);
      }
    }
  }
}

void AddProducts(std::span<const rlwe::PackedRows> rows, size_t tile,
                 std::span<const rlwe::QueryScan> queries) {
  // As many as have their sums in eight registers.
  constexpr size_t kAtOnce = 4 / kRegisters;
  size_t next = 0;
  for (; next + kAtOnce <= queries.size(); next += kAtOnce) {
    AddProductsOf<kAtOnce>(rows, tile, &queries[next]);
  }
  for (; next < queries.size(); ++next) AddProductsOf<1>(rows, tile, &queries[next]);
}

void ReduceSums(const rlwe::Sums& sums, rlwe::Residues& reduced) {
  ReduceModulo<0>(sums, reduced[0]);
  ReduceModulo<1>(sums, reduced[1]);
}

UPSI_KERNEL_END
