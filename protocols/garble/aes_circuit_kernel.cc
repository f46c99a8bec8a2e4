// The gates of AES-128. Wire 8·n + i is bit i of byte n, and garble/aes_tower.h explains the S-box.

#include <array>

#include "garble/aes_circuit.h"
#include "garble/aes_tower.h"
#include "garble/gates.h"

UPSI_KERNEL_BEGIN
namespace {

using Nibble = std::array<Wide, 4>;
using Byte = std::array<Wide, 8>;

template <const auto& kRows>
UPSI_INLINE std::array<Wide, kRows.size()> Apply(const Wide* input) {
  std::array<Wide, kRows.size()> output;
#pragma GCC unroll 8
  for (size_t i = 0; i < kRows.size(); ++i) {
    Wide sum = {};
#pragma GCC unroll 8
    for (size_t j = 0; j < 8; ++j) {
      if (((kRows[i] >> j) & 1) != 0) sum ^= input[j];
    }
    output[i] = sum;
  }
  return output;
}

// Karatsuba's product of two polynomials with two coefficients each. Every AND is a statement of
// its own here and below: both parties must meet them in the same order, whatever their compiler.
template <class Gates>
UPSI_INLINE std::array<Wide, 3> MultiplyLinear(Gates& gates, const Wide* a, const Wide* b) {
  const Wide low = gates.And(a[0], b[0]);
  const Wide high = gates.And(a[1], b[1]);
  const Wide sums = gates.And(a[0] ^ a[1], b[0] ^ b[1]);
  return {low, sums ^ low ^ high, high};
}

// The product in GF(16): Karatsuba again, then w⁴ = w + 1.
template <class Gates>
void Multiply(Gates& gates, const Wide* a, const Wide* b, Wide* product) {
  const Wide a_sum[2] = {a[0] ^ a[2], a[1] ^ a[3]}, b_sum[2] = {b[0] ^ b[2], b[1] ^ b[3]};
  const auto low = MultiplyLinear(gates, a, b);
  const auto high = MultiplyLinear(gates, a + 2, b + 2);
  const auto sums = MultiplyLinear(gates, a_sum, b_sum);
  const Wide w4 = high[0] ^ sums[2] ^ low[2] ^ high[2];
  product[0] = low[0] ^ w4;
  product[1] = low[1] ^ w4 ^ high[1];
  product[2] = low[2] ^ sums[0] ^ low[0] ^ high[0] ^ high[1] ^ high[2];
  product[3] = sums[1] ^ low[1] ^ high[1] ^ high[2];
}

// 1/x in GF(16), and 0 for 0: a circuit with five AND gates, found by search.
template <class Gates>
Nibble Invert(Gates& gates, const Nibble& x) {
  const Wide p = gates.And(x[2] ^ x[3], x[1]);
  const Wide q = gates.And(x[0] ^ x[2] ^ p, x[3]);
  const Wide r = gates.And(x[1] ^ x[2] ^ q, x[0] ^ p);
  const Wide s = gates.And(p ^ r, x[2]);
  const Wide t = gates.And(x[2] ^ q ^ s, x[0]);
  return {x[0] ^ x[1] ^ x[2] ^ x[3] ^ s, x[3] ^ p ^ r ^ t, x[2] ^ x[3] ^ r, x[1] ^ x[2] ^ x[3] ^ q};
}

template <class Gates>
void Sbox(Gates& gates, const Wide* input, Wide* output) {
  const Byte ab = Apply<aes_tower::kIntoTower>(input);
  const Wide *a = ab.data(), *b = a + 4;

  Nibble d;
  Multiply(gates, a, b, d.data());
  const Nibble scaled_square = Apply<aes_tower::kScaledSquare>(ab.data());
  for (size_t i = 0; i < 4; ++i) d[i] ^= scaled_square[i];
  const Nibble d_inverse = Invert(gates, d);

  Byte inverse;
  Multiply(gates, b, d_inverse.data(), inverse.data());
  Multiply(gates, a, d_inverse.data(), inverse.data() + 4);

  const Byte linear = Apply<aes_tower::kOutOfTower>(inverse.data());
  for (size_t i = 0; i < 8; ++i) {
    output[i] = ((gf256::kSboxConstant >> i) & 1) != 0 ? gates.Not(linear[i]) : linear[i];
  }
}

// Byte r of a column becomes 2·(s[r] + s[r+1]) + s[r+1] + s[r+2] + s[r+3].
void MixColumn(const Wide* column, Wide* mixed) {
  constexpr unsigned kReduction = 0x1b;
  for (size_t r = 0; r < 4; ++r) {
    const Wide *s0 = column + 8 * r, *s1 = column + 8 * ((r + 1) % 4);
    const Wide *s2 = column + 8 * ((r + 2) % 4), *s3 = column + 8 * ((r + 3) % 4);
    const Wide overflow = s0[7] ^ s1[7];
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      Wide bit = s1[i] ^ s2[i] ^ s3[i];
      if (i > 0) bit ^= s0[i - 1] ^ s1[i - 1];
      if (((kReduction >> i) & 1) != 0) bit ^= overflow;
      mixed[8 * r + i] = bit;
    }
  }
}

template <class Gates>
void AddRoundKey(Gates& gates, State& state) {
  for (Wide& wire : state.wire) wire = gates.AddKeyBit(wire);
}

template <class Gates>
void Aes(Gates& gates, Wires& wires) {
  State state, shifted;
  LoadState(wires, state);
  AddRoundKey(gates, state);
  for (size_t round = 1; round <= kAesRounds; ++round) {
    // ShiftRows fills byte n from byte 5·n mod 16.
    for (size_t n = 0; n < 16; ++n)
      Sbox(gates, &state.wire[8 * (5 * n % 16)], &shifted.wire[8 * n]);
    if (round < kAesRounds) {
      for (size_t c = 0; c < 4; ++c) MixColumn(&shifted.wire[32 * c], &state.wire[32 * c]);
    } else {
      state = shifted;
    }
    AddRoundKey(gates, state);
  }
  StoreState(state, wires);
}

}  // namespace

size_t GarbleAes(const Batch& batch, Block delta, ByteView key_bits, Wires& wires, Block* tables) {
  GarblerGates gates(batch, delta, key_bits, tables);
  Aes(gates, wires);
  return gates.and_gates();
}

void EvaluateAes(const Batch& batch, Wires& wires, const Block* tables) {
  EvaluatorGates gates(batch, tables);
  Aes(gates, wires);
}

UPSI_KERNEL_END
