#include <malloc.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/cpu.h"
#include "load/address_book.h"
#include "party/control.h"
#include "party/service_job.h"
#include "party/steps.h"
#include "party/verify.h"
#include "serve/follower.h"
#include "serve/server.h"
#include "service/protocol_text.h"
#include "state/stored_parameters.h"
#include "workload/set_file.h"

namespace upsi {
namespace {

serve::Limits LimitsFrom(const Json& service) {
  serve::Limits limits;
  const auto take = [&](const std::string& key, uint64_t& limit, uint64_t most) {
    if (service.contains(key)) limit = Integer(service, key, 1, most);
  };
  take("most_connections", limits.most_connections, uint64_t{1} << 20);
  take("most_items", limits.most_items, Job::kLargestClientSet);
  take("most_accounts", limits.most_accounts, uint64_t{1} << 40);
  take("client_memory", limits.client_memory, uint64_t{1} << 50);
  take("clients_memory", limits.clients_memory, uint64_t{1} << 50);
  take("request_seconds", limits.request_seconds, UINT32_MAX);
  take("idle_seconds", limits.idle_seconds, UINT32_MAX);
  take("discovery_seconds", limits.discovery_seconds, UINT32_MAX);
  return limits;
}

std::optional<serve::Certificate> CertificateFrom(const Json& service) {
  if (const auto name = OptionalText(service, "self_signed")) {
    return serve::SelfSignedCertificate(*name);
  }
  const std::optional<std::string> chain = OptionalText(service, "certificate");
  if (!chain) return std::nullopt;
  return serve::Certificate{*chain, Text(service, "key")};
}

std::optional<serve::Admission::Names> AdmittedFrom(const Json& json) {
  if (!json.contains("admitted")) return std::nullopt;
  return json["admitted"].get<serve::Admission::Names>();
}

void Log(const std::string& message) { control::Emit("log", {{"message", message}}); }

// Gives a first server its editions: a user's set, which is stored, or a synthetic one.
class Publisher {
 public:
  Publisher(const Protocol& protocol, const Job& job, const std::string& state)
      : protocol_(protocol), job_(job), folder_(state + "/server", StoredParametersOf(protocol)) {}

  // Returns what has changed.
  Json Publish(const std::optional<std::string>& set_file, const std::string& item_kind,
               serve::Editions& editions) const {
    Meter meter;
    editions.RetirePrevious();
    const auto next = std::make_shared<serve::ServedEdition>();
    next->edition = set_file ? Stored(*set_file, meter) : Synthetic(meter);
    next->item_kind = item_kind;
    if (const auto current = editions.Current();
        !current || current->edition.id != next->edition.id) {
      next->edition.content->Preprocess(meter, job_.threads);
      editions.Publish(next);
    }
    Json change = {{"size", next->edition.size}, {"facts", meter.facts}};
    if (const auto rate = next->edition.content->FalsePositiveRate()) {
      change["false_positive_rate"] = *rate;
    }
    if (!set_file) change["filter"] = Describe(next->edition.content->CheckFilter(kCheckLookups));
    return change;
  }

 private:
  Edition Stored(const std::string& set_file, Meter& meter) const {
    StoredDatabase database(protocol_, folder_);
    const std::shared_ptr<const ItemSet> items =
        DistinctLines(set_file, protocol_.options().regions);
    // Such a file is nearly always one whose export has failed.
    if (items->size() == 0 && database.edition().size > 0) {
      throw UsageError("the set's file has no items, and the stored set has " +
                       std::to_string(database.edition().size));
    }
    database.Hold(items, meter, {.threads = job_.threads, .progress = control::SetProgress});
    return database.edition();
  }

  Edition Synthetic(Meter& meter) const {
    const auto items = load::RealItems(job_.Sets(protocol_.options().regions), job_.padded);
    return {NewRandomId(), NewRandomId(), job_.server_size,
            protocol_.driver().Encrypt(protocol_, *items, meter,
                                       {.threads = job_.threads,
                                        .padding = job_.server_size - items->size(),
                                        .progress = control::SetProgress})};
  }

  const Protocol& protocol_;
  const Job& job_;
  StateFolder folder_;
};

Json StatsOf(const serve::Server& server) {
  Json stats = server.Counts();
  stats.update(
      {{"cpu_seconds", CpuSeconds()}, {"peak_memory", PeakMemory()}, {"memory", MemoryInUse()}});
  return stats;
}

// A change that fails leaves the server as it was.
Json Reload(const Json& command, const Publisher* publisher, serve::Editions& editions) {
  if (publisher == nullptr) throw UsageError("a second server has no set");
  Json change;
  try {
    change = publisher->Publish(Text(command, "set_file"), editions.Current()->item_kind, editions);
  } catch (const std::exception& error) {
    change = {{"failure", error.what()}};
  }
  malloc_trim(0);  // Gives back what building the edition took.
  return change;
}

}  // namespace

Job JobAsServed(const Json& json) {
  Job job = Job::Parse(json);
  if (json.contains("service")) job.choice = serve::ServedChoice(job.choice);
  return job;
}

void RunServe(const Json& json) {
  // Without it, the checks are those of a run whose client keeps nothing.
  Json without_state = json;
  without_state.erase("state");
  const Job job = Job::Parse(without_state);
  const Json service = json.value("service", Json::object());
  const bool is_second = service.contains("follow");
  const std::string state = OptionalText(json, "state").value_or("");
  if (state.empty()) throw UsageError("a server needs a folder for its state");
  Protocol protocol(serve::ServedChoice(job.choice));
  job.CheckAgainst(protocol);
  if (job.set_file && service::ShowsItems(protocol)) {
    throw UsageError("this protocol does not hide the client's items from the server");
  }
  protocol.LoadConstants();

  // The second server of a load may be in a container that lacks the first one's scratch folder.
  if (is_second && job.server_size > 0) {
    std::filesystem::create_directories(std::filesystem::path(state).parent_path());
  }
  const StateFolder held(state, {});
  const std::optional<serve::Certificate> certificate = CertificateFrom(service);
  serve::Server server(protocol,
                       {.host = job.host,
                        .port = job.port,
                        .certificate = certificate,
                        .accounts = is_second ? std::nullopt : std::optional(state + "/clients"),
                        .limits = LimitsFrom(service),
                        .threads = job.threads,
                        .on_fault = Log});
  server.admission().AdmitOnly(AdmittedFrom(json));

  Json ready = Json::object();
  std::unique_ptr<Publisher> publisher;
  std::unique_ptr<serve::Follower> follower;
  if (is_second) {
    follower = std::make_unique<serve::Follower>(
        protocol, serve::Dial(RemoteFrom(service["follow"]), job.timeout_seconds),
        state + "/second-server", server.editions(), Log);
    ready["size"] = server.editions().Current()->edition.size;
  } else {
    publisher = std::make_unique<Publisher>(protocol, job, state);
    ready = publisher->Publish(job.set_file, OptionalText(service, "item_kind").value_or("exact"),
                               server.editions());
  }
  server.Start();
  ready.update({{"port", server.port()},
                {"protocol", service::TextOf(protocol)},
                {"code_path", NameOf(ActiveCodePath())}});
  if (const auto why = service::WhyUnsafe(protocol)) ready["why_unsafe"] = *why;
  if (certificate) ready["certificate"] = certificate->chain;
  control::Emit("ready", std::move(ready));

  for (;;) {
    const Json command = control::NextCommand();
    const std::string name = Text(command, "command");
    Json done = Json::object();
    if (name == "stats") {
      done = StatsOf(server);
    } else if (name == "admit") {
      server.admission().AdmitOnly(AdmittedFrom(command));
    } else if (name == "reload") {
      done = Reload(command, publisher.get(), server.editions());
    } else {
      throw UsageError("unknown command '" + name + "'");
    }
    done["command"] = name;
    control::Emit("done", std::move(done));
  }
}

}  // namespace upsi
