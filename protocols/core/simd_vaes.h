// The code path for VAES and VPCLMULQDQ without AVX-512. Include core/simd.h, not this.
#pragma once

#include <immintrin.h>

#define UPSI_KERNEL_BEGIN \
  namespace upsi::vaes {  \
  UPSI_TARGET_BEGIN("avx2,aes,pclmul,vaes,vpclmulqdq")
#define UPSI_KERNEL_END \
  }                     \
  UPSI_TARGET_END

UPSI_KERNEL_BEGIN

using Register [[gnu::vector_size(32)]] = uint64_t;
using UnalignedRegister [[gnu::vector_size(32), gnu::aligned(1), gnu::may_alias]] = uint64_t;

// The four hashes of a gate then fill half of the sixteen registers.
inline constexpr size_t kSliceLanes = 4;

UPSI_INLINE Register BroadcastRegister(const Block& block) {
  return Register(_mm256_broadcastsi128_si256(*reinterpret_cast<const __m128i*>(&block)));
}

UPSI_INLINE Register SwapHalves(Register a) {
  return Register(_mm256_shuffle_epi32(__m256i(a), 0x4e));
}

UPSI_INLINE Register MultiplyLowHalves(Register a, Register b) {
  return Register(_mm256_clmulepi64_epi128(__m256i(a), __m256i(b), 0));
}

// With four equal columns, ShiftRows does nothing.
UPSI_INLINE uint32_t SubWord(uint32_t word) {
  return _mm_cvtsi128_si32(_mm_aesenclast_si128(_mm_set1_epi32(word), _mm_setzero_si128()));
}

// Up to eight registers at a time.
template <size_t N>
UPSI_INLINE void EncryptRegisters(const AesKey& key, Register (&registers)[N]) {
  constexpr size_t kAtOnce = std::min<size_t>(N, 8);
  static_assert(N % kAtOnce == 0);
  UPSI_UNROLL for (size_t first = 0; first < N; first += kAtOnce) {
    UPSI_UNROLL for (size_t round = 0; round <= kAesRounds; ++round) {
      const auto round_key = __m256i(BroadcastRegister(key.round_keys[round]));
      UPSI_UNROLL for (size_t i = first; i < first + kAtOnce; ++i) {
        const auto x = __m256i(registers[i]);
        registers[i] = Register(round == 0           ? x ^ round_key
                                : round < kAesRounds ? _mm256_aesenc_epi128(x, round_key)
                                                     : _mm256_aesenclast_epi128(x, round_key));
      }
    }
  }
}

UPSI_KERNEL_END
