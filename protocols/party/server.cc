#include <nlohmann/json.hpp>

#include "core/secret.h"
#include "net/tcp.h"
#include "party/control.h"
#include "party/roles.h"
#include "party/steps.h"
#include "party/verify.h"
#include "psi/cache.h"
#include "psi/quota.h"
#include "psi/set_file.h"
#include "state/stored_server.h"

namespace upsi {
namespace {

// All that a database depends on. A padded one holds only what this client shares.
std::string DatabaseLabel(const Protocol& protocol, const Job& job) {
  return protocol.Describe({"oprf", "filter"}) + ToText(protocol.parameters().at("psi.regions")) +
         Json({job.seed, job.server_size, job.padded, job.padded ? job.client_size : 0}).dump();
}

class ServerRun {
 public:
  explicit ServerRun(const Job& job)
      : job_(job),
        steps_(job),
        protocol_(steps_.protocol()),
        sets_(job.Sets(protocol_.options().regions)),
        listener_(job.host, job.port) {
    if (job.set_file) {
      steps_.Ingest([&, path = *job.set_file] { items_ = DistinctLines(path, sets_.regions); });
    } else {
      items_ = job.padded ? DistinctItems(sets_.Shared()) : sets_.Server();
    }
    size_ = job.padded ? job.server_size : items_->size();
    // Refuses a file that turns out too large for the filter.
    if (protocol_.has_filter() && !sets_.regions.is_split() && !job.state) {
      protocol_.filter().Plan(size_);
    }
    options_ = {.threads = job.threads,
                .padding = size_ - items_->size(),
                .progress = control::SetProgress};
    steps_.Ready(size_, {{"port", listener_.port()}, {"key_per_client", steps_.key_per_client()}});
  }

  void Afresh() {
    const PhaseOptions& phases = protocol_.options();
    const std::unique_ptr<Database> database = SetUp();
    // Made under the timer of the base phase, so that no work is free.
    std::unique_ptr<PsiServer> server;
    const auto make_server = [&] {
      server = database->NewServer();
      server->precomputation().BeforeSpending(
          [&](size_t count) { CheckQuota(0, count, phases.query_limit); });
    };
    Mirror(*database);
    Connect(*database);
    const uint64_t capacity = phases.Capacity(job_.client_size);
    if (job_.streamed) {
      steps_.Stream([&](const Streams& streams) {
        make_server();
        server->Stream(streams, capacity);
        server->Find(streams.online);
      });
    } else {
      steps_.Phase("base", [&](const Session& session) {
        make_server();
        server->Base(session, capacity);
      });
      steps_.SetupAndOnline([&](const Session& session) { server->Setup(session); },
                            [&](const Session& session) { server->Evaluate(session); },
                            [&](const Session& session) { server->Find(session); });
    }
    Json more = Json::object();
    if (phases.updates > 0) {
      more["filter_before_update"] = Describe(database->CheckFilter(0));
      const SetChange change = Change();
      steps_.Run("change", [&] { database->Apply(change, steps_.meter(), job_.threads); });
      Mirror(*database);
      steps_.Phase("update", [&](const Session& session) {
        server->Update(session);
        server->FindAdded(session);
      });
      steps_.Phase("recheck", [&](const Session& session) {
        if (!phases.adds_filters) server->Find(session);
      });
    }
    Finish(*database, std::move(more));
  }

  void FromState(const std::string& folder) {
    if (protocol_.options().updates > 0) items_ = Change().result;
    std::unique_ptr<StoredServer> server;
    steps_.Run("load", [&] {
      server = std::make_unique<StoredServer>(protocol_, folder, job_.client_name);
    });
    steps_.Run("server_setup", [&] { server->ServerSetup(items_, steps_.meter(), options_); });
    Connect(server->database());
    steps_.Phase("base", [&](const Session& session) { server->Base(session, job_.client_size); });
    steps_.Phase("setup", [&](const Session& session) { server->Setup(session); });
    steps_.Phase("update", [&](const Session& session) { server->Update(session); });
    steps_.Phase("online", [&](const Session& session) { server->Online(session); });
    Finish(server->database(), Json::object());
    steps_.Store([&] {
      server->Store();
      return server->StoredBytes();
    });
  }

 private:
  std::unique_ptr<Database> SetUp() {
    const std::string label = DatabaseLabel(protocol_, job_);
    std::unique_ptr<Database> database;
    steps_.Run(
        "server_setup",
        [&] {
          database = job_.load_database
                         ? LoadDatabase(protocol_, label, *job_.load_database)
                         : protocol_.driver().Encrypt(protocol_, *items_, steps_.meter(), options_);
        },
        [&](Json& done) {
          if (const auto rate = database->FalsePositiveRate()) done["false_positive_rate"] = *rate;
          if (job_.store_database) StoreDatabase(*database, label, *job_.store_database);
        });
    return database;
  }

  SetChange Change() const {
    const PhaseOptions& phases = protocol_.options();
    return SyntheticChange(sets_, items_, phases.updates - phases.deletions, phases.deletions);
  }

  void Connect(const Database& database) {
    steps_.meter().facts.merge(database.Facts());
    steps_.Connect(Caller("the client", job_.token), size_);
  }

  void Mirror(const Database& database) {
    if (!protocol_.Offers("two-servers")) return;
    steps_.Mirror(Caller("the second server", job_.servers_token), size_,
                  [&](Channel& channel) { database.Mirror(channel); });
  }

  Peer Caller(const std::string& name, const std::string& token) {
    return {name, [this, token] { return listener_.Accept(token, job_.timeout_seconds); }};
  }

  // Synthetic items follow from the seed, so the server can work out their values. A user's items
  // must never come here: the harness then gets the key, and runs the role "verify" itself.
  void Finish(const Database& database, Json more) {
    const Json finish = control::AwaitCommand("finish");
    const uint64_t peak_memory = PeakMemory();
    const Secret<Bytes> key(database.Key());
    if (job_.set_file) {
      more["key"] = ToHex(*key);
    } else {
      const Bytes witness = FromHex(OptionalText(finish, "witness").value_or(""), "the witness");
      more["outputs_digest"] = DigestOf(protocol_.driver().ExpectedValues(
          protocol_, *key, witness, sets_.Client(), job_.threads));
    }
    more["filter"] = Describe(database.CheckFilter(kCheckLookups));
    steps_.Finish(peak_memory, database.FalsePositiveRate(), std::move(more));
  }

  const Job& job_;
  Steps steps_;
  const Protocol& protocol_;
  SyntheticSets sets_;
  Listener listener_;
  std::shared_ptr<const ItemSet> items_;
  uint64_t size_ = 0;
  EncryptOptions options_;
};

}  // namespace

void RunServer(const Job& job) {
  ServerRun run(job);
  job.state ? run.FromState(*job.state) : run.Afresh();
}

}  // namespace upsi
