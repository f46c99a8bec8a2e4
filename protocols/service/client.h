// The client of a long-running server (serve/server.h). Call session::StartLibrary first.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "service/refusal.h"
#include "session/connections.h"

namespace upsi::service {

struct ClientOptions {
  // Each is called once in a discovery. The transports must authenticate the servers and encrypt,
  // unless the link is private. `second_server` is needed only for a lookup with two servers.
  session::Connector server;
  session::Connector second_server = {};
  // A folder for the client's secret, its filter and its values, for this server alone. Without
  // one, each discovery is the first of a client that has no name.
  std::optional<std::string> state = {};
  // The only protocol that the client takes, as Terms::protocol gives it. Without this it takes any
  // that hides its items from the server with at least kLeastSecurityBits, unless the lookup's
  // parameters weaken that.
  std::optional<std::string> protocol = {};
  // The client refuses a protocol that is expected to need more.
  uint64_t memory_bytes = uint64_t{4} << 30;
  size_t threads = 1;
};

inline constexpr uint64_t kLeastSecurityBits = 100;

// What a server says of itself.
struct Terms {
  std::string protocol;     // All parts and parameters, on one line.
  std::string item_kind;    // How its items were read: "text", "exact" or "phone".
  uint64_t most_items = 0;  // In one discovery.
  bool has_two_servers = false;
};

struct Discovery {
  std::vector<bool> found;  // For each item, whether the server's set holds it.
  uint64_t evaluated = 0;   // The distinct items that were new, for which the OPRF ran.
  uint64_t sent = 0;        // Bytes, to and from all servers.
  uint64_t received = 0;
  Terms terms;
  // What anyone who relies on the result should know about the protocol's security.
  std::vector<std::string> caveats;
};

// Finds out which of the items the server's set holds. An item is any bytes, compared exactly, and
// may occur twice. Calls with different folders may run at once.
//
// Throws RefusedError; ProtocolError if a server fails or misbehaves; UsageError if the options or
// the folder cannot be used; BusyError if another call holds the folder; and what a connector
// throws. After any of them the folder is valid, and the call can be repeated.
Discovery Discover(const ClientOptions& options, std::span<const std::string> items);

// The same for items that are hashed already, as by ItemOf, or synthetic.
Discovery DiscoverHashed(const ClientOptions& options, std::span<const Block> items);

// Asks the server for its terms, and tells it nothing. Throws as Discover does.
Terms AskTerms(const session::Connector& server);

// The name by which a server knows the client with this folder: 32 hexadecimal digits. It is not
// secret. Makes the folder and the secret if need be. Throws UsageError or BusyError.
std::string NameOfClient(const std::string& state);

}  // namespace upsi::service
