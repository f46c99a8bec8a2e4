#include <nlohmann/json.hpp>

#include "core/secret.h"
#include "net/tcp.h"
#include "party/control.h"
#include "party/roles.h"
#include "party/steps.h"
#include "party/verify.h"
#include "session/server.h"
#include "workload/database_cache.h"
#include "workload/set_file.h"

namespace upsi {
namespace {

// All that a database depends on. A padded one holds only what this client shares.
std::string DatabaseLabel(const Protocol& protocol, const Job& job) {
  return protocol.Describe({"oprf", "filter"}) + ToText(protocol.parameters().at("psi.regions")) +
         Json({job.seed, job.server_size, job.padded, job.padded ? job.client_size : 0}).dump();
}

std::shared_ptr<const ItemSet> ServerItems(const Job& job, const SyntheticSets& sets,
                                           TimedSteps& steps) {
  if (!job.set_file) return job.padded ? DistinctItems(sets.Shared()) : sets.Server();
  std::shared_ptr<const ItemSet> items;
  steps.Ingest([&, path = *job.set_file] { items = DistinctLines(path, sets.regions); });
  return items;
}

// Synthetic items follow from the seed, so the server can work out their values. A user's items
// must never come here: the harness then gets the key, and runs the role "verify" itself.
void FinishServer(const Job& job, const Protocol& protocol, session::Server& server, Json result) {
  const Json finish = control::AwaitCommand("finish");
  const uint64_t peak_memory = PeakMemory();
  const Database& database = server.database();
  const Secret<Bytes> key(database.Key());
  if (job.set_file) {
    result["key"] = ToHex(*key);
  } else {
    const Bytes witness = FromHex(OptionalText(finish, "witness").value_or(""), "the witness");
    result["outputs_digest"] = DigestOf(protocol.driver().ExpectedValues(
        protocol, *key, witness, job.Sets(protocol.options().regions).Client(), job.threads));
  }
  result["filter"] = Describe(database.CheckFilter(kCheckLookups));
  ReportResult(server, peak_memory, database.FalsePositiveRate(), std::move(result));
}

}  // namespace

void RunServer(const Job& job) {
  TimedSteps steps(job);
  const Protocol& protocol = steps.protocol();
  const PhaseOptions& phases = protocol.options();
  const SyntheticSets sets = job.Sets(phases.regions);
  Listener listener(job.host, job.port);
  const std::shared_ptr<const ItemSet> items = ServerItems(job, sets, steps);
  const uint64_t size = job.padded ? job.server_size : items->size();
  // Refuses a file that turns out too large for the filter.
  if (protocol.has_filter() && !sets.regions.is_split() && !job.state) protocol.filter().Plan(size);
  steps.Ready(size, {{"port", listener.port()}, {"key_per_client", protocol.Offers("client-key")}});

  const auto change = [&] {
    return SyntheticChange(sets, items, phases.updates - phases.deletions, phases.deletions);
  };
  const std::string label = DatabaseLabel(protocol, job);
  session::ServerInputs inputs = {
      .items = job.state && phases.updates > 0 ? change().result : items,
      .encrypt = {.threads = job.threads,
                  .padding = size - items->size(),
                  .progress = control::SetProgress},
      .client_name = job.client_name};
  if (job.load_database) {
    inputs.load_database = [&, path = *job.load_database] {
      return LoadDatabase(protocol, label, path);
    };
  }
  session::Options options = job.SessionOptions(protocol);
  options.server_size = size;
  session::Server server(protocol, options, std::move(inputs),
                         steps.Accept(listener, job.token, size),
                         steps.Accept(listener, job.servers_token, size));

  Json result = Json::object();
  while (HasStepBeforeFinish(server)) {
    const session::Step step = server.next();
    if (step == session::Step::kConnect) server.meter().facts.merge(server.database().Facts());
    if (step == session::Step::kChange) {
      result["filter_before_update"] = Describe(server.database().CheckFilter(0));
      server.QueueChange(change());
    }
    steps.RunNext(server, [&](Json& done) {
      if (step != session::Step::kServerSetup || job.state) return;
      if (const auto rate = server.database().FalsePositiveRate())
        done["false_positive_rate"] = *rate;
      if (job.store_database) StoreDatabase(server.database(), label, *job.store_database);
    });
  }
  FinishServer(job, protocol, server, std::move(result));
  if (job.state) steps.RunNext(server, [&](Json& done) { done["bytes"] = server.StoredBytes(); });
}

}  // namespace upsi
