// Multiples of points of P-256, one in each lane. No branch and no address depends on a scalar.

#include <sodium.h>

#include "group/field_p256_wide.h"
#include "group/p256_library.h"

UPSI_KERNEL_BEGIN
namespace {

using field256::Tight;

constexpr size_t kDigits = 64;

// The point (x / z², y / z³).
struct Jacobian {
  Tight x, y, z;
};

// The formulas are dbl-2001-b and add-1998-cmo-2 of the Explicit-Formulas Database.
Jacobian Double(const Jacobian& p) {
  const Tight delta = Square(p.z), gamma = Square(p.y);
  const Tight alpha = Multiple((p.x - delta) * Tighten(p.x + delta), 3);
  const Tight two_gamma = Multiple(gamma, 2), four_beta = (p.x + p.x) * two_gamma;
  const Tight x = Tighten(Square(alpha) - Multiple(four_beta, 2));
  const Tight y = Tighten((four_beta - x) * alpha - (two_gamma + two_gamma) * two_gamma);
  return {x, y, (p.y + p.y) * p.z};
}

// The two must differ in x, and neither may be the identity.
Jacobian Add(const Jacobian& p, const Jacobian& q) {
  const Tight pzz = Square(p.z), qzz = Square(q.z);
  const Tight u = p.x * qzz, s = p.y * q.z * qzz;
  const Tight h = Tighten(q.x * pzz - u), r = Tighten(q.y * p.z * pzz - s);
  const Tight hh = Square(h), hhh = h * hh, v = u * hh;
  const Tight x = Tighten(Square(r) - Tighten(hhh + Multiple(v, 2)));
  return {x, Tighten((v - x) * r - s * hhh), p.z * q.z * h};
}

UPSI_INLINE void Overwrite(Jacobian& p, Mask mask, const Jacobian& with) {
  Overwrite(p.x, mask, with.x);
  Overwrite(p.y, mask, with.y);
  Overwrite(p.z, mask, with.z);
}

UPSI_INLINE void NegateIf(Mask mask, Jacobian& p) { Overwrite(p.y, mask, Tighten(Tight{} - p.y)); }

// (2·nibble − 15)·P. The table holds P, 3·P, … 15·P, and all of it is read.
Jacobian LookUp(const Jacobian (&table)[8], Words nibble) {
  const Mask negative = (nibble >> 3) - 1;
  const Words index = (nibble ^ negative) & 7;
  Jacobian p = table[0];
  for (size_t k = 1; k < 8; ++k) Overwrite(p, Mask(index == k), table[k]);
  NegateIf(negative, p);
  return p;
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

Jacobian Multiply(std::span<const Uint256> scalars, const Jacobian& p) {
  Recoded k = {};
  Recode(scalars, k);
  Jacobian table[8] = {p};
  const Jacobian twice = Double(p);
  for (size_t i = 1; i < 8; ++i) table[i] = Add(table[i - 1], twice);

  Jacobian sum = LookUp(table, k.nibbles[kDigits - 1]);
  for (size_t i = kDigits - 1; i-- > 0;) {
    const Jacobian shifted = Double(Double(Double(Double(sum))));
    sum = Add(shifted, LookUp(table, k.nibbles[i]));
    if (i == 0) Overwrite(sum, k.ends_in_doubling, Double(shifted));
  }
  NegateIf(k.is_negated, sum);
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
  constexpr size_t kGroups = 16;  // They share an inversion.
  Jacobian results[kGroups];
  Tight z_before[kGroups];
  for (size_t first = 0; first < scalars.size(); first += kGroups * kWordLanes) {
    const size_t groups = std::min(kGroups, DivideRoundingUp(scalars.size() - first, kWordLanes));
    Tight all_z = field256::One();
    for (size_t g = 0, at = first; g < groups; ++g, at += kWordLanes) {
      results[g] = Multiply(scalars.subspan(at), Load(points.subspan(at)));
      z_before[g] = all_z;
      all_z = all_z * results[g].z;
    }
    Tight inverse = Invert(all_z);
    for (size_t g = groups; g-- > 0;) {
      const Tight w = inverse * z_before[g], ww = Square(w);
      inverse = inverse * results[g].z;
      Encode(results[g].x * ww, results[g].y * ww * w, products.subspan(first + g * kWordLanes));
    }
  }
  sodium_memzero(results, sizeof(results));
  sodium_memzero(z_before, sizeof(z_before));
}

UPSI_KERNEL_END
