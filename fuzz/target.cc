#include "target.h"

#include <sys/types.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>

#include "core/error.h"

namespace upsi::fuzz {
namespace {

thread_local std::mt19937_64 generator;  // NOLINT(bugprone-random-generator-seed): on purpose.

const std::vector<Parser>& AllParsers() {
  static const auto* const kParsers = new std::vector(Parsers());
  return *kParsers;
}

// Every good input is checked, and written to the folder UPSI_FUZZ_CORPUS if that is set.
void Seed() {
  const char* folder = std::getenv("UPSI_FUZZ_CORPUS");
  for (size_t number = 0; number < AllParsers().size(); ++number) {
    const Parser& parser = AllParsers()[number];
    for (size_t n = 0; n < parser.good.size(); ++n) {
      try {
        Reseed(0);
        parser.parse(parser.good[n]);
      } catch (const ProtocolError& error) {
        std::cerr << parser.name << " refused a good input: " << error.what() << '\n';
        std::abort();
      }
      if (folder == nullptr) continue;
      std::ofstream file(folder + ("/seed-" + std::to_string(number) + "-" + std::to_string(n)));
      file << static_cast<char>(number % 256) << static_cast<char>(number / 256)
           << std::string(parser.good[n].begin(), parser.good[n].end());
    }
  }
  std::cerr << AllParsers().size() << " parsers took their good inputs.\n";
}

}  // namespace

void Require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

void Reseed(uint64_t seed) { generator.seed(seed); }

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" ssize_t __wrap_getrandom(uint8_t* bytes, size_t size, unsigned /*flags*/) {
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<uint8_t>(generator());
  return static_cast<ssize_t>(size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  Seed();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return -1;
  const Parser& parser = AllParsers()[(data[0] + size_t{256} * data[1]) % AllParsers().size()];
  try {
    Reseed(0);
    parser.parse({data + 2, size - 2});
  } catch (const ProtocolError&) {
    return 0;
  } catch (...) {
    std::cerr << "In " << parser.name << ":\n";
    throw;
  }
  return 0;
}

}  // namespace upsi::fuzz
