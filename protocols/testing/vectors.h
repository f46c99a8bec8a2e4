// The CFRG's test vectors, which the project does not hold. They are looked for in the folder that
// UPSI_VECTORS names, or else in shared/vectors beside the checkout.
#pragma once

#include <string>
#include <vector>

namespace upsi::test {

inline constexpr const char* kNoVectors = "UPSI_VECTORS names no folder with the RFC's vectors";

// Empty if there is no such file.
std::string ReadVectors(const std::string& name);

// The text of each member with this name, in the order of the file.
inline std::vector<std::string> Members(const std::string& json, const std::string& name) {
  const std::string opening = '"' + name + "\": \"";
  std::vector<std::string> values;
  for (size_t at = json.find(opening); at != std::string::npos; at = json.find(opening, at)) {
    at += opening.size();
    values.push_back(json.substr(at, json.find('"', at) - at));
  }
  return values;
}

}  // namespace upsi::test
