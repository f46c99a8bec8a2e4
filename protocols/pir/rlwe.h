// What the client and the server of the RLWE batch PIR share. rlwe.cc derives the bounds. The
// parameters are upsi's own, and no paper vouches for them.
//
// A plaintext has 2,048 slots, and each is a bin of a ShuffledBatchCode. P_ij holds, in each slot,
// word j of that bin's record in row i. The masks a_i are public constants.
//
//   query    b_i = −a_i·s + e_i + q·μ_i/t, where μ_i is 1 in the slots that want row i
//   answer   A_j = Σ a_i·P_ij and B_j = Σ b_i·P_ij, both rounded
//   client   B_j + A_j·s ≈ q/t · Σ μ_i·P_ij, whose slots are word j of the wanted records
#pragma once

#include "core/bytes.h"
#include "pir/batch_code.h"
#include "pir/ring.h"

namespace upsi::rlwe {

inline constexpr uint32_t kPlainModulus = 65537;                              // t
inline constexpr std::array<uint32_t, 2> kPrimes = {16'760'833, 16'736'257};  // Those of q.
inline constexpr uint64_t kModulus = uint64_t{kPrimes[0]} * kPrimes[1];
inline constexpr uint32_t kErrorPairs = 21;  // Of the binomial error, whose deviation is 3.24.
inline constexpr size_t kBinsEach = kDegree / kGroups;
inline constexpr size_t kResidueBytes = 3;
inline constexpr size_t kRowBytes = kPrimes.size() * kDegree * kResidueBytes;  // Of one b_i.

// With more, the noise would leave no room for rounding.
inline constexpr uint64_t kMostRows = 1792;

const Ring& PlainRing();
const Ring& RingOf(size_t prime);

// Sixteen polynomials modulo q, by their values modulo each prime.
using Residues = std::array<Polynomials, kPrimes.size()>;

// The masks of rows 16·`tile` to 16·`tile` + 15.
void MakeMasks(uint64_t tile, Residues& masks);

// Turns the values into the coefficients that FractionOf takes.
void Interpolate(Residues& polynomials);

// A coefficient x as x·2^64/q, too small by less than 2^25.
inline uint64_t FractionOf(const Residues& interpolated, size_t i, size_t lane) {
  return interpolated[0][i][lane] * (~uint64_t{0} / kPrimes[0]) +
         interpolated[1][i][lane] * (~uint64_t{0} / kPrimes[1]);
}

// The bits that an answer keeps of each coefficient of A and of B.
struct Rounding {
  uint64_t mask_bits;
  uint64_t body_bits;
};

// For any table with that many rows, the noise of a decrypted coefficient is a fixed part of at
// most `fixed`, plus a sub-Gaussian part with the parameter `deviation`. Both are fractions of q.
struct NoiseBound {
  NoiseBound(uint64_t rows, Rounding rounding);

  // A bound on the chance that any of that many coefficients is decrypted wrongly.
  double FailureOf(uint64_t coefficients) const;

  double fixed;
  double deviation;
};

// How a table of buckets is cut into records, rows and columns.
struct Layout {
  // Takes the layout with the least traffic.
  Layout(uint64_t buckets, size_t bucket_bytes);

  // A tile is sixteen rows, and a strip sixteen columns. The last of each may have fewer.
  uint64_t tiles() const { return DivideRoundingUp(rows, kSideBySide); }
  uint64_t strips() const { return DivideRoundingUp(columns, kSideBySide); }
  size_t RowsIn(uint64_t tile) const { return std::min(kSideBySide, rows - tile * kSideBySide); }
  size_t ColumnsIn(uint64_t strip) const {
    return std::min(kSideBySide, columns - strip * kSideBySide);
  }

  size_t query_bytes() const { return rows * kRowBytes; }
  size_t mask_bytes() const { return kDegree * rounding.mask_bits / 8; }  // Of one A_j.
  size_t body_bytes() const { return kDegree * rounding.body_bits / 8; }
  size_t answer_bytes() const { return columns * (mask_bytes() + body_bytes()); }

  // Of that many queries, the answers go strip by strip, and within a strip query by query. Each
  // has the strip's masks, and then its bodies.
  size_t AnswerOffset(uint64_t strip, uint64_t query, uint64_t queries) const {
    return (strip * kSideBySide * queries + query * ColumnsIn(strip)) *
           (mask_bytes() + body_bytes());
  }

  size_t bucket_bytes;
  uint64_t buckets_each;  // In a record.
  size_t record_bytes;
  uint64_t rows;
  uint64_t columns;   // Words of 16 bits in a record.
  Rounding rounding;  // The fewest bits with which a query fails less often than kQueryFailure.
};

// A lookup has at most 2^10 queries, so that any of them decrypts wrongly with a chance below
// 2^-40.
inline constexpr uint64_t kMostQueries = 1024;
inline constexpr double kQueryFailure = 0x1p-50;

// The fewest queries for that many reads, split evenly, such that the reads of any of them find no
// bins of their own with a chance below 2^-40.
uint64_t QueriesFor(uint64_t reads);

}  // namespace upsi::rlwe
