#pragma once

#include <atomic>
#include <string_view>
#include <vector>

namespace upsi {

// A set of instructions for which every *_kernel.cc file is compiled. All give the same outputs.
enum class CodePath {
  kPortable,  // Plain C++, with AES from OpenSSL.
  kAvx2,      // AVX2, BMI2, AES-NI and PCLMULQDQ.
  kAvx512,    // AVX-512, VAES and VPCLMULQDQ.
  kNeon,      // NEON with the AES and PMULL instructions of ARMv8.
  kVaes,      // The same as kAvx2, with VAES and VPCLMULQDQ on its 256 bits.
};

std::string_view NameOf(CodePath path);

// The CPU's instructions for cryptography, by the names in /proc/cpuinfo. On ARM64 they are among
// aes, pmull, sha2, sha512 and sha3.
std::vector<std::string_view> CryptoExtensions();

// The paths that this CPU can run, the fastest last.
std::vector<CodePath> SupportedCodePaths();

namespace internal {
inline std::atomic<CodePath> active_code_path = SupportedCodePaths().back();
}  // namespace internal

// The fastest supported path, unless another was forced.
inline CodePath ActiveCodePath() {
  return internal::active_code_path.load(std::memory_order_relaxed);
}

// Throws UsageError if there is no such path or this CPU cannot run it.
void ForceCodePath(std::string_view name);

}  // namespace upsi

// UPSI_DECLARE_KERNELS(declarations) declares functions once for each path, and
// UPSI_KERNEL(function) is the one of the active path. core/simd.h shows how to define them.
#if defined(__x86_64__)
#define UPSI_DECLARE_KERNELS(...) \
  namespace portable {            \
  __VA_ARGS__                     \
  }                               \
  namespace avx2 {                \
  __VA_ARGS__                     \
  }                               \
  namespace vaes {                \
  __VA_ARGS__                     \
  }                               \
  namespace avx512 {              \
  __VA_ARGS__                     \
  }
#define UPSI_KERNEL(function)                               \
  (ActiveCodePath() == CodePath::kAvx512 ? avx512::function \
   : ActiveCodePath() == CodePath::kVaes ? vaes::function   \
   : ActiveCodePath() == CodePath::kAvx2 ? avx2::function   \
                                         : portable::function)
#elif defined(__aarch64__)
#define UPSI_DECLARE_KERNELS(...) \
  namespace portable {            \
  __VA_ARGS__                     \
  }                               \
  namespace neon {                \
  __VA_ARGS__                     \
  }
#define UPSI_KERNEL(function) \
  (ActiveCodePath() == CodePath::kNeon ? neon::function : portable::function)
#else
#define UPSI_DECLARE_KERNELS(...) \
  namespace portable {            \
  __VA_ARGS__                     \
  }
#define UPSI_KERNEL(function) portable::function
#endif
