// Multiples of points of P-256 and powers in its field, one in each lane. No branch and no address
// depends on a scalar or a value.

#include <sodium.h>

#include <bit>

#include "group/field_p256_wide.h"
#include "group/p256_batch.h"

UPSI_KERNEL_BEGIN
namespace {

using field256::Loose, field256::Tight;
using field256::Plus, field256::Squared, field256::Times;

constexpr size_t kDigits = 64, kTableSize = 8;

// The point (x / z², y / z³).
struct alignas(64) Jacobian {
  Tight x, y, z;
};

struct Addend {
  Tight x;
  Loose y;
};

// The formulas are dbl-2001-b of the Explicit-Formulas Database. Both y and z come out negated,
// which is the same point.
Jacobian Double(const Jacobian& p) {
  const Tight delta = Square(p.z), two_gamma = Evaluate(Squared<2>{p.y});
  const Tight third = (p.x - delta) * (p.x + delta), four_beta = (p.x + p.x) * two_gamma;
  const Tight alpha = Multiple(third, 3);
  const Tight z = -(p.y + p.y) * p.z;
  const Tight x = Evaluate(Squared<>{alpha}, Plus{-(four_beta + four_beta)});
  return {x, Evaluate(Times{x - four_beta, alpha}, Squared<2>{two_gamma}), z};
}

// The formulas are madd-2004-hmv. The two must differ in x, and neither may be the identity.
Jacobian Add(const Jacobian& p, const Addend& q) {
  const Loose minus_y = -p.y;
  const Tight zz = Square(p.z), zzz = zz * p.z;
  const Tight h = Evaluate(Times<Loose, Tight>{q.x, zz}, Plus{-p.x});
  const Tight r = Evaluate(Times{q.y, zzz}, Plus{minus_y});
  const Tight hh = Square(h), hhh = h * hh, v = p.x * hh;
  const Tight x = Evaluate(Squared<>{r}, Plus{-hhh}, Plus{-(v + v)});
  return {x, Evaluate(Times{v - x, r}, Times{minus_y, hhh}), p.z * h};
}

// Makes every z one, with one inversion for all. No point may be the identity.
void Normalize(std::span<Jacobian> points) {
  struct alignas(64) Product : Tight {};
  WipedArray<Product> z_before(points.size());
  Tight all_z = field256::One();
  for (size_t i = 0; i < points.size(); ++i) {
    z_before[i] = {all_z};
    all_z = all_z * points[i].z;
  }
  Tight inverse = Invert(all_z);
  for (size_t i = points.size(); i-- > 0;) {
    Jacobian& p = points[i];
    const Tight w = inverse * z_before[i], ww = Square(w);
    inverse = inverse * p.z;
    p = {p.x * ww, p.y * w * ww, field256::One()};
  }
}

// P, 3·P, … 15·P, where the z of P is one.
void FillTable(const Jacobian& p, std::span<Jacobian> table) {
  table[0] = p;
  for (size_t i = 1; i < kTableSize; ++i) {
    // 2·i·P is the double of an earlier entry, once or more.
    Jacobian even = table[(i >> std::countr_zero(i)) / 2];
    for (int k = 0; k <= std::countr_zero(i); ++k) even = Double(even);
    table[i] = Add(even, {p.x, p.y});
  }
}

// (2·nibble − 15)·P, from a normalized table. All of it is read.
Addend LookUp(std::span<const Jacobian> table, Words nibble) {
  const Mask negative = (nibble >> 3) - 1;
  const Words index = (nibble ^ negative) & 7;
  Mask is[kTableSize];
  for (size_t k = 0; k < kTableSize; ++k) is[k] = Mask(index == k);
  Tight x, y;
  UPSI_UNROLL for (size_t i = 0; i < field256::kLimbs; ++i) {
    x.limb[i] = y.limb[i] = Words{};
    UPSI_UNROLL for (size_t k = 0; k < kTableSize; ++k) {
      x.limb[i] |= table[k].x.limb[i] & is[k];
      y.limb[i] |= table[k].y.limb[i] & is[k];
    }
  }
  Addend q = {x, y};
  Overwrite(q.y, negative, -y);
  return q;
}

// An odd k is the sum of 16^i · (2·n_i − 15), where the n_i are the nibbles of (k − 1) / 2 + 2^255
// (Joye and Tunstall, Africacrypt 2009). So no digit is zero, and no partial sum is. An even
// scalar is replaced by its negative, which is odd.
struct Recoded {
  Words nibbles[kDigits];
  Mask is_negated;
  // The summands of an addition are a·P and d·P with |d| < 16 ≤ a. They meet only in the last one
  // for k = q − 2, which is (q − 1)·P − P.
  Mask ends_in_doubling;
};

// The lanes beyond the end repeat the last scalar.
void Recode(std::span<const Uint256> scalars, Recoded& recoded) {
  for (size_t lane = 0; lane < kWordLanes; ++lane) {
    const Uint256& scalar = scalars[std::min(lane, scalars.size() - 1)];
    const uint64_t is_even = 1 - scalar.Bits(0, 1);
    const Uint256 k = Select(is_even, scalar, p256::Scalars::Subtract({}, scalar));
    for (size_t i = 0; i < kDigits; ++i) recoded.nibbles[i][lane] = k.Bits(4 * i + 1, 4);
    recoded.is_negated[lane] = -is_even;
    recoded.ends_in_doubling[lane] = -static_cast<uint64_t>(p256::Scalars::Add(k, {{2}}).IsZero());
  }
  recoded.nibbles[kDigits - 1] |= 8;
}

Jacobian Multiply(std::span<const Uint256> scalars, std::span<const Jacobian> table) {
  Recoded k = {};
  Recode(scalars, k);
  const Addend top = LookUp(table, k.nibbles[kDigits - 1]);
  Jacobian sum = {top.x, Tighten(top.y), field256::One()};
  for (size_t i = kDigits - 1; i-- > 0;) {
    const Jacobian shifted = Double(Double(Double(Double(sum))));
    sum = Add(shifted, LookUp(table, k.nibbles[i]));
    if (i > 0) continue;
    const Jacobian doubled = Double(shifted);
    Overwrite(sum.x, k.ends_in_doubling, doubled.x);
    Overwrite(sum.y, k.ends_in_doubling, doubled.y);
    Overwrite(sum.z, k.ends_in_doubling, doubled.z);
  }
  Overwrite(sum.y, k.is_negated, Tighten(-sum.y));
  sodium_memzero(&k, sizeof(k));
  return sum;
}

// The lanes beyond the end repeat the last point.
Jacobian Load(std::span<const p256::Affine> points) {
  p256::Affine wider[kWordLanes];
  const Uint256 *x[kWordLanes], *y[kWordLanes];
  for (size_t lane = 0; lane < kWordLanes; ++lane) {
    wider[lane] = p256::ToWiderForm(points[std::min(lane, points.size() - 1)]);
    x[lane] = &wider[lane].x;
    y[lane] = &wider[lane].y;
  }
  return {field256::Gather(x), field256::Gather(y), field256::One()};
}

}  // namespace

void MultiplyOnP256(std::span<const Uint256> scalars, std::span<const p256::Affine> points,
                    std::span<p256::Point> products) {
  constexpr size_t kBatch = 128;  // They share two inversions.
  for (size_t first = 0; first < scalars.size(); first += kBatch) {
    const size_t groups = DivideRoundingUp(std::min(kBatch, scalars.size() - first), kWordLanes);
    WipedArray<Jacobian> tables(groups * kTableSize), results(groups);
    for (size_t g = 0; g < groups; ++g) {
      FillTable(Load(points.subspan(first + g * kWordLanes)),
                std::span(tables).subspan(g * kTableSize));
    }
    Normalize(tables);
    for (size_t g = 0; g < groups; ++g) {
      results[g] = Multiply(scalars.subspan(first + g * kWordLanes),
                            std::span(tables).subspan(g * kTableSize));
    }
    Normalize(results);
    for (size_t g = 0; g < groups; ++g) {
      Encode(results[g].x, results[g].y, products.subspan(first + g * kWordLanes));
    }
  }
}

void QuarterPowersOnP256(std::span<Uint256> values) {
  for (size_t first = 0; first < values.size(); first += kWordLanes) {
    const Uint256* lanes[kWordLanes];
    for (size_t lane = 0; lane < kWordLanes; ++lane) {
      lanes[lane] = &values[std::min(first + lane, values.size() - 1)];
    }
    // Products with 2^266 and 2^256 lead to the vectors' Montgomery form and back.
    const Tight a =
        field256::Gather(lanes) *
        field256::Constant({{0x400, 0xfffffc0000000000, 0xffffffffffffffff, 0x3fffffffbff}});
    const Tight power = QuarterPower(a) * field256::Constant(p256::Field::One());
    for (size_t lane = 0; lane < std::min(kWordLanes, values.size() - first); ++lane) {
      values[first + lane] = Canonical(power, lane);
    }
  }
}

UPSI_KERNEL_END
