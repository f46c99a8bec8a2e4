#pragma once

#include "psi/protocol.h"
#include "state/folder.h"

namespace upsi {

// The parts and parameters on which stored state depends. Throws UsageError if they cannot store
// any.
StoredParameters StoredParametersOf(const Protocol& protocol);

// The protocol's caveats, and those that stored state adds.
std::vector<std::string> CaveatsWithState(const Protocol& protocol);

}  // namespace upsi
