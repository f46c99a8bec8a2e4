// The parameters by which a part chooses its modulus, or its curve and the library for it.
#pragma once

#include "core/error.h"
#include "core/part.h"
#include "group/dh_group.h"
#include "group/p256_library.h"

namespace upsi {

inline Parameter ModulusBitsParameter() {
  return {.name = "modulus_bits",
          .help = "the size of the modulus: 2048 or 3072",
          .default_value = uint64_t{2048},
          .min = 2048,
          .max = 3072};
}

inline size_t ModulusBits(const Settings& settings) {
  const uint64_t bits = settings.Integer("modulus_bits");
  if (bits == 2048 || bits == 3072) return bits;
  throw UsageError("oprf.modulus_bits must be 2048 or 3072, not " + std::to_string(bits));
}

inline std::vector<std::string> ModulusCaveats(size_t bits) {
  if (bits >= 3072) return {};
  return {"A modulus of 2,048 bits gives about 112 bits of security; modulus_bits=3072 gives 128."};
}

// For a part with the parameter modulus_bits.
inline HardnessOf RestsOnModulus(const std::string& assumption) {
  return [assumption](const Settings& settings) {
    return Hardness{{assumption}, ModulusBits(settings) >= 3072 ? 128U : 112U};
  };
}

inline Parameter CurveParameter() {
  return {.name = "curve",
          .help = "the NIST curve",
          .default_value = "p256",
          .choices = {"p256", "k283"}};
}

// `in_batches` is for a part that multiplies many points in one call, which makes "vectors" pay.
inline Parameter CurveLibraryParameter(bool in_batches = false) {
  Parameter parameter = {.name = "curve_library",
                         .help = "what multiplies on P-256; miracl is MIRACL Core",
                         .default_value = "openssl",
                         .choices = {"openssl", "miracl", "miracl-classic"},
                         .is_local = true};
  if (in_batches) {
    parameter.default_value = "vectors";
    parameter.choices.insert(parameter.choices.begin(), "vectors");
    parameter.help += ", and vectors is OpenSSL with our own kernels for batches";
  }
  const auto what_to_set = [](const std::string& library, const std::string& variable) {
    return "this party was built without " + library + "; set " + variable +
           " to where it is installed and run `make build`, which links it for this host only "
           "(docs/protocols/backends.md)";
  };
  if (p256::MiraclCore() == nullptr) {
    parameter.unavailable["miracl"] = what_to_set("MIRACL Core", "MIRACL_ROOT");
  }
  if (p256::MiraclClassic() == nullptr) {
    parameter.unavailable["miracl-classic"] =
        what_to_set("classic MIRACL (AGPL or commercial)", "MIRACL_CLASSIC_ROOT");
  }
  return parameter;
}

// OpenSSL for a part that lacks the parameter.
inline const p256::Library& CurveLibraryOf(const Settings& settings) {
  if (!settings.values.contains("curve_library")) return p256::OpenSsl();
  const std::string& name = settings.Choice("curve_library");
  if (name == "openssl") return p256::OpenSsl();
  if (name == "vectors") return p256::Vectors();
  const p256::Library* library = name == "miracl" ? p256::MiraclCore() : p256::MiraclClassic();
  if (library == nullptr) throw UsageError(CurveLibraryParameter().unavailable.at(name));
  return *library;
}

inline const DhCurve& CurveOf(const Settings& settings) {
  const p256::Library& library = CurveLibraryOf(settings);
  if (settings.Choice("curve") != "k283") return P256Group(library);
  if (&library == &p256::OpenSsl() || &library == &p256::Vectors()) return K283Group();
  throw UsageError("oprf.curve_library is for P-256: curve=k283 runs on OpenSSL only");
}

inline std::vector<std::string> CurveCaveats(const Settings& settings) {
  if (settings.Choice("curve") != "k283") return CurveLibraryOf(settings).Caveats();
  return {"Hashing to K-283 takes a time that depends on the item; curve=p256 does not."};
}

}  // namespace upsi
