#include <nlohmann/json.hpp>

#include "net/tcp.h"
#include "party/control.h"
#include "party/roles.h"
#include "party/steps.h"
#include "party/verify.h"
#include "state/stored_client.h"

namespace upsi {
namespace {

std::vector<size_t> Positions(const std::vector<bool>& found) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i]) positions.push_back(i);
  }
  return positions;
}

class ClientRun {
 public:
  explicit ClientRun(const Job& job)
      : job_(job),
        steps_(job),
        protocol_(steps_.protocol()),
        sets_(job.Sets(protocol_.options().regions)) {
    if (job.set_file) {
      steps_.Ingest([&, path = *job.set_file] { items_ = HashLines(path, sets_.regions); });
    } else {
      items_ = sets_.Client();
    }
    if (items_.size() != job.client_size) {
      throw UsageError("client_size is " + std::to_string(job.client_size) + ", but the set has " +
                       std::to_string(items_.size()) + " items");
    }
    steps_.Ready(items_.size(), Json::object());
  }

  void Afresh() {
    const PhaseOptions& phases = protocol_.options();
    // Made under the timer of the base phase, so that no work is free.
    std::unique_ptr<PsiClient> client;
    const auto make_client = [&] {
      client = protocol_.driver().NewClient(protocol_, job_.server_size);
    };
    Connect();
    const uint64_t capacity = phases.Capacity(items_.size());
    const auto find = [&](const Session& session) {
      findings_.found = client->Find(session, findings_.values);
    };
    if (job_.streamed) {
      steps_.Stream([&](const Streams& streams) {
        make_client();
        findings_.values = client->Stream(streams, capacity, items_);
        find(streams.online);
      });
    } else {
      steps_.Phase("base", [&](const Session& session) {
        make_client();
        client->Base(session, capacity);
      });
      steps_.SetupAndOnline(
          [&](const Session& session) { client->Setup(session); },
          [&](const Session& session) { findings_.values = client->Evaluate(session, items_); },
          find);
    }
    Json more = {{"storage", client->StorageBytes()}};
    if (phases.updates > 0) {
      more["filter_before_update"] = Describe(client->CheckFilter(0));
      more["matches_after_update"] = Positions(CatchUp(*client));
    }
    Finish(*client, std::move(more));
  }

  void FromState(const std::string& folder) {
    std::unique_ptr<StoredClient> client;
    steps_.Run("load", [&] {
      // A stored filter keeps the size of the largest set that it held, which the job does not
      // know.
      client = std::make_unique<StoredClient>(protocol_, folder, Job::kLargestServerSet, items_);
    });
    Connect();
    steps_.Phase("base", [&](const Session& session) { client->Base(session); });
    steps_.Phase("setup", [&](const Session& session) { client->Setup(session); });
    steps_.Phase("update", [&](const Session& session) { client->Update(session); });
    steps_.Phase("online", [&](const Session& session) { findings_ = client->Online(session); });
    Finish(client->client(), {{"storage", client->client().StorageBytes()}});
    steps_.Store([&] {
      client->Store();
      return client->StoredBytes();
    });
  }

 private:
  void Connect() {
    const auto at = [this](const std::string& host, uint16_t port) {
      return [=, this] { return upsi::Connect(host, port, job_.token, job_.timeout_seconds); };
    };
    const Peer second = {"the second server", at(job_.other_host, job_.other_port)};
    const bool has_two = protocol_.Offers("two-servers");
    steps_.Connect({has_two ? "the first server" : "the server", at(job_.host, job_.port)},
                   job_.server_size, has_two ? &second : nullptr);
  }

  // Asking the additional filters is what that kind of update costs, and gives the new result.
  // After an update in place, asking again is only for the harness's check.
  std::vector<bool> CatchUp(PsiClient& client) {
    std::vector<bool> found;
    steps_.Phase("update", [&](const Session& session) {
      client.Update(session);
      found = client.FindAdded(session, findings_.values);
      for (size_t i = 0; i < found.size(); ++i) found[i] = found[i] || findings_.found[i];
    });
    steps_.Phase("recheck", [&](const Session& session) {
      if (!protocol_.options().adds_filters) found = client.Find(session, findings_.values);
    });
    return found;
  }

  void Finish(const PsiClient& client, Json more) {
    control::AwaitCommand("finish");
    const uint64_t peak_memory = PeakMemory();
    more.update({{"matches", Positions(findings_.found)},
                 {"outputs_digest", DigestOf(findings_.values)},
                 {"witness", ToHex(client.Witness())},
                 {"filter", Describe(client.CheckFilter(kCheckLookups))}});
    steps_.Finish(peak_memory, client.FalsePositiveRate(), std::move(more));
  }

  const Job& job_;
  Steps steps_;
  const Protocol& protocol_;
  SyntheticSets sets_;
  std::vector<Block> items_;
  Findings findings_;
};

}  // namespace

void RunClient(const Job& job) {
  ClientRun run(job);
  job.state ? run.FromState(*job.state) : run.Afresh();
}

}  // namespace upsi
