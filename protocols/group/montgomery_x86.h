// The hot operations of group/montgomery.h for x86-64. From intrinsics, GCC moves every carry
// through a register and every limb through memory, which takes three times as long. Limbs are
// separate variables here so that they stay in registers.
#pragma once

#include "group/uint256.h"

namespace upsi::x86 {

// The five limbs of a·digit. It needs BMI2, whose multiplication leaves the carry alone.
[[gnu::always_inline]] inline void Row(const Uint256& a, uint64_t digit, uint64_t& r0, uint64_t& r1,
                                       uint64_t& r2, uint64_t& r3, uint64_t& r4) {
  asm("mulx (%[a]), %0, %1\n"
      "mulx 8(%[a]), %4, %2\n"
      "add %4, %1\n"
      "mulx 16(%[a]), %4, %3\n"
      "adc %4, %2\n"
      "mulx 24(%[a]), %[digit], %4\n"
      "adc %[digit], %3\n"
      "adc $0, %4"
      : "=&r"(r0), "=&r"(r1), "=&r"(r2), "=&r"(r3), "=&r"(r4), [digit] "+&d"(digit)
      : [a] "r"(&a), "m"(a)
      : "cc");
}

// a += b. The carry is added to `above`.
[[gnu::always_inline]] inline void Add(uint64_t& a0, uint64_t& a1, uint64_t& a2, uint64_t& a3,
                                       uint64_t& above, uint64_t b0, uint64_t b1, uint64_t b2,
                                       uint64_t b3) {
  asm("add %5, %0\n"
      "adc %6, %1\n"
      "adc %7, %2\n"
      "adc %8, %3\n"
      "adc $0, %4"
      : "+&r"(a0), "+&r"(a1), "+&r"(a2), "+&r"(a3), "+&r"(above)
      : "re"(b0), "re"(b1), "re"(b2), "re"(b3)
      : "cc");
}

// a − b, plus the modulus if that borrows from `above` too, which is 0 or 1.
template <Uint256 kModulus>
[[gnu::always_inline]] inline Uint256 Subtract(uint64_t a0, uint64_t a1, uint64_t a2, uint64_t a3,
                                               uint64_t above, const Uint256& b) {
  asm("sub (%[b]), %0\n"
      "sbb 8(%[b]), %1\n"
      "sbb 16(%[b]), %2\n"
      "sbb 24(%[b]), %3\n"
      "sbb $0, %4"
      : "+&r"(a0), "+&r"(a1), "+&r"(a2), "+&r"(a3), "+&r"(above)
      : [b] "r"(&b), "m"(b)
      : "cc");
  const uint64_t mask = above;  // All ones, or zero.
  const auto [m0, m1, m2, m3] = kModulus.limb;
  Add(a0, a1, a2, a3, above, m0 & mask, m1 & mask, m2 & mask, m3 & mask);
  return {{a0, a1, a2, a3}};
}

template <Uint256 kModulus, uint64_t kNegativeInverse>
[[gnu::always_inline]] inline Uint256 MontgomeryMultiply(const Uint256& a, const Uint256& b) {
  static constexpr Uint256 kInMemory = kModulus;
  const auto [m0, m1, m2, m3] = kModulus.limb;
  uint64_t s0 = 0, s1 = 0, s2 = 0, s3 = 0, s4 = 0, r0 = 0, r1 = 0, r2 = 0, r3 = 0, r4 = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    // The fifth limb of a row is below 2^64 − 1, so it has room for a carry.
    uint64_t s5 = 0;
    if (i == 0) {
      Row(a, b.limb[0], s0, s1, s2, s3, s4);
    } else {
      Row(a, b.limb[i], r0, r1, r2, r3, r4);
      Add(s0, s1, s2, s3, r4, r0, r1, r2, r3);
      asm("add %2, %0\nadc $0, %1" : "+&r"(s4), "+&r"(s5) : "r"(r4) : "cc");
    }
    const uint64_t q = s0 * kNegativeInverse;
    if (m0 == ~uint64_t{0} && m1 == 0xffffffff && m2 == 0) {
      // P-256's prime: these limbs are 2^96 − 1, so their product with q clears s0 and adds q·2^96.
      asm("mulx %3, %0, %1" : "=r"(r0), "=r"(r1) : "d"(q), "m"(kInMemory.limb[3]));
      Add(s1, s2, s3, s4, s5, q << 32, q >> 32, r0, r1);
    } else {
      Row(kInMemory, q, r0, r1, r2, r3, r4);
      Add(s0, s1, s2, s3, r4, r0, r1, r2, r3);
      asm("add %2, %0\nadc $0, %1" : "+&r"(s4), "+&r"(s5) : "r"(r4) : "cc");
    }
    s0 = s1, s1 = s2, s2 = s3, s3 = s4, s4 = s5;
  }
  return Subtract<kModulus>(s0, s1, s2, s3, s4, kInMemory);
}

}  // namespace upsi::x86
