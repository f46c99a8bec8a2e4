#include "plugin/c_copies.h"

#include <unistd.h>

// glibc passes argc, argv and the environment.
using Constructor = void (*)(int, char**, char**);

// Each list ends with a null pointer. Its address is null if the party has no such copy.
extern "C" {
[[gnu::weak]] extern const Constructor upsi_constructors_avx2[], upsi_constructors_vaes[],
    upsi_constructors_avx512[], upsi_constructors_neon[];
}

namespace upsi {
namespace {

const Constructor* ConstructorsOf(CodePath path) {
  switch (path) {
    case CodePath::kAvx2:
      return upsi_constructors_avx2;
    case CodePath::kVaes:
      return upsi_constructors_vaes;
    case CodePath::kAvx512:
      return upsi_constructors_avx512;
    case CodePath::kNeon:
      return upsi_constructors_neon;
    case CodePath::kPortable:
      break;
  }
  return nullptr;
}

}  // namespace

void RunConstructorsOfCopy(CodePath path) {
  for (const Constructor* next = ConstructorsOf(path); next != nullptr && *next != nullptr;
       ++next) {
    (*next)(0, nullptr, environ);
  }
}

}  // namespace upsi
