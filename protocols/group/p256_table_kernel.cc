// The sums of group/p256_base_table.h, one in each lane. With kConstantTime, no branch and no
// address depends on a scalar.

#include <sodium.h>

#include <vector>

#include "group/field_p256_wide.h"
#include "group/p256_base_table.h"
#include "group/select.h"

UPSI_KERNEL_BEGIN
namespace {

using field256::Loose, field256::Tight;
using p256::Affine;
using HalfWords [[gnu::vector_size(sizeof(Words))]] = uint32_t;

// The entries that one window of each scalar picks. An entry for the digit zero is the identity,
// whatever it holds.
struct Entries {
  const Uint256* x[kWordLanes];
  const Uint256* y[kWordLanes];
  Mask is_identity;
};

// In constant time, `Entries` points to these copies and not into the table.
using Copies = std::array<Affine, kWordLanes>;

// Aligned in so many words, as a vector of them is made by code that knows no wide registers.
struct alignas(64) Sums {
  Tight x, y;
  Mask is_identity;
  Entries addend;
  Tight runs_before;  // The product of the runs of all groups before this one.
};

UPSI_INLINE bool Any(Mask mask) {
  uint64_t any = 0;
  UPSI_UNROLL for (size_t lane = 0; lane < kWordLanes; ++lane) any |= mask[lane];
  return any != 0;
}

// It starts to fetch them too. The lanes beyond the end repeat the last scalar.
template <bool kConstantTime>
UPSI_INLINE void Pick(const p256::TableView& table, size_t window, std::span<const Uint256> scalars,
                      Entries& entries, Copies& copies) {
  const auto row =
      table.entries.subspan(window << table.window_bits, size_t{1} << table.window_bits);
  UPSI_UNROLL for (size_t lane = 0; lane < kWordLanes; ++lane) {
    const Uint256& scalar = scalars[std::min(lane, scalars.size() - 1)];
    const uint64_t digit = scalar.Bits(window * table.window_bits, table.window_bits);
    if (kConstantTime) copies[lane] = SelectFrom<Affine, HalfWords>(row, digit);
    const Affine& entry = kConstantTime ? copies[lane] : row[digit];
    if (!kConstantTime) __builtin_prefetch(&entry);
    entries.x[lane] = &entry.x;
    entries.y[lane] = &entry.y;
    entries.is_identity[lane] = -static_cast<uint64_t>(digit == 0);
  }
}

// The difference in x, or 1 where there is no chord.
template <bool kConstantTime>
UPSI_INLINE Loose Run(const Sums& sums, const Tight& x) {
  Loose run = x - sums.x;
  const Mask no_chord = sums.is_identity | sums.addend.is_identity;
  if (kConstantTime || Any(no_chord)) Overwrite(run, no_chord, field256::One());
  return run;
}

// Adds the addend by the chord rule. `inverse` is that of all runs up to this one, and becomes that
// of those before it.
template <bool kConstantTime>
UPSI_INLINE void Add(Sums& sums, Tight& inverse) {
  const Tight x = field256::Gather(sums.addend.x), y = field256::Gather(sums.addend.y);
  const Tight run_inverse = sums.runs_before * inverse;
  inverse = Run<kConstantTime>(sums, x) * inverse;
  const Tight slope = (y - sums.y) * run_inverse;
  Tight new_x = Tighten(Tighten(Square(slope) - sums.x) - x);
  Tight new_y = Tighten((x - new_x) * slope - y);
  if (kConstantTime || Any(sums.is_identity | sums.addend.is_identity)) {
    Overwrite(new_x, sums.is_identity, x);
    Overwrite(new_y, sums.is_identity, y);
    Overwrite(new_x, sums.addend.is_identity, sums.x);
    Overwrite(new_y, sums.addend.is_identity, sums.y);
    sums.is_identity &= sums.addend.is_identity;
  }
  sums.x = new_x;
  sums.y = new_y;
}

template <bool kConstantTime>
void Sum(const p256::TableView& table, std::span<const Uint256> scalars,
         std::span<p256::Point> products) {
  constexpr size_t kBatch = 1024;  // They share an inversion, and their sums fit the cache.
  std::vector<Sums> all(DivideRoundingUp(std::min(kBatch, scalars.size()), kWordLanes));
  std::vector<Copies> copies(all.size());
  for (size_t first = 0; first < scalars.size(); first += kBatch) {
    const auto batch = scalars.subspan(first, std::min(kBatch, scalars.size() - first));
    const size_t groups = DivideRoundingUp(batch.size(), kWordLanes);
    for (size_t g = 0; g < groups; ++g)
      Pick<kConstantTime>(table, 0, batch.subspan(g * kWordLanes), all[g].addend, copies[g]);
    for (size_t g = 0; g < groups; ++g) {
      all[g].x = field256::Gather(all[g].addend.x);
      all[g].y = field256::Gather(all[g].addend.y);
      all[g].is_identity = all[g].addend.is_identity;
      Pick<kConstantTime>(table, 1, batch.subspan(g * kWordLanes), all[g].addend, copies[g]);
    }
    for (size_t window = 1; window < table.windows; ++window) {
      Tight runs = field256::One();
      for (size_t g = 0; g < groups; ++g) {
        all[g].runs_before = runs;
        runs = Run<kConstantTime>(all[g], field256::Gather(all[g].addend.x)) * runs;
      }
      Tight inverse = Invert(runs);
      for (size_t g = groups; g-- > 0;) {
        Add<kConstantTime>(all[g], inverse);
        if (window + 1 == table.windows) continue;
        Pick<kConstantTime>(table, window + 1, batch.subspan(g * kWordLanes), all[g].addend,
                            copies[g]);
      }
    }
    for (size_t g = 0; g < groups; ++g)
      Encode(all[g].x, all[g].y, products.subspan(first + g * kWordLanes));
  }
  if (all.empty()) return;
  sodium_memzero(all.data(), all.size() * sizeof(Sums));
  sodium_memzero(copies.data(), copies.size() * sizeof(Copies));
}

}  // namespace

void SumTableEntries(const p256::TableView& table, std::span<const Uint256> scalars,
                     std::span<p256::Point> products) {
  Sum<false>(table, scalars, products);
}

void SumTableEntriesInConstantTime(const p256::TableView& table, std::span<const Uint256> scalars,
                                   std::span<p256::Point> products) {
  Sum<true>(table, scalars, products);
}

UPSI_KERNEL_END
