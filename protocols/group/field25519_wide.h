// Integers modulo p = 2^255 − 19, one in each 64-bit lane of a vector, in constant time. Only for
// kernels: see core/simd.h.
//
// A value is ten limbs of 26 and 25 bits in turn, since vectors multiply 32 bits by 32. Sums are
// not carried. The type Field<kSize> says that no limb is above kSize times its width (and a
// little), so the compiler checks that no product can overflow.
#pragma once

#include "group/uint256.h"
#include "group/words_wide.h"

UPSI_KERNEL_BEGIN

inline constexpr size_t kLimbs = 10;

UPSI_INLINE constexpr size_t LimbBits(size_t i) { return 26 - i % 2; }
UPSI_INLINE constexpr size_t LimbStart(size_t i) { return (51 * i + 1) / 2; }
UPSI_INLINE constexpr uint64_t LimbMask(size_t i) { return (uint64_t{1} << LimbBits(i)) - 1; }

struct Limbs {
  Words limb[kLimbs];
};

template <int kSize>
struct Field : Limbs {};
using Reduced = Field<1>;

template <int kSize, int kFrom>
UPSI_INLINE Field<kSize> Widen(const Field<kFrom>& a) {
  static_assert(kFrom <= kSize);
  return {a};
}

// These two ignore bit 255.
UPSI_INLINE Reduced Constant(const Uint256& value) {
  Reduced a;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    a.limb[i] = Words{} + value.Bits(LimbStart(i), LimbBits(i));
  }
  return a;
}

inline void SetLane(Reduced& a, size_t lane, const uint8_t* little_endian) {
  Uint256 value;
  std::memcpy(value.limb.data(), little_endian, sizeof(value));
  for (size_t i = 0; i < kLimbs; ++i) a.limb[i][lane] = value.Bits(LimbStart(i), LimbBits(i));
}

// `a` comes from Canonical.
inline void GetLane(const Reduced& a, size_t lane, uint8_t* little_endian) {
  std::array<uint64_t, 5> words = {};
  for (size_t i = 0; i < kLimbs; ++i) {
    const Uint128 placed = Uint128{a.limb[i][lane]} << (LimbStart(i) % 64);
    words[LimbStart(i) / 64] |= static_cast<uint64_t>(placed);
    words[LimbStart(i) / 64 + 1] |= static_cast<uint64_t>(placed >> 64);
  }
  std::memcpy(little_endian, words.data(), sizeof(Uint256));
}

template <int kA, int kB>
UPSI_INLINE Field<kA + kB> operator+(const Field<kA>& a, const Field<kB>& b) {
  Field<kA + kB> sum;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) sum.limb[i] = a.limb[i] + b.limb[i];
  return sum;
}

// A multiple of p keeps every limb positive.
template <int kSize>
UPSI_INLINE Field<kSize + 1> operator-(const Field<kSize>& a) {
  Field<kSize + 1> negative;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    negative.limb[i] = (kSize + 1) * (LimbMask(i) - (i == 0 ? 18 : 0)) - a.limb[i];
  }
  return negative;
}

template <int kA, int kB>
UPSI_INLINE Field<kA + kB + 1> operator-(const Field<kA>& a, const Field<kB>& b) {
  return a + -b;
}

template <int kA, int kB>
UPSI_INLINE Field<std::max(kA, kB)> Select(Mask mask, const Field<kA>& if_zero,
                                           const Field<kB>& if_ones) {
  Field<std::max(kA, kB)> chosen;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    chosen.limb[i] = if_zero.limb[i] ^ ((if_zero.limb[i] ^ if_ones.limb[i]) & mask);
  }
  return chosen;
}

UPSI_INLINE Words Times19(Words a) { return a + (a << 1) + (a << 4); }

// Moves what limb i has beyond its width to the next. 2^255 is 19.
UPSI_INLINE void CarryLimb(Limbs& a, size_t i) {
  const Words carry = a.limb[i] >> LimbBits(i);
  a.limb[i] &= LimbMask(i);
  a.limb[(i + 1) % kLimbs] += i + 1 == kLimbs ? Times19(carry) : carry;
}

// Takes limbs of up to 64 bits, in two chains side by side.
UPSI_INLINE Reduced Carry(const Limbs& limbs) {
  Reduced a = {limbs};
  UPSI_UNROLL for (size_t i = 0; i <= kLimbs / 2; ++i) {
    CarryLimb(a, i);
    CarryLimb(a, (i + kLimbs / 2) % kLimbs);
  }
  return a;
}

// Two odd limbs have half a bit each to spare, which doubles their product.
[[gnu::noinline]] inline Reduced MultiplyLimbs(const Limbs& a, const Limbs& b) {
  Words wrapped[kLimbs];
  UPSI_UNROLL for (size_t j = 1; j < kLimbs; ++j) wrapped[j] =
      MultiplyWords(b.limb[j], Words{} + 19);
  Limbs product = {};
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    UPSI_UNROLL for (size_t j = 0; j < kLimbs; ++j) {
      Words& sum = product.limb[(i + j) % kLimbs];
      sum += MultiplyWords(a.limb[i] << (i & j & 1), i + j < kLimbs ? b.limb[j] : wrapped[j]);
      KeepInRegister(sum);
    }
  }
  return Carry(product);
}

// For the hottest loops, where the argument can stay in registers.
template <int kSize>
UPSI_INLINE Reduced SquareInline(const Field<kSize>& a) {
  static_assert(kSize <= 3);
  Words wrapped[kLimbs];
  UPSI_UNROLL for (size_t j = kLimbs / 2; j < kLimbs; ++j) {
    wrapped[j] = MultiplyWords(a.limb[j], Words{} + 19);
  }
  Limbs square = {};
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    UPSI_UNROLL for (size_t j = i; j < kLimbs; ++j) {
      Words& sum = square.limb[(i + j) % kLimbs];
      sum += MultiplyWords(a.limb[i] << ((i & j & 1) + (i == j ? 0 : 1)),
                           i + j < kLimbs ? a.limb[j] : wrapped[j]);
      KeepInRegister(sum);
    }
  }
  return Carry(square);
}

[[gnu::noinline]] inline Reduced SquareLimbs(const Limbs& a) { return SquareInline(Field<3>{a}); }

// 19 times a limb of b must fit 32 bits, and a sum is below 2^59 · kA · kB.
template <int kA, int kB>
UPSI_INLINE Reduced operator*(const Field<kA>& a, const Field<kB>& b) {
  static_assert(kB <= 3 && kA * kB <= 24);
  return MultiplyLimbs(a, b);
}

template <int kSize>
UPSI_INLINE Reduced Square(const Field<kSize>& a) {
  static_assert(kSize <= 3);
  return SquareLimbs(a);
}

// factor·a + b, for a factor below 2^32.
template <int kA, int kB>
UPSI_INLINE Reduced MultiplyAdd(uint32_t factor, const Field<kA>& a, const Field<kB>& b) {
  static_assert(kA <= 32);
  Limbs sum;
  UPSI_UNROLL for (size_t i = 0; i < kLimbs; ++i) {
    sum.limb[i] = MultiplyWords(a.limb[i], Words{} + factor) + b.limb[i];
  }
  return Carry(sum);
}

// The one form that is below p.
inline Reduced Canonical(const Limbs& limbs) {
  Reduced a = Carry(limbs);
  Words over = Words{} + 19;  // In the end 1 if a + 19 reaches 2^255.
  for (size_t i = 0; i < kLimbs; ++i) over = (a.limb[i] + over) >> LimbBits(i);
  a.limb[0] += Times19(over);
  for (size_t i = 0; i + 1 < kLimbs; ++i) CarryLimb(a, i);
  a.limb[kLimbs - 1] &= LimbMask(kLimbs - 1);
  return a;
}

inline Mask IsZero(const Limbs& a) {
  Words any = {};
  for (const Words limb : Canonical(a).limb) any |= limb;
  return Mask(any == 0);
}

// RFC 9496 calls the odd values negative.
inline Mask IsNegative(const Limbs& a) { return -(Canonical(a).limb[0] & 1); }

inline Reduced Absolute(const Reduced& a) { return Carry(Select(IsNegative(a), a, -a)); }

// a^(2^count) · b. The squares stay in registers, as each waits for the one before.
[[gnu::noinline]] inline Reduced ShiftIn(Reduced a, size_t count, const Reduced& b) {
  for (size_t i = 0; i < count; ++i) a = SquareInline(a);
  return a * b;
}

// a^((p − 5) / 8). That exponent is 250 ones, a zero and a one.
inline Reduced EighthPower(const Reduced& a) {
  const Reduced ones2 = ShiftIn(a, 1, a);
  const Reduced ones5 = ShiftIn(ShiftIn(ones2, 2, ones2), 1, a);
  const Reduced ones10 = ShiftIn(ones5, 5, ones5);
  const Reduced ones20 = ShiftIn(ones10, 10, ones10);
  const Reduced ones50 = ShiftIn(ShiftIn(ones20, 20, ones20), 10, ones10);
  const Reduced ones100 = ShiftIn(ones50, 50, ones50);
  return ShiftIn(ShiftIn(ShiftIn(ones100, 100, ones100), 50, ones50), 2, a);
}

// a^(p − 2).
inline Reduced Invert(const Reduced& a) { return ShiftIn(EighthPower(a), 3, Square(a) * a); }

UPSI_KERNEL_END
