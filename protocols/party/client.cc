#include <nlohmann/json.hpp>

#include "party/control.h"
#include "party/roles.h"
#include "party/steps.h"
#include "party/verify.h"
#include "session/client.h"
#include "workload/set_file.h"

namespace upsi {

void RunClient(const Job& job) {
  TimedSteps steps(job);
  const SyntheticSets sets = job.Sets(steps.protocol().options().regions);
  std::vector<Block> items;
  if (job.set_file) {
    steps.Ingest([&, path = *job.set_file] { items = HashLines(path, sets.regions); });
  } else {
    items = sets.Client();
  }
  session::Client client(steps.protocol(), job.SessionOptions(steps.protocol()), std::move(items),
                         steps.Dial(job.host, job.port, job.token, job.server_size),
                         steps.Dial(job.other_host, job.other_port, job.token, job.server_size));
  steps.Ready(job.client_size, Json::object());

  // A run that changes the server's set goes on after its online phase.
  while (client.next() != session::Step::kOnline && client.next() != session::Step::kStream) {
    steps.RunNext(client);
  }
  steps.RunNext(client);
  const PsiClient& psi = client.psi_client();
  const std::vector<bool> found = client.found();
  Json result = {{"storage", psi.StorageBytes()}};
  if (HasStepBeforeFinish(client)) {
    // The server reports the rate of a filter that it built. Scanning a downloaded copy here could
    // delay the timed update.
    const bool built_filter = psi.FalsePositiveRate().has_value();
    result["filter_before_update"] = Describe(built_filter ? psi.CheckFilter(0) : std::nullopt);
    while (HasStepBeforeFinish(client)) steps.RunNext(client);
    result["matches_after_update"] = Positions(client.found());
  }

  control::AwaitCommand("finish");
  const uint64_t peak_memory = PeakMemory();
  result.update({{"matches", Positions(found)},
                 {"outputs_digest", DigestOf(client.values())},
                 {"witness", ToHex(psi.Witness())},
                 {"filter", Describe(psi.CheckFilter(kCheckLookups))}});
  ReportResult(client, peak_memory, psi.FalsePositiveRate(), std::move(result));
  if (job.state) steps.RunNext(client, [&](Json& done) { done["bytes"] = client.StoredBytes(); });
}

}  // namespace upsi
