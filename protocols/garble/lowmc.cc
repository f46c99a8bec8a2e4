#include "garble/lowmc.h"

#include <array>
#include <bitset>

namespace upsi {
namespace {

// The Grain LFSR as a self-shrinking generator: of each pair of bits, the second is output where
// the first is 1.
class ConstantGenerator {
 public:
  ConstantGenerator() {
    for (unsigned byte = 0; byte < shrunk_.size(); ++byte) {
      for (unsigned pair = 0; pair < 8; pair += 2) {
        if (((byte >> pair) & 1) == 0) continue;
        shrunk_[byte].bits |= ((byte >> (pair + 1)) & 1) << shrunk_[byte].count++;
      }
    }
    std::bitset<kSkippedBits + 320> s;
    for (size_t t = 0; t < s.size(); ++t) {
      s[t] =
          t < 80 || ((s[t - 80] ^ s[t - 67] ^ s[t - 57] ^ s[t - 42] ^ s[t - 29] ^ s[t - 18]) != 0);
    }
    for (size_t t = 0; t < 320; ++t) register_[t / 64] |= uint64_t{s[kSkippedBits + t]} << (t % 64);
  }

  Block NextWord() { return {Next64(), Next64()}; }  // Braces evaluate from left to right.

  BitMatrix NextInvertibleMatrix() {
    for (;;) {
      BitMatrix matrix;
      for (Block& row : matrix) row = NextWord();
      if (IsInvertible(matrix)) return matrix;
    }
  }

 private:
  static constexpr size_t kSkippedBits = 240;

  struct Shrunk {
    unsigned bits = 0;
    unsigned count = 0;
  };

  // The sequence obeys the fourth power of its polynomial too, whose taps are four times as far
  // apart. None lies within 64 places of that register's end, so 64 steps go at once.
  uint64_t NextRaw() {
    const auto from = [&](size_t t) {
      return register_[t / 64] >> (t % 64) | register_[t / 64 + 1] << (64 - t % 64);
    };
    const uint64_t raw = register_[0];
    register_ = {register_[1], register_[2], register_[3], register_[4],
                 raw ^ from(4 * 13) ^ from(4 * 23) ^ from(4 * 38) ^ from(4 * 51) ^ from(4 * 62)};
    return raw;
  }

  uint64_t Next64() {
    while (pending_count_ < 64) {
      const uint64_t raw = NextRaw();
      Shrunk all;
      for (int at = 56; at >= 0; at -= 8) {
        const Shrunk byte = shrunk_[raw >> at & 0xff];
        all = {all.bits << byte.count | byte.bits, all.count + byte.count};
      }
      pending_ |= Uint128{all.bits} << pending_count_;
      pending_count_ += all.count;
    }
    const auto bits = static_cast<uint64_t>(pending_);
    pending_ >>= 64;
    pending_count_ -= 64;
    return bits;
  }

  std::array<Shrunk, 256> shrunk_;  // What each byte of the LFSR's output shrinks to.
  std::array<uint64_t, 5> register_ = {};
  Uint128 pending_ = 0;
  unsigned pending_count_ = 0;
};

Block Substitute(Block block, size_t sboxes) {
  constexpr std::array<unsigned, 8> kSbox = {0, 1, 3, 6, 7, 4, 5, 2};
  Uint128 x = Uint128{block.high} << 64 | block.low;
  for (size_t at = 0; at < LowMc::kSboxBits * sboxes; at += LowMc::kSboxBits) {
    const auto input = static_cast<unsigned>(x >> at) & 7;
    x ^= Uint128{input ^ kSbox[input]} << at;
  }
  return {static_cast<uint64_t>(x), static_cast<uint64_t>(x >> 64)};
}

}  // namespace

LowMc LowMc::Generate(size_t sboxes, size_t rounds) {
  ConstantGenerator generator;
  LowMc cipher;
  cipher.sboxes = sboxes;
  cipher.rounds.resize(rounds);
  for (Round& round : cipher.rounds) round.linear = generator.NextInvertibleMatrix();
  for (Round& round : cipher.rounds) round.constant = generator.NextWord();
  cipher.first_key = generator.NextInvertibleMatrix();
  for (Round& round : cipher.rounds) round.key = generator.NextInvertibleMatrix();
  return cipher;
}

Block LowMc::Encrypt(Block key, Block plaintext) const {
  Block x = plaintext ^ (first_key * key);
  for (const Round& round : rounds) {
    x = (round.linear * Substitute(x, sboxes)) ^ round.constant ^ (round.key * key);
  }
  return x;
}

}  // namespace upsi
