// The steps of a run, and their order.
#pragma once

#include <vector>

#include "session/options.h"

namespace upsi::session {

enum class Role { kClient, kServer, kSecondServer };

enum class Step {
  kLoad,         // Reads the stored state.
  kServerSetup,  // The server encrypts or loads its set, and preprocesses it for all clients.
  kMirror,       // The first server brings the second up to date.
  kConnect,      // Opens the connections, each with a handshake.
  kBase,
  kEvaluate,  // The OPRF, where the server needs the client's key before the setup.
  kSetup,
  kOnline,
  kStream,  // The base, setup and online phases at once.
  kChange,  // The server applies a change to its set, and preprocesses it again.
  kUpdate,
  kRecheck,  // The client looks its values up again, unless the update has done so.
  kStore,    // Writes the stored state.
};

// The step's name in upsi-party's commands.
const char* NameOf(Step step);

// The steps in which that role takes part, in order.
std::vector<Step> StepsOf(Role role, const Protocol& protocol, const Options& options);

}  // namespace upsi::session
