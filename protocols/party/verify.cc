#include "party/verify.h"

#include <nlohmann/json.hpp>

#include "core/sha256.h"
#include "workload/set_file.h"

namespace upsi {

Json Describe(const std::optional<FilterCheck>& check) {
  if (!check) return nullptr;
  return {{"rate", check->rate}, {"lookups", check->lookups}, {"hits", check->hits}};
}

std::string DigestOf(std::span<const Block> values) { return ToHex(Sha256().Add(values).Finish()); }

Json ExpectedDigest(const Json& json) {
  const Job job = Job::Parse(json);
  Protocol protocol(job.choice);
  protocol.LoadConstants();
  const std::vector<Block> values = protocol.driver().ExpectedValues(
      protocol, FromHex(Text(json, "key"), "the key"),
      FromHex(Text(json, "witness"), "the witness"),
      HashLines(Text(json, "set_file"), protocol.options().regions), job.threads);
  return {{"outputs_digest", DigestOf(values)}};
}

}  // namespace upsi
