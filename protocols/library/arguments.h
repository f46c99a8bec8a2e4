// Checks of what an app passes to the functions of upsi.h.
#pragma once

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>

namespace upsi::library {

// The app has broken a rule of upsi.h.
class ArgumentError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void RequireNotNull(const void* pointer, const std::string& name) {
  if (pointer == nullptr) throw ArgumentError(name + " is NULL");
}

// Copies a struct that begins with `struct_size`, and that the app may have compiled with another
// version of upsi.h. `first_size` is its size in the first version. Fields that the app lacks are
// 0.
template <class Struct>
Struct CopyVersioned(const Struct* given, size_t first_size, const std::string& name) {
  // A larger size comes from a struct that was not initialised.
  constexpr size_t kLargestSize = 4096;
  RequireNotNull(given, name);
  const size_t size = given->struct_size;
  if (size < first_size || size > kLargestSize) {
    throw ArgumentError(name + "->struct_size is " + std::to_string(size) +
                        ": set it to the size of the struct");
  }
  const size_t known = std::min(size, sizeof(Struct));
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  if (std::any_of(bytes + known, bytes + size, [](unsigned char byte) { return byte != 0; })) {
    throw ArgumentError(name + " sets a field that this version of libupsi does not have");
  }
  Struct copy = {};
  std::memcpy(&copy, given, known);
  return copy;
}

}  // namespace upsi::library
