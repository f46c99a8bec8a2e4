#pragma once

#include <optional>
#include <string>

#include "psi/protocol.h"

namespace upsi::session {

// Far above what memory holds, and low enough that no size in bytes overflows.
inline constexpr uint64_t kLargestServerSet = uint64_t{1} << 40;

// The handshake fails unless the parties agree in the protocol, the sizes, `context`, `streamed`,
// and whether they have `state`.
struct Options {
  uint64_t server_size = 0;  // Distinct items, padding included.
  uint64_t client_size = 0;
  // Anything else on which the caller wants the parties to agree. Only a hash that covers it is
  // sent, but that does not hide a context that can be guessed.
  Bytes context = {};
  // The base, setup and online phases overlap, each on a connection of its own.
  bool streamed = false;
  std::optional<std::string> state = {};  // The folder of this party's stored state.
  size_t threads = 1;
  // For a client: the most items that the server may have had, if that is not `server_size`. A
  // stored filter keeps the size of the largest set that it held.
  std::optional<uint64_t> largest_server_set = {};
  // For a client with state: the values are stored before the lookup. A benchmark does not set it,
  // since it stores only what it has verified.
  bool stores_values_early = false;
  // For a server: the second server has its table already, so there is no Step::kMirror.
  bool is_mirrored = false;
};

// Throws UsageError if the protocol cannot run with these options.
void CheckOptions(const Protocol& protocol, const Options& options);

}  // namespace upsi::session
