// The sums of group/p256_base_table.h, one in each lane. With kConstantTime, no branch and no
// address depends on a scalar.

#include "group/field_p256_wide.h"
#include "group/p256_base_table.h"

UPSI_KERNEL_BEGIN
namespace {

using field256::Loose, field256::Tight;
using field256::Plus, field256::Squared, field256::Times;
using p256::Affine;

// Where `is_identity` is set, the coordinates mean nothing.
struct Points {
  Tight x, y;
  Mask is_identity;
};

struct alignas(64) Group {
  Points sum, addend;
  Tight runs_before;  // The product of the runs of all groups before this one.
  Words scalar[4];
  Mask is_negated;
};

UPSI_INLINE bool Any(Mask mask) {
  uint64_t any = 0;
  UPSI_UNROLL for (size_t lane = 0; lane < kWordLanes; ++lane) any |= mask[lane];
  return any != 0;
}

// The lanes beyond the end repeat the last scalar. In constant time, a scalar of 256 bits is
// replaced by its negative, so that the top window needs no carry.
template <bool kConstantTime>
void SetScalars(std::span<const Uint256> scalars, Group& group) {
  for (size_t lane = 0; lane < kWordLanes; ++lane) {
    const Uint256& scalar = scalars[std::min(lane, scalars.size() - 1)];
    const uint64_t negate = kConstantTime ? scalar.Bits(255, 1) : 0;
    const Uint256 k =
        kConstantTime ? Select(negate, scalar, p256::Scalars::Subtract({}, scalar)) : scalar;
    for (size_t i = 0; i < 4; ++i) group.scalar[i][lane] = k.limb[i];
    group.is_negated[lane] = -negate;
  }
}

// As Uint256::Bits.
UPSI_INLINE Words Bits(const Words (&scalar)[4], size_t first, size_t count) {
  const size_t i = first / 64, shift = first % 64;
  Words bits = scalar[i] >> shift;
  if (shift + count > 64 && i < 3) bits |= scalar[i + 1] << (64 - shift);
  return bits & ((uint64_t{1} << count) - 1);
}

UPSI_INLINE const Affine* Row(const p256::TableView& table, size_t window) {
  return &table.entries[window << table.window_bits];
}

UPSI_INLINE void Prefetch(const p256::TableView& table, size_t window, const Group& group) {
  const Words digit = Bits(group.scalar, window * table.window_bits, table.window_bits);
  UPSI_UNROLL for (size_t lane = 0; lane < kWordLanes; ++lane) {
    __builtin_prefetch(Row(table, window) + digit[lane]);
  }
}

// The entries that one window of each scalar picks.
void Index(const p256::TableView& table, size_t window, const Group& group, Points& picked) {
  const Words digit = Bits(group.scalar, window * table.window_bits, table.window_bits);
  const Uint256 *x[kWordLanes], *y[kWordLanes];
  UPSI_UNROLL for (size_t lane = 0; lane < kWordLanes; ++lane) {
    x[lane] = &Row(table, window)[digit[lane]].x;
    y[lane] = &Row(table, window)[digit[lane]].y;
  }
  picked.x = field256::Gather(x);
  picked.y = field256::Gather(y);
  picked.is_identity = Mask(digit == 0);
}

// The same in constant time. Booth's digits run from −2^(w − 1) to 2^(w − 1), so that only half of
// a row is read: a window's top bit counts as negative, and once more in the next window.
void Scan(const p256::TableView& table, size_t window, const Group& group, Points& picked) {
  const size_t w = table.window_bits, first = window * w;
  const Words bits = Bits(group.scalar, first, w), top = bits >> (w - 1);
  const Words digit =
      bits - (top << w) + (window == 0 ? Words{} : Bits(group.scalar, first - 1, 1));
  const Mask negative = -top;
  Words distance = (digit ^ negative) - negative, x[4] = {}, y[4] = {};
  for (const Affine& entry : std::span(Row(table, window) + 1, size_t{1} << (w - 1))) {
    distance -= 1;
    const Mask is_picked = Mask(distance == 0);
    UPSI_UNROLL for (size_t i = 0; i < 4; ++i) {
      x[i] |= is_picked & entry.x.limb[i];
      y[i] |= is_picked & entry.y.limb[i];
    }
  }
  picked.x = field256::FromWords(x);
  picked.y = field256::FromWords(y);
  Overwrite(picked.y, negative ^ group.is_negated, Tighten(-picked.y));
  picked.is_identity = Mask(digit == 0);
}

// The difference in x, or 1 where there is no chord.
template <bool kConstantTime>
UPSI_INLINE Loose Run(const Group& group) {
  Loose run = group.addend.x - group.sum.x;
  const Mask no_chord = group.sum.is_identity | group.addend.is_identity;
  if (kConstantTime || Any(no_chord)) Overwrite(run, no_chord, field256::One());
  return run;
}

// Adds the addend by the chord rule. `inverse` is that of all runs up to this one, and becomes that
// of those before it.
template <bool kConstantTime>
UPSI_INLINE void Add(Group& group, Tight& inverse) {
  Points& p = group.sum;
  const Points& q = group.addend;
  const Tight run_inverse = group.runs_before * inverse;
  inverse = Run<kConstantTime>(group) * inverse;
  const Tight slope = (q.y - p.y) * run_inverse;
  Tight x = Evaluate(Squared<>{slope}, Plus{-(p.x + q.x)});
  Tight y = Evaluate(Times{q.x - x, slope}, Plus{-q.y});
  if (kConstantTime || Any(p.is_identity | q.is_identity)) {
    Overwrite(x, p.is_identity, q.x);
    Overwrite(y, p.is_identity, q.y);
    Overwrite(x, q.is_identity, p.x);
    Overwrite(y, q.is_identity, p.y);
    p.is_identity &= q.is_identity;
  }
  p.x = x;
  p.y = y;
}

template <bool kConstantTime>
void Sum(const p256::TableView& table, std::span<const Uint256> scalars,
         std::span<p256::Point> products) {
  constexpr size_t kBatch = 1024;  // They share an inversion, and their sums fit the cache.
  constexpr auto kPick = kConstantTime ? Scan : Index;
  WipedArray<Group> all(DivideRoundingUp(std::min(kBatch, scalars.size()), kWordLanes));
  for (size_t first = 0; first < scalars.size(); first += kBatch) {
    const auto batch = scalars.subspan(first, std::min(kBatch, scalars.size() - first));
    const auto groups = std::span(all).first(DivideRoundingUp(batch.size(), kWordLanes));
    for (size_t g = 0; g < groups.size(); ++g) {
      SetScalars<kConstantTime>(batch.subspan(g * kWordLanes), groups[g]);
      if (!kConstantTime) Prefetch(table, 0, groups[g]);
    }
    for (Group& group : groups) {
      kPick(table, 0, group, group.sum);
      if (!kConstantTime) Prefetch(table, 1, group);
    }
    for (size_t window = 1; window < table.windows; ++window) {
      Tight runs = field256::One();
      for (Group& group : groups) {
        kPick(table, window, group, group.addend);
        group.runs_before = runs;
        runs = Run<kConstantTime>(group) * runs;
      }
      Tight inverse = Invert(runs);
      for (size_t g = groups.size(); g-- > 0;) {
        Add<kConstantTime>(groups[g], inverse);
        if (!kConstantTime && window + 1 < table.windows) Prefetch(table, window + 1, groups[g]);
      }
    }
    for (size_t g = 0; g < groups.size(); ++g) {
      Encode(groups[g].sum.x, groups[g].sum.y, products.subspan(first + g * kWordLanes));
    }
  }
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
