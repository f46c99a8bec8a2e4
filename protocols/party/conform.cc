#include "party/conform.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "party/control.h"
#include "party/steps.h"
#include "plugin/conformance.h"

namespace upsi {
namespace {

// A damaged length must not make a careless OPRF take the machine's memory.
void LimitMemory() {
  const uint64_t bytes = (uint64_t{4} << 30) + 4 * PeakMemory();
  const rlimit limit = {bytes, bytes};
  setrlimit(RLIMIT_AS, &limit);
}

Json InHex(const std::vector<Bytes>& messages) {
  Json list = Json::array();
  for (const Bytes& message : messages) list.push_back(ToHex(message));
  return list;
}

}  // namespace

Json Conform(const Json& json) {
  const Job job = Job::Parse(json);
  const std::string check = Text(json, "check");
  Protocol protocol(job.choice);
  const auto begin = [](const std::string& trial, double seconds) {
    control::Emit("progress", {{"trial", trial}});
    alarm(static_cast<unsigned>(std::ceil(seconds)));
  };
  begin("while it made its constants and its key", job.timeout_seconds);
  protocol.LoadConstants();
  const Conformance suite({protocol.oprf(), protocol.ot(), protocol.Offers("client-key")},
                          job.timeout_seconds, begin);
  if (check == "batches") {
    suite.CheckBatches();
  } else if (check == "outputs") {
    suite.CheckOutputs();
  } else if (check == "capacity") {
    suite.CheckCapacity();
  } else if (check == "deadlock") {
    suite.CheckDeadlock();
  } else if (check == "damage") {
    return {{"trials", suite.CheckDamage(LimitMemory)}};
  } else if (check == "transcript") {
    const std::vector<Block> items = job.Sets({}).Client();
    const LoopbackRun run = suite.Observe(items);
    const size_t open = std::min(run.key.size(), protocol.oprf().PublicKeyBytes());
    return {{"key", ToHex(ByteView(run.key).subspan(open))},
            {"items", ToHex(AsBytes(items))},
            {"values", ToHex(AsBytes(run.values))},
            {"to_client", InHex(run.to_client)},
            {"to_server", InHex(run.to_server)}};
  } else {
    throw UsageError("unknown check '" + check + "'");
  }
  return Json::object();
}

}  // namespace upsi
