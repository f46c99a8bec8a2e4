// The vector layer: the only place that knows an instruction set. A kernel is written once against
// `Wide`, in a file named *_kernel.cc, which the build compiles for each code path:
//
//   UPSI_KERNEL_BEGIN
//   void Function(...) { ... }   // Declared by UPSI_DECLARE_KERNELS, called through UPSI_KERNEL.
//   UPSI_KERNEL_END
//
// The instruction set is switched on by a pragma between those marks and not by a compiler flag.
// With a flag, the kernel's copy of some inline library function could be the one that the linker
// keeps, and crash an older CPU. Lambdas do not inherit the pragma, so kernels have none.
//
// A code path is one header that defines Register, kSliceLanes, BroadcastRegister, SwapHalves,
// MultiplyLowHalves, SubWord (of FIPS 197) and EncryptRegisters.
#pragma once

#include <algorithm>
#include <cstring>

#include "core/aes.h"
#include "core/block.h"

#define UPSI_PRAGMA(text) _Pragma(#text)

// A macro that uses UPSI_TARGET_BEGIN or UPSI_TARGET_END must end with it. GCC 14 drops the rest of
// a macro's expansion after a pragma that changes the target.
#if defined(__clang__)
#define UPSI_TARGET_BEGIN(features) \
  UPSI_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define UPSI_TARGET_END UPSI_PRAGMA(clang attribute pop)
#else
#define UPSI_TARGET_BEGIN(features) UPSI_PRAGMA(GCC push_options) UPSI_PRAGMA(GCC target(features))
#define UPSI_TARGET_END UPSI_PRAGMA(GCC pop_options)
#endif

#define UPSI_INLINE [[gnu::always_inline]] inline

// Left to itself, GCC unrolls a loop over an array only after it has put the array in memory.
#define UPSI_UNROLL UPSI_PRAGMA(GCC unroll 32)

#if defined(UPSI_PATH_avx512)
#include "core/simd_avx512.h"
#elif defined(UPSI_PATH_vaes)
#include "core/simd_vaes.h"
#elif defined(UPSI_PATH_avx2)
#include "core/simd_avx2.h"
#elif defined(UPSI_PATH_neon)
#include "core/simd_neon.h"
#else
#include "core/simd_portable.h"
#endif

UPSI_KERNEL_BEGIN

template <size_t N>
struct alignas(std::min<size_t>(64, N * sizeof(Block))) Lanes {
  static constexpr size_t kRegisters = N * sizeof(Block) / sizeof(Register);
  Register reg[kRegisters];
};

// kLanes blocks. As a bit-sliced wire it is one bit of 1,024 items; as a garbled wire it is the
// labels of kLanes circuits.
using Wide = Lanes<kLanes>;

// As much of a Wide as a garbled gate can work on without running out of registers.
using Slice = Lanes<kSliceLanes>;

#define UPSI_EACH_REGISTER(expression)                                                        \
  Lanes<N> result;                                                                            \
  UPSI_UNROLL for (size_t i = 0; i < Lanes<N>::kRegisters; ++i) result.reg[i] = (expression); \
  return result

template <size_t N>
UPSI_INLINE Lanes<N> operator^(const Lanes<N>& a, const Lanes<N>& b) {
  UPSI_EACH_REGISTER(a.reg[i] ^ b.reg[i]);
}
template <size_t N>
UPSI_INLINE Lanes<N> operator&(const Lanes<N>& a, const Lanes<N>& b) {
  UPSI_EACH_REGISTER(a.reg[i] & b.reg[i]);
}
template <size_t N>
UPSI_INLINE void operator^=(Lanes<N>& a, const Lanes<N>& b) {
  UPSI_UNROLL for (size_t i = 0; i < Lanes<N>::kRegisters; ++i) a.reg[i] ^= b.reg[i];
}

// Sums, differences and shifts work on each 64-bit half by itself.
template <size_t N>
UPSI_INLINE Lanes<N> operator+(const Lanes<N>& a, const Lanes<N>& b) {
  UPSI_EACH_REGISTER(a.reg[i] + b.reg[i]);
}
template <size_t N>
UPSI_INLINE Lanes<N> operator-(const Lanes<N>& a) {
  UPSI_EACH_REGISTER(-a.reg[i]);
}
template <size_t N>
UPSI_INLINE Lanes<N> operator<<(const Lanes<N>& a, int bits) {
  UPSI_EACH_REGISTER(a.reg[i] << bits);
}
template <size_t N>
UPSI_INLINE Lanes<N> operator>>(const Lanes<N>& a, int bits) {
  UPSI_EACH_REGISTER(a.reg[i] >> bits);
}

template <size_t N = kLanes>
UPSI_INLINE Lanes<N> Broadcast(Block block) {
  UPSI_EACH_REGISTER(BroadcastRegister(block));
}
template <size_t N>
UPSI_INLINE Lanes<N> SwapHalves(const Lanes<N>& a) {
  UPSI_EACH_REGISTER(SwapHalves(a.reg[i]));
}

// In each lane, the carry-less product of the two low halves.
template <size_t N>
UPSI_INLINE Lanes<N> MultiplyLowHalves(const Lanes<N>& a, const Lanes<N>& b) {
  UPSI_EACH_REGISTER(MultiplyLowHalves(a.reg[i], b.reg[i]));
}

// In each lane, all ones if bit 0 is set and zero if it is not.
template <size_t N>
UPSI_INLINE Lanes<N> SpreadBit0(const Lanes<N>& a) {
  const Lanes<N> low = -(a & Broadcast<N>({1, 0}));
  return low ^ SwapHalves(low);
}

// Reads the first `lanes` blocks, or N if there are more; the other lanes are zero.
template <size_t N = kLanes>
UPSI_INLINE Lanes<N> Load(const Block* blocks, size_t lanes = N) {
  // Apart from the result, which could not stay in registers if memcpy had its address.
  Lanes<N> padded;
  if (lanes < N) [[unlikely]] {
    padded = {};
    std::memcpy(&padded, blocks, lanes * sizeof(Block));
    blocks = reinterpret_cast<const Block*>(&padded);
  }
  UPSI_EACH_REGISTER(reinterpret_cast<const UnalignedRegister*>(blocks)[i]);
}

#undef UPSI_EACH_REGISTER

// Writes the first `lanes` blocks, or N if there are more.
template <size_t N>
UPSI_INLINE void Store(const Lanes<N>& wide, Block* blocks, size_t lanes = N) {
  if (lanes < N) [[unlikely]] {
    const Lanes<N> part = wide;
    std::memcpy(static_cast<void*>(blocks), &part, lanes * sizeof(Block));
    return;
  }
  UPSI_UNROLL for (size_t i = 0; i < Lanes<N>::kRegisters; ++i) {
    reinterpret_cast<UnalignedRegister*>(blocks)[i] = wide.reg[i];
  }
}

// An assignment that GCC does register by register, and not through a temporary in memory.
UPSI_INLINE void Store(const Wide& wide, Wide& to) { Store(wide, reinterpret_cast<Block*>(&to)); }

// The slice of `wide` that begins at `lane`.
UPSI_INLINE Slice LoadSlice(const Wide& wide, size_t lane) {
  return Load<kSliceLanes>(reinterpret_cast<const Block*>(&wide) + lane);
}
UPSI_INLINE void StoreSlice(const Slice& slice, Wide& wide, size_t lane) {
  Store(slice, reinterpret_cast<Block*>(&wide) + lane);
}

// Lane i holds {first.low + i, first.high}.
template <size_t N = kLanes>
UPSI_INLINE Lanes<N> CountUp(Block first) {
  static constexpr Block kOffsets[kLanes] = {{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}};
  return Broadcast<N>(first) + Load<N>(kOffsets);
}

// AES on every lane of `wides`, pipelined across them.
template <size_t N, size_t kCount>
UPSI_INLINE void Encrypt(const AesKey& key, Lanes<N> (&wides)[kCount]) {
  constexpr size_t kEach = Lanes<N>::kRegisters;
  Register all[kCount * kEach];
  UPSI_UNROLL for (size_t i = 0; i < kCount * kEach; ++i) all[i] = wides[i / kEach].reg[i % kEach];
  EncryptRegisters(key, all);
  UPSI_UNROLL for (size_t i = 0; i < kCount * kEach; ++i) wides[i / kEach].reg[i % kEach] = all[i];
}

UPSI_KERNEL_END
