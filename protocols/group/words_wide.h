// Vectors of 64-bit words with a multiplier of 32 bits by 32, on which a field's arithmetic runs
// for several values side by side. Only for kernels: see core/simd.h.
#pragma once

#include <sodium.h>

#include <vector>

#include "core/simd.h"

#if defined(UPSI_PATH_neon)
#include <arm_neon.h>
#endif

UPSI_KERNEL_BEGIN

#if defined(UPSI_PATH_portable)
using Words [[gnu::vector_size(8)]] = uint64_t;

UPSI_INLINE Words MultiplyWords(Words a, Words b) {
  return Words{(a[0] & 0xffffffff) * (b[0] & 0xffffffff)};
}

UPSI_INLINE void KeepInRegister(Words& /*sum*/) {}
#elif defined(UPSI_PATH_neon)
using Words = Register;

UPSI_INLINE Words MultiplyWords(Words a, Words b) {
  return Words(vmull_u32(vmovn_u64(uint64x2_t(a)), vmovn_u64(uint64x2_t(b))));
}

UPSI_INLINE void KeepInRegister(Words& /*sum*/) {}
#elif defined(UPSI_PATH_avx512)
using Words = Register;

UPSI_INLINE Words MultiplyWords(Words a, Words b) {
  return Words(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
}

UPSI_INLINE void KeepInRegister(Words& sum) { asm("" : "+v"(sum)); }
#else
using Words [[gnu::vector_size(32)]] = uint64_t;

UPSI_INLINE Words MultiplyWords(Words a, Words b) {
  return Words(_mm256_mul_epu32(__m256i(a), __m256i(b)));
}

// Or GCC makes all products first, and spills them.
UPSI_INLINE void KeepInRegister(Words& sum) { asm("" : "+x"(sum)); }
#endif

inline constexpr size_t kWordLanes = sizeof(Words) / sizeof(uint64_t);

using Mask = Words;  // In each lane all ones, or zero.

// A fixed number of values on the heap, which are overwritten in the end. `T` must say alignas(64),
// as the code that allocates them knows no wide registers.
template <class T>
class WipedArray : public std::vector<T> {
 public:
  static_assert(alignof(T) == 64);

  explicit WipedArray(size_t size) : std::vector<T>(size) {}
  WipedArray(const WipedArray&) = delete;
  WipedArray& operator=(const WipedArray&) = delete;
  ~WipedArray() {
    if (!this->empty()) sodium_memzero(this->data(), this->size() * sizeof(T));
  }
};

UPSI_KERNEL_END
