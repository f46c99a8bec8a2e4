#pragma once

#include <cstdint>

namespace upsi::serve {

// docs/guides/serve.md says what happens past each of them.
struct Limits {
  // Connections beyond `most_connections` that are told that the server is busy. Any more are
  // closed at once.
  static constexpr uint64_t kSpareConnections = 16;

  uint64_t most_connections = 1000;
  uint64_t most_items = 20'000;  // In one discovery.
  uint64_t most_accounts = 1'000'000;
  // By the protocol's own estimate: for one discovery, and for all at once.
  uint64_t client_memory = uint64_t{1} << 30;
  uint64_t clients_memory = uint64_t{4} << 30;
  // From the connection to the client's request, with the TLS handshake.
  uint64_t request_seconds = 10;
  uint64_t idle_seconds = 60;
  uint64_t discovery_seconds = 3600;
};

}  // namespace upsi::serve
