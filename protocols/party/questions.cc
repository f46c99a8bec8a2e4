#include "party/questions.h"

#include <openssl/crypto.h>
#include <sodium.h>

#include <nlohmann/json.hpp>

#include "core/cpu.h"
#include "state/stored_parameters.h"
#include "workload/set_file.h"

namespace upsi {
namespace {

// The program, its libraries, and working memory that does not grow with the sets.
constexpr uint64_t kFixedMemory = uint64_t{32} << 20;
// A server with stored state holds its set as it was and as it is.
constexpr uint64_t kListsWithState = 2;
// Changes are held as items, as a part of the new set, encrypted, and in the log.
constexpr uint64_t kListsOfChanges = 5;

Json ToJson(const Value& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

Json ToJson(Traffic traffic) {
  return {{"to_client", traffic.to_client}, {"to_server", traffic.to_server}};
}

const char* NameOf(Security security) {
  switch (security) {
    case Security::kMalicious:
      return "malicious";
    case Security::kSemiHonest:
      return "semi-honest";
    case Security::kNone:
      break;
  }
  return "none";
}

Json Describe(const std::string& axis, const PartInfo& part, const std::string& default_name) {
  Json parameters = Json::array();
  for (const Parameter& parameter : part.parameters) {
    const bool is_real = std::holds_alternative<double>(parameter.default_value);
    parameters.push_back({{"name", parameter.name},
                          {"help", parameter.help},
                          {"default", ToJson(parameter.default_value)},
                          {"min", is_real ? Json(parameter.real_min) : Json(parameter.min)},
                          {"max", is_real ? Json(parameter.real_max) : Json(parameter.max)},
                          {"choices", parameter.choices},
                          {"unavailable", parameter.unavailable}});
  }
  return {{"axis", axis},
          {"name", part.name},
          {"default", part.name == default_name},
          {"summary", part.summary},
          {"caveat", part.caveat},
          {"client_security", NameOf(part.client_security)},
          {"server_security", NameOf(part.server_security)},
          {"default_ot", part.default_ot},
          {"default_filter", part.default_filter},
          {"needs", part.needs},
          {"offers", part.offers},
          {"parameters", parameters},
          {"unavailable", part.unavailable}};
}

template <class Interface>
void AddParts(const std::string& axis, const std::string& default_name, Json& parts) {
  for (const auto& [name, part] : Registry<Interface>()) {
    parts.push_back(Describe(axis, part.info, default_name));
    if (axis == "oprf") parts.back()["driver"] = std::is_same_v<Interface, Driver>;
  }
}

Json ToJson(const Regions& regions) {
  Json list = Json::array();
  for (const Regions::Region& region : regions.list()) {
    list.push_back({{"name", region.name},
                    {"prefixes", region.prefixes},
                    {"percent", region.percent},
                    {"chosen", (regions.chosen() >> list.size() & 1) == 1}});
  }
  return list;
}

Json ThreatModel(const Protocol& protocol, const Job& job) {
  const Hardness hardness = protocol.CombinedHardness();
  const Security server = protocol.ServerSecurity();
  const bool has_level = hardness.security_bits != Hardness::kNoBound;
  return {{"client", NameOf(protocol.ClientSecurity())},
          {"server", server == Security::kNone ? "insecure" : NameOf(server)},
          {"post_quantum", hardness.post_quantum},
          {"security_bits", has_level ? Json(hardness.security_bits) : Json(nullptr)},
          {"assumptions", hardness.assumptions},
          {"caveats", job.state ? CaveatsWithState(protocol) : protocol.Caveats()}};
}

Json Estimate(const Protocol& protocol, const Job& job) {
  const PhaseOptions& options = protocol.options();
  const RunCost cost =
      protocol.driver().ExpectedCost(protocol, {.server_size = job.server_size,
                                                .client_size = job.client_size,
                                                .capacity = options.Capacity(job.client_size),
                                                .updates = options.updates,
                                                .stored = job.state.has_value()});
  // A list may be twice there while it grows.
  const uint64_t from_file = job.set_file ? 2 * std::min(job.server_size, kMostItemsInMemory) : 0;
  const uint64_t listed_items = from_file + (job.state ? kListsWithState * job.server_size : 0) +
                                kListsOfChanges * options.updates;
  Json phases = {
      {"base", ToJson(cost.base)}, {"setup", ToJson(cost.setup)}, {"online", ToJson(cost.online)}};
  if (options.updates > 0) phases["update"] = ToJson(cost.update);
  const bool has_two = protocol.Offers("two-servers");
  return {
      {"second_server_memory", has_two ? kFixedMemory + cost.second_server_memory : 0},
      {"server_memory", kFixedMemory + listed_items * sizeof(Block) + cost.server_memory},
      {"client_memory", kFixedMemory + cost.client_memory},
      {"database_bytes", cost.database_bytes},
      {"phases", phases},
  };
}

}  // namespace

Json ListParts() {
  Json parts = Json::array();
  AddParts<Oprf>("oprf", "", parts);
  AddParts<Driver>("oprf", "", parts);
  AddParts<FilterScheme>("filter", kDefaultFilter, parts);
  AddParts<Lookup>("lookup", kDefaultLookup, parts);
  AddParts<OtExtension>("ot", kDefaultOt, parts);
  parts.push_back(Describe("psi", PhaseOptions::Info(), PhaseOptions::Info().name));
  Json code_paths = Json::array();
  for (const CodePath path : SupportedCodePaths()) code_paths.push_back(NameOf(path));
  return {{"build",
           {{"compiler", UPSI_COMPILER},
            {"flags", UPSI_FLAGS},
            {"openssl", OpenSSL_version(OPENSSL_VERSION_STRING)},
            {"libsodium", sodium_version_string()}}},
          {"code_path", NameOf(ActiveCodePath())},
          {"code_paths", code_paths},
          {"takes_load", true},
          {"parts", parts}};
}

Json CheckJob(const Job& job) {
  const Protocol protocol(job.choice);
  job.CheckAgainst(protocol);
  const Regions& regions = protocol.options().regions;
  // A region's filter, or a stored one, has a size of its own, so a run reports the rate.
  const FilterPlan filter = regions.is_split() || job.state || !protocol.has_filter()
                                ? FilterPlan{}
                                : protocol.filter().Plan(job.server_size);
  Json parameters = Json::object();
  for (const auto& [name, value] : protocol.parameters()) parameters[name] = ToJson(value);
  for (const auto& [name, value] : filter.derived) parameters["filter." + name] = value;

  Json result = {{"servers", protocol.Offers("two-servers") ? 2 : 1},
                 {"filter", nullptr},
                 {"lookup", nullptr},
                 {"ot", nullptr},
                 {"parameters", parameters},
                 {"threat_model", ThreatModel(protocol, job)},
                 {"is_ideal", protocol.Offers("ideal")},
                 {"key_per_client", protocol.Offers("client-key")},
                 {"false_positive_rate", filter.false_positive_rate},
                 {"regions", ToJson(regions)},
                 {"estimate", Estimate(protocol, job)}};
  for (const auto& [axis, part] : protocol.parts()) {
    result[axis == "oprf" ? "protocol" : axis] = part->name;
  }
  return result;
}

Json PlainPrf(const Json& json) {
  const Choice choice = Job::Parse(json).choice;
  Protocol protocol(choice);
  const Bytes key = FromHex(Text(json, "key"), "the key");
  const Bytes input = FromHex(Text(json, "input"), "the input");
  protocol.LoadConstants();
  const bool is_driver = Registry<Driver>().contains(choice.oprf);
  return {{"output", ToHex(is_driver ? protocol.driver().Plain(key, input)
                                     : protocol.oprf().Plain(key, input))}};
}

}  // namespace upsi
