// The inner loops of the RLWE server.
#pragma once

#include "pir/rlwe.h"

namespace upsi::rlwe {

inline constexpr size_t kPackedRows = 4;

// The P_ij of four rows and a strip, modulo each prime, at three bytes a residue. Word r of an
// entry has the residue of row r in its low bytes, and byte r of the last row's residue above it.
struct PackedRows {
  uint32_t entries[kPrimes.size()][kDegree][kPackedRows - 1][kSideBySide];
};

// Σ b_i·P_ij for a strip, not yet reduced: 2^16 products fit. The order of the lanes within a
// register differs between code paths, and ReduceSums restores it.
struct Sums {
  uint64_t entries[kPrimes.size()][kDegree][kSideBySide];
};

// A query's b_i, as tiles with one row in each lane, and where its sums go.
struct QueryScan {
  const Residues* tiles;
  Sums* sums;
};

}  // namespace upsi::rlwe

namespace upsi {

// CentreResidues takes coefficients modulo t, as numbers from −t/2 to t/2, to residues modulo
// `prime`. PackRow needs the rows in rising order. AddProducts takes the PackedRows of a tile, up
// to four, and that tile's number.
UPSI_DECLARE_KERNELS(void CentreResidues(const Polynomials& plain, uint32_t prime,
                                         Polynomials& residues);
                     void PackRow(const Polynomials& values, size_t prime, size_t row,
                                  rlwe::PackedRows& packed);
                     void AddProducts(std::span<const rlwe::PackedRows> rows, size_t tile,
                                      std::span<const rlwe::QueryScan> queries);
                     void ReduceSums(const rlwe::Sums& sums, rlwe::Residues& reduced);)

}  // namespace upsi
