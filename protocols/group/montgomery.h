#pragma once

#include <span>
#include <vector>

#include "core/cpu.h"
#include "group/uint256.h"

#if defined(__aarch64__)
#include "group/montgomery_arm64.h"
#elif defined(__x86_64__)
#include "group/montgomery_x86.h"
#endif

namespace upsi {

// Constant-time arithmetic modulo a prime between 2^255 and 2^256, with R = 2^256. A value x "in
// Montgomery form" is x·R. Arguments and results are below the modulus, except where it is said.
// It exists because OpenSSL's BIGNUM costs several times as much at this size.
template <Uint256 kModulus>
class Montgomery {
 public:
  static constexpr bool IsReduced(Uint256 a) { return SubtractInPlace(a, kModulus) != 0; }

  static constexpr Uint256 Add(Uint256 a, const Uint256& b) {
    const uint64_t carry = AddInPlace(a, b);
    return ReduceOnce(a, carry);
  }

  static constexpr Uint256 Subtract(const Uint256& a, const Uint256& b) {
#if defined(__aarch64__)
    if (!std::is_constant_evaluated()) return arm64::Subtract(a, b, kModulus);
#elif defined(__x86_64__)
    if (!std::is_constant_evaluated()) {
      return x86::Subtract<kModulus>(a.limb[0], a.limb[1], a.limb[2], a.limb[3], 0, b);
    }
#endif
    Uint256 difference = a;
    const uint64_t borrow = SubtractInPlace(difference, b);
    AddInPlace(difference, Select(borrow, {}, kModulus));
    return difference;
  }

  // a·b / R. One of the two may be any 256-bit value.
  static Uint256 Multiply(const Uint256& a, const Uint256& b) {
#if defined(__aarch64__)
    return arm64::MontgomeryMultiply<kModulus, kNegativeInverse>(a, b);
#elif defined(__x86_64__)
    if (ActiveCodePath() == CodePath::kPortable) [[unlikely]] {
      return MultiplyPortably(a, b);
    }
    return x86::MontgomeryMultiply<kModulus, kNegativeInverse>(a, b);
#else
    return MultiplyPortably(a, b);
#endif
  }

  static Uint256 ToMontgomery(const Uint256& a) { return Multiply(a, kRSquared); }
  static Uint256 FromMontgomery(const Uint256& a) { return Multiply(a, {{1}}); }
  static constexpr Uint256 One() { return kR; }

  // Both in Montgomery form. The exponent is public.
  static Uint256 Power(const Uint256& base, const Uint256& exponent) {
    Uint256 power = One();
    for (size_t bit = 256; bit-- > 0;) {
      power = Multiply(power, power);
      if (exponent.Bits(bit, 1) != 0) power = Multiply(power, base);
    }
    return power;
  }

  // Inverts values in Montgomery form, none of them zero, for one exponentiation and three
  // multiplications each.
  static void InvertAll(std::span<Uint256> values) {
    // The even and the odd ones make a chain each, so that a product need not wait for the last.
    std::vector<Uint256> product_before(values.size() + 2, One());
    for (size_t i = 0; i < values.size(); ++i) {
      product_before[i + 2] = Multiply(product_before[i], values[i]);
    }
    const size_t end = values.size();
    const Uint256 both =
        Power(Multiply(product_before[end], product_before[end + 1]), Subtract({}, {{2}}));
    std::array<Uint256, 2> inverse;
    inverse[end % 2] = Multiply(both, product_before[end + 1]);
    inverse[1 - end % 2] = Multiply(both, product_before[end]);
    for (size_t i = end; i-- > 0;) {
      const Uint256 result = Multiply(inverse[i % 2], product_before[i]);
      inverse[i % 2] = Multiply(inverse[i % 2], values[i]);
      values[i] = result;
    }
  }

 private:
  [[gnu::noinline]] static Uint256 MultiplyPortably(const Uint256& a, const Uint256& b) {
    Uint256 sum;
    uint8_t top = 0;
#pragma GCC unroll 4
    for (const uint64_t digit : b.limb) {
      const uint64_t above = AddMultiple(sum, a, digit);
      const uint64_t more = AddMultiple(sum, kModulus, sum.limb[0] * kNegativeInverse);
      const uint64_t highest = AddWithCarry(above, more, top);
      sum = {{sum.limb[1], sum.limb[2], sum.limb[3], highest}};
    }
    return ReduceOnce(sum, top);
  }

  // Reduces carry·2^256 + a, which is below twice the modulus.
  static constexpr Uint256 ReduceOnce(const Uint256& a, uint64_t carry) {
    Uint256 reduced = a;
    const uint64_t borrow = SubtractInPlace(reduced, kModulus);
    return Select(borrow & ~carry, reduced, a);
  }

  // sum += a·digit. Returns the fifth limb.
  [[gnu::always_inline]] static uint64_t AddMultiple(Uint256& sum, const Uint256& a,
                                                     uint64_t digit) {
    Uint256 low, high;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      const Uint128 product = Uint128{a.limb[i]} * digit;
      low.limb[i] = static_cast<uint64_t>(product);
      high.limb[i] = static_cast<uint64_t>(product >> 64);
    }
    uint8_t carry = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) sum.limb[i] = AddWithCarry(sum.limb[i], low.limb[i], carry);
    const uint64_t fifth = AddWithCarry(high.limb[3], 0, carry);
#pragma GCC unroll 4
    for (size_t i = 1; i < 4; ++i) sum.limb[i] = AddWithCarry(sum.limb[i], high.limb[i - 1], carry);
    return AddWithCarry(fifth, 0, carry);
  }

  static constexpr Uint256 PowerOfTwo(int exponent) {
    Uint256 power = {{1}};
    for (int i = 0; i < exponent; ++i) power = Add(power, power);
    return power;
  }

  // -1 / modulus modulo 2^64, by Newton's iteration, which doubles the right bits at each step.
  static constexpr uint64_t NegativeInverse() {
    uint64_t inverse = 1;
    for (int i = 0; i < 6; ++i) inverse *= 2 - kModulus.limb[0] * inverse;
    return -inverse;
  }

  static constexpr Uint256 kR = PowerOfTwo(256);
  static constexpr Uint256 kRSquared = PowerOfTwo(512);
  static constexpr uint64_t kNegativeInverse = NegativeInverse();
};

}  // namespace upsi
