// Integers modulo the prime p of P-256, one in each 64-bit lane of a vector. Only for kernels: see
// core/simd.h.
//
// A value is nine limbs of 29 bits, in Montgomery form with R = 2^261. It need not be below p.
#pragma once

#include <bit>
#include <utility>

#include "group/p256.h"
#include "group/words_wide.h"

UPSI_KERNEL_BEGIN
namespace field256 {

inline constexpr size_t kLimbs = 9;
inline constexpr size_t kLimbBits = 29;
inline constexpr uint64_t kLimbMask = (uint64_t{1} << kLimbBits) - 1;
inline constexpr size_t kTopBits = 256 - kLimbBits * (kLimbs - 1);

// Each of these three is below kSize·4·p, with limbs below kSize·2^29.
struct Loose {
  static constexpr int kSize = 3;
  Words limb[kLimbs];
};
struct Twofold : Loose {
  static constexpr int kSize = 2;
};
struct Tight : Twofold {
  static constexpr int kSize = 1;
};

UPSI_INLINE constexpr uint64_t LimbOf(const Uint256& value, size_t i) {
  return value.Bits(kLimbBits * i, kLimbBits);
}

UPSI_INLINE Tight Constant(const Uint256& value) {
  Tight a;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) a.limb[i] = Words{} + LimbOf(value, i);
  return a;
}

// R, which is 1 in Montgomery form.
UPSI_INLINE Tight One() {
  return Constant({{0x20, 0xffffffe000000000, 0xffffffffffffffff, 0x1fffffffdf}});
}

template <size_t... kLane>
UPSI_INLINE Words GatherWord(const Uint256* const* values, size_t k,
                             std::index_sequence<kLane...> /*lanes*/) {
  return Words{values[kLane]->limb[k]...};
}

// Each lane holds 256 bits in four words, the lowest first.
UPSI_INLINE Tight FromWords(const Words* words) {
  Tight a;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    const size_t k = kLimbBits * i / 64, shift = kLimbBits * i % 64;
    a.limb[i] = words[k] >> shift;
    if (shift + kLimbBits > 64 && k < 3) a.limb[i] |= words[k + 1] << (64 - shift);
    a.limb[i] &= kLimbMask;
  }
  return a;
}

// Lane i gets *values[i].
UPSI_INLINE Tight Gather(const Uint256* const (&values)[kWordLanes]) {
  Words words[4];
  UPSI_UNROLL for (size_t k = 0; k < 4; ++k) {
    words[k] = GatherWord(values, k, std::make_index_sequence<kWordLanes>());
  }
  return FromWords(words);
}

// The lane modulo 2^256.
inline Uint256 GetLane(const Tight& a, size_t lane) {
  Uint256 value;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    const size_t k = kLimbBits * i / 64;
    const Uint128 placed = Uint128{a.limb[i][lane]} << (kLimbBits * i % 64);
    value.limb[k] |= static_cast<uint64_t>(placed);
    if (k < 3) value.limb[k + 1] |= static_cast<uint64_t>(placed >> 64);
  }
  return value;
}

// The residue below p of a lane that is below 2·p, as a product with a factor below p is.
inline Uint256 Canonical(const Tight& a, size_t lane) {
  const Uint256 low = GetLane(a, lane);
  Uint256 less = low;
  const uint64_t borrow = SubtractInPlace(less, p256::kPrime);
  return Select(borrow & ~(a.limb[kLimbs - 1][lane] >> kTopBits), less, low);
}

// Copies the lanes of the mask. The type of `a` must allow for the size of `with`.
UPSI_INLINE void Overwrite(Loose& a, Mask mask, const Loose& with) {
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) a.limb[i] ^= (a.limb[i] ^ with.limb[i]) & mask;
}

UPSI_INLINE Twofold operator+(const Tight& a, const Tight& b) {
  Twofold sum;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) sum.limb[i] = a.limb[i] + b.limb[i];
  return sum;
}

// A multiple of p from which a value of that size can be subtracted limb by limb: each limb has
// borrowed from the next.
template <int kSize>
inline constexpr std::array<uint64_t, kLimbs> kMinuend = [] {
  std::array<uint64_t, kLimbs> limbs = {};
  uint64_t carry = 0;
  for (size_t i = 0; i < kLimbs; ++i) {
    carry += (4 * kSize + 1) * p256::kPrime.Bits(kLimbBits * i, kLimbBits);
    limbs[i] =
        (carry & kLimbMask) + (i + 1 < kLimbs ? kSize << kLimbBits : 0) - (i > 0 ? kSize : 0);
    carry >>= kLimbBits;
  }
  return limbs;
}();

UPSI_INLINE Loose operator-(const Tight& a, const Tight& b) {
  Loose difference;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    difference.limb[i] = a.limb[i] + kMinuend<1>[i] - b.limb[i];
  }
  return difference;
}

UPSI_INLINE Loose operator-(const Twofold& a) {
  Loose negative;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) negative.limb[i] = kMinuend<2>[i] - a.limb[i];
  return negative;
}

UPSI_INLINE Tight Carry(const Words* limbs) {
  Tight a;
  Words sum = limbs[0];
  UPSI_UNROLL for (size_t i = 0; i + 1 < kLimbs; ++i) {
    a.limb[i] = sum & kLimbMask;
    sum = limbs[i + 1] + (sum >> kLimbBits);
  }
  a.limb[kLimbs - 1] = sum;
  return a;
}

// Limb i of the same residue below 1.01·p, not carried. It puts 2^256 − p for each 2^256 that the
// top limb holds.
UPSI_INLINE Words FoldedLimb(const Loose& a, size_t i) {
  constexpr Uint256 kExcess = {{1, 0xffffffff00000000, 0xffffffffffffffff, 0xfffffffe}};
  const Words over = a.limb[kLimbs - 1] >> kTopBits;
  if (i == kLimbs - 1) return a.limb[i] & ((uint64_t{1} << kTopBits) - 1);
  if (LimbOf(kExcess, i) == 0) return a.limb[i];
  return a.limb[i] + MultiplyWords(over, Words{} + LimbOf(kExcess, i));
}

UPSI_INLINE Tight Tighten(const Loose& a) {
  Words folded[kLimbs];
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) folded[i] = FoldedLimb(a, i);
  return Carry(folded);
}

// The factor is at most 3.
UPSI_INLINE Tight Multiple(const Tight& a, uint64_t factor) {
  Loose multiple;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) multiple.limb[i] =
      MultiplyWords(a.limb[i], Words{} + factor);
  return Tighten(multiple);
}

// Montgomery's reduction clears column k by adding q·p there. As p = −1 + 2^96 + 2^192 + (2^256 −
// 2^224), that q is the column's own low bits, and four later columns get a share of it. This
// takes column k and the carry into it, stores its limb, and returns the carry out.
UPSI_INLINE Words Reduce(size_t k, Words sum, Words (&limbs)[2 * kLimbs], Words carry = Words{}) {
  UPSI_UNROLL for (size_t j = kLimbs - 1; j >= 3; --j) {
    const uint64_t factor = j == 3 ? 1 << 9 : j < 6 ? 0 : LimbOf(p256::kPrime, j);
    if (factor == 0 || k < j || k - j >= kLimbs) continue;
    const Words q = limbs[k - j];
    // A shift relieves x86's multipliers, whereas NEON multiplies and adds in one instruction.
    const bool shifts = std::has_single_bit(factor) && kWordLanes > 2;
    sum += shifts ? q << std::countr_zero(factor) : MultiplyWords(q, Words{} + factor);
    KeepInRegister(sum);
  }
  sum += carry;  // Last, so that the next column waits for one addition only.
  limbs[k] = sum & kLimbMask;
  return sum >> kLimbBits;
}

UPSI_INLINE Tight UpperHalf(const Words (&limbs)[2 * kLimbs], Words carry) {
  Tight a;
  UPSI_UNROLL for (size_t i = 0; i + 1 < kLimbs; ++i) a.limb[i] = limbs[kLimbs + i];
  a.limb[kLimbs - 1] = carry;
  return a;
}

// The terms of Evaluate. Before the division by R, a term is below kBound·p², and Column(k) is its
// share of limb k.
template <class A, class B>
struct Times {
  static constexpr int kBound = 16 * A::kSize * B::kSize;

  UPSI_INLINE Words Column(size_t k) const {
    Words sum = {};
    UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
      if (k < i || k - i >= kLimbs) continue;
      sum += MultiplyWords(a.limb[i], b.limb[k - i]);
      KeepInRegister(sum);
    }
    return sum;
  }

  const A& a;
  const B& b;
};
template <class A, class B>
Times(A, B) -> Times<A, B>;

// kFactor·a².
template <int kFactor = 1>
struct Squared {
  static_assert(kFactor == 1 || kFactor == 2);
  static constexpr int kBound = 16 * kFactor;

  UPSI_INLINE Words Column(size_t k) const {
    Words sum = {};
    UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
      if (k < 2 * i || k - i >= kLimbs) continue;
      sum += MultiplyWords(a.limb[i] << (kFactor - (k == 2 * i ? 1 : 0)), a.limb[k - i]);
      KeepInRegister(sum);
    }
    return sum;
  }

  const Tight& a;
};

struct Plus {
  static constexpr int kBound = 33;

  UPSI_INLINE Words Column(size_t k) const {
    return k < kLimbs ? Words{} : FoldedLimb(a, k - kLimbs);
  }

  const Loose& a;
};

// The sum of the terms, for one reduction and one chain of carries. It is below 96·p² / R + p,
// which is below 4·p. The same bound keeps a column below 9·6·2^58 + 2^59 < 2^64.
template <class... Terms>
[[gnu::noinline]] Tight Evaluate(Terms... terms) {
  static_assert((Terms::kBound + ...) <= 96);
  Words limbs[2 * kLimbs], carry = {};
  UPSI_UNROLL for (size_t k = 0; k + 1 < 2 * kLimbs; ++k) {
    carry = Reduce(k, (terms.Column(k) + ...), limbs, carry);
  }
  return UpperHalf(limbs, (terms.Column(2 * kLimbs - 1) + ...) + carry);
}

UPSI_INLINE Tight operator*(const Loose& a, const Twofold& b) { return Evaluate(Times{a, b}); }
UPSI_INLINE Tight Square(const Tight& a) { return Evaluate(Squared<>{a}); }

// a^(2^count) · b.
inline Tight ShiftIn(Tight a, size_t count, const Tight& b) {
  for (size_t i = 0; i < count; ++i) a = Square(a);
  return a * b;
}

// a^((p − 3) / 4). That exponent is 32 ones, 31 zeros, a one, 96 zeros and 94 ones.
inline Tight QuarterPower(const Tight& a) {
  const Tight ones2 = ShiftIn(a, 1, a), ones3 = ShiftIn(ones2, 1, a);
  const Tight ones6 = ShiftIn(ones3, 3, ones3);
  const Tight ones15 = ShiftIn(ShiftIn(ones6, 6, ones6), 3, ones3);
  const Tight ones30 = ShiftIn(ones15, 15, ones15), ones32 = ShiftIn(ones30, 2, ones2);
  const Tight head = ShiftIn(ShiftIn(ones32, 32, a), 96 + 32, ones32);
  return ShiftIn(ShiftIn(head, 32, ones32), 30, ones30);
}

// a^(p − 2).
inline Tight Invert(const Tight& a) { return ShiftIn(QuarterPower(a), 2, a); }

// As many lanes as there are points for.
inline void Encode(const Tight& x, const Tight& y, std::span<p256::Point> points) {
  const Tight plain_x = x * Constant({{1}}), plain_y = y * Constant({{1}});
  for (size_t lane = 0; lane < std::min(kWordLanes, points.size()); ++lane) {
    points[lane] = p256::EncodePlain(Canonical(plain_x, lane), Canonical(plain_y, lane));
  }
}

}  // namespace field256
UPSI_KERNEL_END
