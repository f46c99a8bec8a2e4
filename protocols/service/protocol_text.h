// A protocol as a server names it, and which protocols a client takes on a server's word.
#pragma once

#include <optional>
#include <string>

#include "psi/protocol.h"

namespace upsi::service {

// All parts and all parameters on which the parties must agree.
std::string TextOf(const Protocol& protocol);

// The inverse of TextOf. The text may come from anyone. Throws ProtocolError unless it is exactly
// the text of a protocol that this build has.
Choice ChoiceFrom(const std::string& text);

// Whether even an honest server sees the client's items.
bool ShowsItems(const Protocol& protocol);

// Why a client takes this protocol only if its user has named it, or nothing.
std::optional<std::string> WhyUnsafe(const Protocol& protocol);

}  // namespace upsi::service
