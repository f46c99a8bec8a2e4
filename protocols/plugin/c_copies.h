// C and Rust plug-ins are compiled once for each code path (cmake/plugins/copies.cmake). The
// portable copy is linked like any other code. Every other copy has private symbols, and none of
// its instructions runs until its constructors are called from here.
#pragma once

#include "core/cpu.h"

namespace upsi {

// Call it once, for a path that this CPU supports. Does nothing if the path has no copy.
void RunConstructorsOfCopy(CodePath path);

}  // namespace upsi
