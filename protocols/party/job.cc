#include "party/job.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace upsi {
namespace {

constexpr double kDefaultTimeoutSeconds = 60;
constexpr double kLongestTimeoutSeconds = 1e7;

[[noreturn]] void Refuse(const std::string& key, const std::string& expected, const Json& value) {
  throw UsageError(key + " must be " + expected + ", not " + value.dump());
}

Json Find(const Json& json, const std::string& key, const Json& fallback) {
  const auto found = json.find(key);
  return found == json.end() || found->is_null() ? fallback : *found;
}

// A value of the wrong type stays as text, for the part to refuse with the range that it takes.
std::map<std::string, Value> ParseSettings(const Json& json) {
  if (!json.is_object()) Refuse("settings", "an object", json);
  std::map<std::string, Value> settings;
  for (const auto& [name, value] : json.items()) {
    if (value.is_number_unsigned()) {
      settings[name] = value.get<uint64_t>();
    } else if (value.is_number_float()) {
      settings[name] = value.get<double>();
    } else {
      settings[name] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return settings;
}

// It becomes part of a file's name.
std::string ParseClientName(const Json& json) {
  constexpr size_t kLongestName = 64;
  std::string name = OptionalText(json, "client_name").value_or("default");
  if (name.empty() || name.size() > kLongestName ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
    Refuse("a client's name", "1 to 64 of a-z, 0-9, _ and -", name);
  }
  return name;
}

}  // namespace

uint64_t Integer(const Json& json, const std::string& key, uint64_t min, uint64_t max) {
  const Json value = Find(json, key, min);
  if (!value.is_number_unsigned() || value.get<uint64_t>() < min || value.get<uint64_t>() > max) {
    Refuse(key, "an integer from " + std::to_string(min) + " to " + std::to_string(max), value);
  }
  return value.get<uint64_t>();
}

std::optional<std::string> OptionalText(const Json& json, const std::string& key) {
  const Json value = Find(json, key, nullptr);
  if (value.is_null()) return std::nullopt;
  if (!value.is_string()) Refuse(key, "text", value);
  return value.get<std::string>();
}

std::string Text(const Json& json, const std::string& key) {
  std::optional<std::string> text = OptionalText(json, key);
  if (!text) throw UsageError("the key '" + key + "' is missing");
  return *std::move(text);
}

Job Job::Parse(const Json& json) {
  Job job;
  job.choice = {.oprf = Text(json, "protocol"),
                .filter = OptionalText(json, "filter"),
                .lookup = OptionalText(json, "lookup"),
                .ot = OptionalText(json, "ot"),
                .settings = ParseSettings(Find(json, "settings", Json::object()))};
  job.server_size = Integer(json, "server_size", 0, session::kLargestServerSet);
  job.client_size = Integer(json, "client_size", 0, kLargestClientSet);
  job.seed = Integer(json, "seed", 0, std::numeric_limits<uint64_t>::max());
  job.sample = Integer(json, "sample", 0, kMostSamples);
  job.set_file = OptionalText(json, "set_file");
  job.threads = Integer(json, "threads", 1, kMostThreads);
  job.host = OptionalText(json, "host").value_or("127.0.0.1");
  job.port = static_cast<uint16_t>(Integer(json, "port", 0, std::numeric_limits<uint16_t>::max()));
  job.token = OptionalText(json, "token").value_or("");
  job.other_host = OptionalText(json, "other_host").value_or("127.0.0.1");
  job.other_port =
      static_cast<uint16_t>(Integer(json, "other_port", 0, std::numeric_limits<uint16_t>::max()));
  job.servers_token = OptionalText(json, "servers_token").value_or("");
  job.load_database = OptionalText(json, "load_database");
  job.store_database = OptionalText(json, "store_database");
  job.state = OptionalText(json, "state");
  job.client_name = ParseClientName(json);

  const Json padded = Find(json, "padded", false);
  if (!padded.is_boolean()) Refuse("padded", "true or false", padded);
  job.padded = padded.get<bool>();

  const Json schedule = Find(json, "schedule", "barrier");
  job.streamed = schedule == "streamed";
  if (!job.streamed && schedule != "barrier") Refuse("schedule", "barrier or streamed", schedule);

  const Json timeout = Find(json, "timeout_seconds", kDefaultTimeoutSeconds);
  job.timeout_seconds = timeout.is_number() ? timeout.get<double>() : 0;
  if (job.timeout_seconds <= 0 || job.timeout_seconds > kLongestTimeoutSeconds) {
    Refuse("timeout_seconds", "a positive number, at most 1e7", timeout);
  }

  if (job.set_file && (job.padded || job.load_database || job.store_database)) {
    throw UsageError("only a synthetic set can be padded or cached, not one from a file");
  }
  if (job.state && (job.padded || job.load_database || job.store_database)) {
    throw UsageError("a run with stored state can be neither padded nor cached");
  }
  return job;
}

session::Options Job::SessionOptions(const Protocol& protocol) const {
  // The second server is not given the seed.
  const uint64_t shared_seed = protocol.Offers("two-servers") ? 0 : seed;
  const ByteView context = AsBytes(shared_seed);
  return {.server_size = server_size,
          .client_size = client_size,
          .context = {context.begin(), context.end()},
          .streamed = streamed,
          .state = state,
          .threads = threads};
}

void Job::CheckAgainst(const Protocol& protocol) const {
  const PhaseOptions& options = protocol.options();
  if (state && protocol.Offers("two-servers")) {
    throw UsageError(
        "a protocol with two servers cannot keep state between runs: a client that went back to an "
        "earlier file would use a hint twice");
  }
  session::CheckOptions(protocol, SessionOptions(protocol));
  if (protocol.Offers("ideal") && set_file) {
    throw UsageError(
        "--ot ideal gives both parties all of the dealer's secrets, so it would expose your sets: "
        "it takes only synthetic ones");
  }
  if (options.updates > 0 && set_file) {
    throw UsageError(
        "psi.updates changes a synthetic set: to update your own, keep state between runs and "
        "change the file");
  }
  if (options.regions.is_split() && options.regions.by_prefix() != set_file.has_value()) {
    throw UsageError(
        "psi.regions splits a file by prefixes (de:+49), and a synthetic set by percentages "
        "(de:12%)");
  }
  if (options.regions.is_split() && padded) {
    throw UsageError("a database that is split into regions cannot be padded");
  }
  if (padded && protocol.Offers("client-key")) {
    throw UsageError("padding skips the encryption, which with a key for each client is its setup");
  }
  if (options.deletions > 0 && padded) {
    throw UsageError("a padded database has no items to delete: leave out psi.deletions");
  }
  if (options.deletions > server_size) {
    throw UsageError("psi.deletions is " + std::to_string(options.deletions) +
                     ", but the server has only " + std::to_string(server_size) + " items");
  }
}

}  // namespace upsi
