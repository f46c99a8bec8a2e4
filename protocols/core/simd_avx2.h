// The code path for AVX2, AES-NI and PCLMULQDQ. Include core/simd.h, not this.
#pragma once

#include <immintrin.h>

#define UPSI_KERNEL_BEGIN \
  namespace upsi::avx2 {  \
  UPSI_TARGET_BEGIN("avx2,aes,pclmul")
#define UPSI_KERNEL_END \
  }                     \
  UPSI_TARGET_END

UPSI_KERNEL_BEGIN

using Register [[gnu::vector_size(32)]] = uint64_t;
using UnalignedRegister [[gnu::vector_size(32), gnu::aligned(1), gnu::may_alias]] = uint64_t;

inline constexpr size_t kSliceLanes = kLanes;

UPSI_INLINE __m128i Low(Register a) { return _mm256_castsi256_si128(__m256i(a)); }
UPSI_INLINE __m128i High(Register a) { return _mm256_extracti128_si256(__m256i(a), 1); }
UPSI_INLINE Register Join(__m128i low, __m128i high) {
  return Register(_mm256_set_m128i(high, low));
}

UPSI_INLINE Register BroadcastRegister(Block block) {
  return Register{block.low, block.high, block.low, block.high};
}

UPSI_INLINE Register SwapHalves(Register a) {
  return Register(_mm256_shuffle_epi32(__m256i(a), 0x4e));
}

UPSI_INLINE Register MultiplyLowHalves(Register a, Register b) {
  return Join(_mm_clmulepi64_si128(Low(a), Low(b), 0), _mm_clmulepi64_si128(High(a), High(b), 0));
}

// With four equal columns, ShiftRows does nothing.
UPSI_INLINE uint32_t SubWord(uint32_t word) {
  return _mm_cvtsi128_si32(_mm_aesenclast_si128(_mm_set1_epi32(word), _mm_setzero_si128()));
}

// Eight blocks at a time hide the latency of a round and still fit the sixteen registers.
template <size_t N>
UPSI_INLINE void EncryptRegisters(const AesKey& key, Register (&registers)[N]) {
  static_assert(N % 4 == 0);
  const auto* round_keys = reinterpret_cast<const __m128i*>(key.round_keys.data());
  for (Register* four = registers; four != registers + N; four += 4) {
    __m128i x[8];
    for (size_t i = 0; i < 4; ++i) {
      x[2 * i] = Low(four[i]) ^ round_keys[0];
      x[2 * i + 1] = High(four[i]) ^ round_keys[0];
    }
    for (size_t round = 1; round < kAesRounds; ++round) {
      for (__m128i& block : x) block = _mm_aesenc_si128(block, round_keys[round]);
    }
    for (__m128i& block : x) block = _mm_aesenclast_si128(block, round_keys[kAesRounds]);
    for (size_t i = 0; i < 4; ++i) four[i] = Join(x[2 * i], x[2 * i + 1]);
  }
}

UPSI_KERNEL_END
