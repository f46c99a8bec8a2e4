// The job of a run. Its keys have the members' names, except where a comment says otherwise.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "session/options.h"
#include "workload/synthetic_sets.h"

namespace upsi {

using Json = nlohmann::json;

struct Job {
  static constexpr uint64_t kLargestClientSet = PhaseOptions::kMostItems;
  static constexpr uint64_t kMostSamples = 1 << 20;
  static constexpr uint64_t kMostThreads = 1024;

  // Throws UsageError, which names the key.
  static Job Parse(const Json& json);

  // Throws UsageError if the protocol cannot do what the job asks.
  void CheckAgainst(const Protocol& protocol) const;

  session::Options SessionOptions(const Protocol& protocol) const;

  SyntheticSets Sets(const Regions& regions) const {
    return {seed, server_size, client_size, regions, sample};
  }

  // "protocol", and optionally "filter", "lookup", "ot" and "settings", which has parameters by
  // their full names: {"oprf.rounds": 287}.
  Choice choice;
  // Distinct items; 0 is allowed.
  uint64_t server_size = 0;
  uint64_t client_size = 0;
  // They choose the synthetic sets. A second server's job has no seed.
  uint64_t seed = 0;
  uint64_t sample = 0;
  // This party's own items, one a line, ended by \n and taken byte for byte. A client's must be
  // distinct. A server ignores `server_size` and drops duplicates; beyond 2^24 lines it keeps their
  // hashes in an unnamed file in TMPDIR, /tmp or the set's folder.
  std::optional<std::string> set_file;
  bool padded = false;
  bool streamed = false;  // "schedule" is "streamed" and not "barrier".
  size_t threads = 1;
  // Where the server listens, or what the client dials: a numeric address, by default 127.0.0.1.
  // Port 0 means any.
  std::string host;
  uint16_t port = 0;
  std::string token;  // A secret that admits the client.
  // With two servers: for the client, the second server; for the second server, the first.
  std::string other_host;
  uint16_t other_port = 0;
  std::string servers_token;   // A secret that admits the second server.
  double timeout_seconds = 0;  // For one message; 60 by default.
  // The server's cache file for the key and the filter.
  std::optional<std::string> load_database;
  std::optional<std::string> store_database;
  std::optional<std::string> state;  // The folder of stored state.
  std::string client_name;           // The client's account on the server; "default" by default.
};

// The integer under `key`, or `min` if it is absent or null. Throws UsageError if it is out of
// range.
uint64_t Integer(const Json& json, const std::string& key, uint64_t min, uint64_t max);
// The text under `key`, or nothing if it is absent or null. Throws UsageError on another type.
std::optional<std::string> OptionalText(const Json& json, const std::string& key);

// Throws UsageError if there is no text under `key`.
std::string Text(const Json& json, const std::string& key);

}  // namespace upsi
