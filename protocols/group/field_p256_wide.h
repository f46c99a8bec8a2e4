// Integers modulo the prime p of P-256, one in each 64-bit lane of a vector. Only for kernels: see
// core/simd.h.
//
// A value is nine limbs of 29 bits, in Montgomery form with R = 2^261. It need not be below p.
#pragma once

#include <utility>

#include "group/p256.h"
#include "group/words_wide.h"

UPSI_KERNEL_BEGIN
namespace field256 {

inline constexpr size_t kLimbs = 9;
inline constexpr size_t kLimbBits = 29;
inline constexpr uint64_t kLimbMask = (uint64_t{1} << kLimbBits) - 1;

// Below 12·p, with limbs below 3·2^29.
struct Loose {
  Words limb[kLimbs];
};

// Below 4·p, with limbs below 2^29.
struct Tight : Loose {};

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

// Lane i gets *values[i].
UPSI_INLINE Tight Gather(const Uint256* const (&values)[kWordLanes]) {
  Words words[5] = {};
  UPSI_UNROLL for (size_t k = 0; k < 4; ++k) {
    words[k] = GatherWord(values, k, std::make_index_sequence<kWordLanes>());
  }
  Tight a;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    const size_t k = kLimbBits * i / 64, shift = kLimbBits * i % 64;
    a.limb[i] = words[k] >> shift;
    if (shift + kLimbBits > 64) a.limb[i] |= words[k + 1] << (64 - shift);
    a.limb[i] &= kLimbMask;
  }
  return a;
}

// The lane must be below 2^256.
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

// Copies the lanes of the mask.
UPSI_INLINE void Overwrite(Loose& a, Mask mask, const Tight& with) {
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) a.limb[i] ^= (a.limb[i] ^ with.limb[i]) & mask;
}

UPSI_INLINE Loose operator+(const Tight& a, const Tight& b) {
  Loose sum;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) sum.limb[i] = a.limb[i] + b.limb[i];
  return sum;
}

// It adds 8·p, of which each limb has borrowed from the next, so that none falls below zero.
UPSI_INLINE Loose operator-(const Tight& a, const Tight& b) {
  Loose difference;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    const uint64_t eight_p = i == 0 ? (p256::kPrime.limb[0] << 3 & kLimbMask)
                                    : p256::kPrime.Bits(kLimbBits * i - 3, kLimbBits);
    const uint64_t borrowed = (i + 1 < kLimbs ? kLimbMask + 1 : 0) - (i > 0 ? 1 : 0);
    difference.limb[i] = a.limb[i] + (eight_p + borrowed) - b.limb[i];
  }
  return difference;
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

// Puts 2^256 − p for each 2^256 that the top limb holds.
UPSI_INLINE Tight Tighten(Loose a) {
  constexpr Uint256 kExcess = {{1, 0xffffffff00000000, 0xffffffffffffffff, 0xfffffffe}};
  constexpr size_t kTopBits = 256 - kLimbBits * (kLimbs - 1);
  const Words over = a.limb[kLimbs - 1] >> kTopBits;
  a.limb[kLimbs - 1] &= (uint64_t{1} << kTopBits) - 1;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    if (LimbOf(kExcess, i) != 0) a.limb[i] += MultiplyWords(over, Words{} + LimbOf(kExcess, i));
  }
  return Carry(a.limb);
}

// The factor is at most 3.
UPSI_INLINE Tight Multiple(const Tight& a, uint64_t factor) {
  Loose multiple;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) multiple.limb[i] = a.limb[i] * factor;
  return Tighten(multiple);
}

// Montgomery's reduction clears column k by adding q·p there. As p = −1 + 2^96 + 2^192 + (2^256 −
// 2^224), that q is the column's own low bits, and four later columns get a share of it. This
// takes column k with the carry into it, and returns it with its shares, and the carry out.
UPSI_INLINE Words Reduce(size_t k, Words sum, Words (&limbs)[2 * kLimbs]) {
  UPSI_UNROLL for (size_t j = 3; j < kLimbs; ++j) {
    const uint64_t factor = j == 3 ? 1 << 9 : j < 6 ? 0 : LimbOf(p256::kPrime, j);
    if (factor == 0 || k < j || k - j >= kLimbs) continue;
    sum += MultiplyWords(limbs[k - j], Words{} + factor);
  }
  limbs[k] = sum & kLimbMask;
  return sum >> kLimbBits;
}

UPSI_INLINE Tight UpperHalf(const Words (&limbs)[2 * kLimbs], Words carry) {
  Tight a;
  UPSI_UNROLL for (size_t i = 0; i + 1 < kLimbs; ++i) a.limb[i] = limbs[kLimbs + i];
  a.limb[kLimbs - 1] = carry;
  return a;
}

// a·b / R, which is below 12·4·p / 32 + p. A column stays below 9·3·2^58 + 2^59 < 2^63.
[[gnu::noinline]] inline Tight operator*(const Loose& a, const Tight& b) {
  Words limbs[2 * kLimbs], carry = {};
  UPSI_UNROLL for (size_t k = 0; k + 1 < 2 * kLimbs; ++k) {
    Words sum = {};
    UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
      if (k < i || k - i >= kLimbs) continue;
      sum += MultiplyWords(a.limb[i], b.limb[k - i]);
      KeepInRegister(sum);
    }
    carry = Reduce(k, sum + carry, limbs);
  }
  return UpperHalf(limbs, carry);
}

[[gnu::noinline]] inline Tight Square(const Tight& a) {
  Words limbs[2 * kLimbs], carry = {};
  UPSI_UNROLL for (size_t k = 0; k + 1 < 2 * kLimbs; ++k) {
    Words sum = {};
    UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
      if (k <= 2 * i || k - i >= kLimbs) continue;
      sum += MultiplyWords(a.limb[i], a.limb[k - i]);
      KeepInRegister(sum);
    }
    sum += sum;
    if (k % 2 == 0) sum += MultiplyWords(a.limb[k / 2], a.limb[k / 2]);
    carry = Reduce(k, sum + carry, limbs);
  }
  return UpperHalf(limbs, carry);
}

// a^(2^count) · b.
inline Tight ShiftIn(Tight a, size_t count, const Tight& b) {
  for (size_t i = 0; i < count; ++i) a = Square(a);
  return a * b;
}

// a^(p − 2). That exponent is 32 ones, 31 zeros, a one, 96 zeros, 94 ones, a zero and a one.
inline Tight Invert(const Tight& a) {
  const Tight ones2 = ShiftIn(a, 1, a), ones3 = ShiftIn(ones2, 1, a);
  const Tight ones6 = ShiftIn(ones3, 3, ones3);
  const Tight ones15 = ShiftIn(ShiftIn(ones6, 6, ones6), 3, ones3);
  const Tight ones30 = ShiftIn(ones15, 15, ones15), ones32 = ShiftIn(ones30, 2, ones2);
  const Tight head = ShiftIn(ShiftIn(ones32, 32, a), 96 + 32, ones32);
  return ShiftIn(ShiftIn(ShiftIn(head, 32, ones32), 30, ones30), 2, a);
}

// As many lanes as there are points for. Leaving Montgomery form gives at most p, and Field::Add
// turns that into zero.
inline void Encode(const Tight& x, const Tight& y, std::span<p256::Point> points) {
  const Tight plain_x = x * Constant({{1}}), plain_y = y * Constant({{1}});
  for (size_t lane = 0; lane < std::min(kWordLanes, points.size()); ++lane) {
    points[lane] = p256::EncodePlain(p256::Field::Add(GetLane(plain_x, lane), {}),
                                     p256::Field::Add(GetLane(plain_y, lane), {}));
  }
}

}  // namespace field256
UPSI_KERNEL_END
