// The code path for AVX-512, VAES and VPCLMULQDQ. Include core/simd.h, not this.
#pragma once

#include <immintrin.h>

#define UPSI_KERNEL_BEGIN  \
  namespace upsi::avx512 { \
  UPSI_TARGET_BEGIN("avx2,aes,pclmul,avx512f,avx512bw,avx512vl,vaes,vpclmulqdq")
#define UPSI_KERNEL_END \
  }                     \
  UPSI_TARGET_END

UPSI_KERNEL_BEGIN

using Register [[gnu::vector_size(64)]] = uint64_t;
using UnalignedRegister [[gnu::vector_size(64), gnu::aligned(1), gnu::may_alias]] = uint64_t;

inline constexpr size_t kSliceLanes = kLanes;

// The masked intrinsics with a full mask are the plain instructions. GCC 12 warns falsely of an
// uninitialised value inside the unmasked ones.
inline constexpr __mmask16 kAllWords = 0xffff;

UPSI_INLINE Register BroadcastRegister(const Block& block) {
  return Register(
      _mm512_maskz_broadcast_i32x4(kAllWords, *reinterpret_cast<const __m128i*>(&block)));
}

UPSI_INLINE Register SwapHalves(Register a) {
  return Register(_mm512_maskz_shuffle_epi32(kAllWords, __m512i(a), _MM_PERM_BADC));
}

UPSI_INLINE Register MultiplyLowHalves(Register a, Register b) {
  return Register(_mm512_clmulepi64_epi128(__m512i(a), __m512i(b), 0));
}

// With four equal columns, ShiftRows does nothing.
UPSI_INLINE uint32_t SubWord(uint32_t word) {
  return _mm_cvtsi128_si32(_mm_aesenclast_si128(_mm_set1_epi32(word), _mm_setzero_si128()));
}

template <size_t N>
UPSI_INLINE void EncryptRegisters(const AesKey& key, Register (&registers)[N]) {
  for (Register& x : registers) x ^= BroadcastRegister(key.round_keys[0]);
  for (size_t round = 1; round < kAesRounds; ++round) {
    const auto round_key = __m512i(BroadcastRegister(key.round_keys[round]));
    for (Register& x : registers) x = Register(_mm512_aesenc_epi128(__m512i(x), round_key));
  }
  const auto last_key = __m512i(BroadcastRegister(key.round_keys[kAesRounds]));
  for (Register& x : registers) x = Register(_mm512_aesenclast_epi128(__m512i(x), last_key));
}

UPSI_KERNEL_END
