// An app's callbacks as a Transport.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "library/upsi.h"
#include "session/connections.h"

namespace upsi::library {

// The transports of one call. It must outlive their connectors and connections.
class Callbacks {
 public:
  // Throws ArgumentError, which names the argument, if `transport` is incomplete.
  session::Connector ConnectorFor(const upsi_transport* transport, const std::string& name);

  // Throws a ProtocolError with this message, and remembers the first. The layers between here and
  // the app may replace the exception, so its type could not show that a callback has failed.
  [[noreturn]] void Fail(const std::string& message);

  // Call it when no connection is left.
  const std::optional<std::string>& failure() const { return failure_; }

 private:
  std::mutex mutex_;  // The client talks to two servers on two threads.
  std::optional<std::string> failure_;
};

}  // namespace upsi::library
