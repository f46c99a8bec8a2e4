// A job, as docs/reference/party.md describes it.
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

  Choice choice;
  uint64_t server_size = 0;
  uint64_t client_size = 0;
  uint64_t seed = 0;
  uint64_t sample = 0;
  std::optional<std::string> set_file;
  bool padded = false;
  bool streamed = false;
  size_t threads = 1;
  std::string host;
  uint16_t port = 0;
  std::string token;
  // With two servers: for the client, the second server; for the second server, the first.
  std::string other_host;
  uint16_t other_port = 0;
  std::string servers_token;
  double timeout_seconds = 0;
  std::optional<std::string> load_database;
  std::optional<std::string> store_database;
  std::optional<std::string> state;
  std::string client_name;
};

// The integer under `key`, or `min` if it is absent or null. Throws UsageError if it is out of
// range.
uint64_t Integer(const Json& json, const std::string& key, uint64_t min, uint64_t max);
// The text under `key`, or nothing if it is absent or null. Throws UsageError on another type.
std::optional<std::string> OptionalText(const Json& json, const std::string& key);

// Throws UsageError if there is no text under `key`.
std::string Text(const Json& json, const std::string& key);

}  // namespace upsi
