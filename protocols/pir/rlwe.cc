// The layout. A record is one bucket, or several neighbouring ones if that lowers the traffic, and
// has l words of 16 bits. The records form m rows of 682. The n = 2,048 slots form three groups of
// 682 bins, and each row is permuted into each group. A coefficient of P_ij lies between −t/2 and
// t/2. The client rounds q·μ_i/t at random, with the error ρ_i. The server rounds A_j, which it has
// precomputed, to α bits, and B_j to β bits.
//
// The noise. Modulo q, a coefficient of B_j + A_j·s is q/t times the plaintext's, plus three terms.
// The bounds hold for any table.
//
//   1. Σ (e_i + ρ_i)·P_ij has m·n independent terms. An error is sub-Gaussian with the
//      parameter² 10.5, and ρ with 1/4. A coefficient of P_ij is at most 2^15. So
//      σ₁² = m·n·10.75·2^30. A table of random words has a third of that.
//   2. The rounding of A_j, times s, has n independent terms, since A_j is fixed before s is drawn.
//      A coefficient of s has the parameter² 2/3. So σ₂² = n·(2/3)·(q / 2^(α+1))².
//   3. The rounding of B_j is at most f = q / 2^(β+1).
//
// NoiseBound also adds ρ's bias of at most 1/t, and the errors of the fixed-point arithmetic. A
// coefficient is wrong only if the noise reaches q/2t, so a query fails with a chance of at most
//
//   2·l·n·exp(−z²/2), where z = (q/2t − f) / √(σ₁² + σ₂²).
//
// α and β are the fewest bits that put this under 2^-50: with the default filter, 25 and 18 for
// 2^20 users, and 28 and 21 for 2^30. The bound allows 1,792 rows, and a larger table gets longer
// records.
//
// The batch code. By Hall's theorem, r records lack bins of their own only if some k of them have
// all their bins among k − 1. If those are s₁, s₂ and s₃ bins of the three groups, a record has its
// bins there with the chance s₁·s₂·s₃ / 682³, which is largest for equal shares. Records of
// different rows have independent bins. Those of one row are drawn without replacement, which only
// lowers the chance. So a query fails with a chance of at most
//
//   Σ_k C(r, k)·C(2046, k − 1)·(s₁·s₂·s₃ / 682³)^k, where s_g = ⌊(k − 2 + g) / 3⌋.
//
// That is 2^-47.1 for r = 1,024. The chance is over the permutations, which come from AES under a
// fixed key and are modelled as uniform. It holds for reads that do not depend on them, as PRF
// values do not.

#include "pir/rlwe.h"

#include <cmath>

#include "core/error.h"

namespace upsi::rlwe {
namespace {

// A constant that nobody chose for its effect: the text "upsi rlwe masks.". Nobody can have a
// trapdoor for the masks, the server included.
constexpr Block kMaskKey = {0x776c722069737075, 0x2e736b73616d2065};

// About what a column adds to an answer.
constexpr uint64_t kColumnBytes = kDegree * 45 / 8;

Rounding RoundingFor(uint64_t rows, uint64_t columns) {
  constexpr uint64_t kFewestBits = 18, kMostBits = 32;
  for (uint64_t total = 2 * kFewestBits; total <= 2 * kMostBits; ++total) {
    for (uint64_t body = kFewestBits; 2 * body <= total; ++body) {
      const Rounding rounding = {total - body, body};
      if (rounding.mask_bits <= kMostBits &&
          NoiseBound(rows, rounding).FailureOf(columns * kDegree) < kQueryFailure) {
        return rounding;
      }
    }
  }
  throw UsageError("the filter is too large for the lookup rlwe");
}

}  // namespace

const Ring& PlainRing() {
  static const Ring ring(kPlainModulus);
  return ring;
}

const Ring& RingOf(size_t prime) {
  static const std::array rings = {Ring(kPrimes[0]), Ring(kPrimes[1])};
  return rings[prime];
}

void MakeMasks(uint64_t tile, Residues& masks) {
  const AesKey key = ExpandAesKey(kMaskKey);
  std::array<Block, 256> blocks;
  std::array<uint32_t, sizeof(blocks) / sizeof(uint32_t)> words = {};
  uint64_t counter = tile << 32;
  size_t used = words.size();
  for (size_t prime = 0; prime < kPrimes.size(); ++prime) {
    for (auto& entry : masks[prime]) {
      for (size_t lane = 0; lane < kSideBySide;) {
        if (used == words.size()) {
          AesCounter(key, counter, blocks);
          std::memcpy(words.data(), blocks.data(), sizeof(words));
          counter += blocks.size();
          used = 0;
        }
        const uint32_t drawn = words[used++] >> 8;
        if (drawn < kPrimes[prime]) entry[lane++] = drawn;
      }
    }
  }
}

// By the Chinese remainder theorem, x/q is Σ (x / other prime mod prime) / prime, modulo 1.
void Interpolate(Residues& polynomials) {
  for (size_t prime = 0; prime < kPrimes.size(); ++prime) {
    const Ring& ring = RingOf(prime);
    ring.Interpolate(polynomials[prime], ring.InverseOf(kPrimes[1 - prime]));
  }
}

NoiseBound::NoiseBound(uint64_t rows, Rounding rounding) {
  constexpr double kTernaryVariance = 2.0 / 3, kEncodingVariance = 0.25, kFractionError = 0x1p-39;
  const auto terms = static_cast<double>(rows * kDegree);
  const double entry = (kPlainModulus - 1) / 2.0 / kModulus;  // The largest coefficient of a P_ij.
  const double mask_error =
      std::ldexp(0.5, -static_cast<int>(rounding.mask_bits)) + kFractionError + 1.0 / kModulus;
  // The encoding's rounding has a bias of at most 1/t.
  fixed = std::ldexp(0.5, -static_cast<int>(rounding.body_bits)) + 2 * kFractionError +
          terms * entry / kPlainModulus;
  deviation = std::sqrt(terms * (kErrorPairs / 2.0 + kEncodingVariance) * entry * entry +
                        kDegree * kTernaryVariance * mask_error * mask_error);
}

double NoiseBound::FailureOf(uint64_t coefficients) const {
  const double margin = std::max(0.0, 0.5 / kPlainModulus - fixed) / deviation;
  return 2 * static_cast<double>(coefficients) * std::exp(-margin * margin / 2);
}

Layout::Layout(uint64_t buckets, size_t bucket_bytes) : bucket_bytes(bucket_bytes) {
  if (buckets > UINT32_MAX) throw UsageError("PIR takes a table of less than 2^32 records");
  const auto rows_with = [&](uint64_t each) { return DivideRoundingUp(buckets, each * kBinsEach); };
  const auto traffic_with = [&](uint64_t each) {
    return rows_with(each) * kRowBytes + DivideRoundingUp(each * bucket_bytes, 2) * kColumnBytes;
  };
  const double balanced = std::sqrt(2.0 * static_cast<double>(buckets * kRowBytes) /
                                    static_cast<double>(kBinsEach * bucket_bytes * kColumnBytes));
  buckets_each =
      std::max(static_cast<uint64_t>(balanced), DivideRoundingUp(buckets, kMostRows * kBinsEach));
  if (traffic_with(buckets_each + 1) < traffic_with(buckets_each)) ++buckets_each;
  record_bytes = buckets_each * bucket_bytes;
  rows = rows_with(buckets_each);
  columns = DivideRoundingUp(record_bytes, 2);
  rounding = RoundingFor(rows, columns);
}

uint64_t QueriesFor(uint64_t reads) {
  const auto too_few = [reads](uint64_t queries) {
    const double each = BatchCode::FailureBound(DivideRoundingUp(reads, queries), kBinsEach);
    return static_cast<double>(queries) * each >= 0x1p-40;
  };
  if (reads == 0) return 0;
  if (too_few(kMostQueries)) {
    throw UsageError("too many contacts for the lookup rlwe, whose " +
                     std::to_string(kMostQueries) + " queries cannot make " +
                     std::to_string(reads) + " reads");
  }
  uint64_t queries = DivideRoundingUp(reads, kDegree);
  for (uint64_t enough = kMostQueries; queries < enough;) {
    const uint64_t middle = (queries + enough) / 2;
    if (too_few(middle)) {
      queries = middle + 1;
    } else {
      enough = middle;
    }
  }
  return queries;
}

}  // namespace upsi::rlwe
