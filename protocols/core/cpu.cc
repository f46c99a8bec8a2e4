#include "core/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

#include <cstdint>
#include <string>

#include "core/error.h"

namespace upsi {
namespace {

#if defined(__x86_64__)
// Clang's __builtin_cpu_supports knows neither VAES nor SHA before version 18.
bool HasInLeaf7(unsigned ebx_bit, unsigned ecx_bit) {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 &&
         ((ebx & ebx_bit) | (ecx & ecx_bit)) != 0;
}
bool HasVaes() { return HasInLeaf7(0, bit_VAES); }
bool HasSha() { return HasInLeaf7(bit_SHA, 0); }
#elif defined(__aarch64__)
bool Has(uint64_t capability) { return (getauxval(AT_HWCAP) & capability) != 0; }
#endif

}  // namespace

std::string_view NameOf(CodePath path) {
  switch (path) {
    case CodePath::kAvx2:
      return "avx2";
    case CodePath::kVaes:
      return "vaes";
    case CodePath::kAvx512:
      return "avx512";
    case CodePath::kNeon:
      return "neon";
    case CodePath::kPortable:
      break;
  }
  return "portable";
}

std::vector<std::string_view> CryptoExtensions() {
  std::vector<std::string_view> names;
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("aes")) names.emplace_back("aes");
  if (__builtin_cpu_supports("pclmul")) names.emplace_back("pclmulqdq");
  if (HasSha()) names.emplace_back("sha_ni");
  if (HasVaes()) names.emplace_back("vaes");
  if (__builtin_cpu_supports("vpclmulqdq")) names.emplace_back("vpclmulqdq");
#elif defined(__aarch64__)
  if (Has(HWCAP_AES)) names.emplace_back("aes");
  if (Has(HWCAP_PMULL)) names.emplace_back("pmull");
  if (Has(HWCAP_SHA2)) names.emplace_back("sha2");
  if (Has(HWCAP_SHA512)) names.emplace_back("sha512");
  if (Has(HWCAP_SHA3)) names.emplace_back("sha3");
#endif
  return names;
}

std::vector<CodePath> SupportedCodePaths() {
  std::vector<CodePath> paths = {CodePath::kPortable};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2") ||
      !__builtin_cpu_supports("aes") || !__builtin_cpu_supports("pclmul")) {
    return paths;
  }
  paths.push_back(CodePath::kAvx2);
  if (!HasVaes() || !__builtin_cpu_supports("vpclmulqdq")) return paths;
  paths.push_back(CodePath::kVaes);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    paths.push_back(CodePath::kAvx512);
  }
#elif defined(__aarch64__)
  // C and Rust plug-ins may use all of ARMv8.0's cryptographic extension on this path.
  if (Has(HWCAP_AES) && Has(HWCAP_PMULL) && Has(HWCAP_SHA2)) paths.push_back(CodePath::kNeon);
#endif
  return paths;
}

void ForceCodePath(std::string_view name) {
  std::string known;
  for (const CodePath path : SupportedCodePaths()) {
    if (NameOf(path) == name) {
      internal::active_code_path = path;
      return;
    }
    known += (known.empty() ? "" : ", ") + std::string(NameOf(path));
  }
  throw UsageError("this CPU has no code path '" + std::string(name) + "'; it has " + known);
}

}  // namespace upsi
