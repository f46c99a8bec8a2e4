#include <fstream>
#include <nlohmann/json.hpp>

#include "party/service_job.h"
#include "party/steps.h"
#include "service/client.h"

namespace upsi {
namespace {

std::vector<std::string> LinesOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  if (!file.eof()) throw UsageError("cannot read " + path);
  return lines;
}

Json TermsAsJson(const service::Terms& terms) {
  return {{"protocol", terms.protocol},
          {"item_kind", terms.item_kind},
          {"most_items", terms.most_items},
          {"servers", terms.has_two_servers ? 2 : 1}};
}

}  // namespace

serve::Remote RemoteFrom(const Json& json) {
  serve::Remote remote = {Text(json, "host"),
                          static_cast<uint16_t>(Integer(json, "port", 0, UINT16_MAX))};
  if (const auto authorities = OptionalText(json, "authorities")) {
    remote.trust = {*authorities, Text(json, "name")};
  }
  return remote;
}

// Without a server it gives the client's name, and without a set the server's terms.
Json RunDiscover(const Json& json) {
  if (!json.contains("server")) return {{"name", service::NameOfClient(Text(json, "state"))}};
  const auto timeout = static_cast<double>(Integer(json, "timeout_seconds", 1, UINT32_MAX));
  service::ClientOptions options = {.server = serve::Dial(RemoteFrom(json["server"]), timeout),
                                    .state = OptionalText(json, "state"),
                                    .protocol = OptionalText(json, "protocol")};
  const std::optional<std::string> set_file = OptionalText(json, "set_file");
  if (!set_file) return TermsAsJson(service::AskTerms(options.server));
  if (json.contains("second_server")) {
    options.second_server = serve::Dial(RemoteFrom(json["second_server"]), timeout);
  }

  try {
    const service::Discovery discovery = service::Discover(options, LinesOf(*set_file));
    return {{"matches", Positions(discovery.found)},
            {"evaluated", discovery.evaluated},
            {"sent", discovery.sent},
            {"received", discovery.received},
            {"terms", TermsAsJson(discovery.terms)},
            {"caveats", discovery.caveats}};
  } catch (const service::RefusedError& error) {
    if (error.refusal() == service::Refusal::kBusy) throw BusyError(error.what());
    throw;
  }
}

}  // namespace upsi
