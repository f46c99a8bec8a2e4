#include "testing/vectors.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace upsi::test {

std::string ReadVectors(const std::string& name) {
  const char* named = std::getenv("UPSI_VECTORS");
  const std::string folder = named != nullptr ? named : UPSI_SOURCE_DIR "/../../shared/vectors";
  std::ostringstream text;
  text << std::ifstream(folder + "/" + name + ".json").rdbuf();
  return text.str();
}

}  // namespace upsi::test
