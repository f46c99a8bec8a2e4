#include "session/options.h"

#include "state/stored_parameters.h"

namespace upsi::session {

void CheckOptions(const Protocol& protocol, const Options& options) {
  if (!options.state) return;
  if (options.streamed) {
    throw UsageError("with stored state a run skips phases, so they cannot be streamed");
  }
  RequireStoredState(protocol);
}

}  // namespace upsi::session
