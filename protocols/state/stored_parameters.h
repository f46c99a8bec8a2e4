#pragma once

#include "psi/protocol.h"
#include "state/folder.h"

namespace upsi {

// Whether a client and its account can be stored. The second throws UsageError, which says why not.
bool CanKeepState(const Protocol& protocol);
void RequireStoredState(const Protocol& protocol);

// The parts and parameters on which stored state depends.
StoredParameters StoredParametersOf(const Protocol& protocol);

// The protocol's caveats, and those that stored state adds.
std::vector<std::string> CaveatsWithState(const Protocol& protocol);

}  // namespace upsi
