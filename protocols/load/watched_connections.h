// Counts the connections of simulated clients, and the time for which they wait on them.
#pragma once

#include <mutex>

#include "session/connections.h"

namespace upsi::load {

// Thread-safe.
class ConnectionCount {
 public:
  void Opened();
  void Closed(double seconds_open);

  uint64_t most_open() const;
  // Summed over the connections that have closed.
  double seconds_open() const;

 private:
  mutable std::mutex mutex_;
  uint64_t open_ = 0;
  uint64_t most_open_ = 0;
  double seconds_open_ = 0;
};

// Like `connector`, but its connections are counted, and the time that connecting, reading and
// writing take is added to `waited_seconds`. Both must outlive the connections.
session::Connector Watched(session::Connector connector, ConnectionCount& count,
                           double& waited_seconds);

}  // namespace upsi::load
