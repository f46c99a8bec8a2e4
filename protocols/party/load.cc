// The role "load": simulated clients of the role "serve".

#include <sys/resource.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "load/generator.h"
#include "party/control.h"
#include "party/service_job.h"
#include "party/steps.h"

namespace upsi {
namespace {

constexpr uint64_t kMostSimulatedClients = 4096;
constexpr uint64_t kMostArrivals = 10'000'000;
constexpr double kLongestLoadSeconds = 86400;

double RealUpTo(const Json& json, const std::string& key, double most) {
  const Json value = json.value(key, Json(0));
  if (!value.is_number() || value.get<double>() < 0 || value.get<double>() > most) {
    throw UsageError(key + " must be a number from 0 to " + Json(most).dump() + ", not " +
                     value.dump());
  }
  return value.get<double>();
}

load::Plan PlanFrom(const Job& job, const Json& json) {
  return {.at_once = Integer(json, "at_once", 1, kMostSimulatedClients),
          .arrivals = Integer(json, "arrivals", 0, kMostArrivals),
          .seconds = RealUpTo(json, "seconds", kLongestLoadSeconds),
          .contacts = job.client_size,
          .returning = RealUpTo(json, "returning", 1),
          .new_contacts = Integer(json, "new_contacts", 0, Job::kLargestClientSet),
          .stored_clients = Integer(json, "stored_clients", 0, kMostSimulatedClients),
          .folder = OptionalText(json, "folder").value_or(""),
          .seed = job.seed + (job.sample << 32)};
}

// The harness has chosen the protocol, so the clients take it even if it is insecure or large.
service::ClientOptions ClientFrom(const Job& job, const Json& servers) {
  if (!servers.is_array() || servers.empty() || servers.size() > 2) {
    throw UsageError("servers must be a list of one or two");
  }
  service::ClientOptions client = {
      .server = serve::Dial(RemoteFrom(servers[0]), job.timeout_seconds),
      .protocol = Text(servers[0], "protocol"),
      .memory_bytes = UINT64_MAX,
      .threads = job.threads};
  if (servers.size() == 2) {
    client.second_server = serve::Dial(RemoteFrom(servers[1]), job.timeout_seconds);
  }
  return client;
}

Json ReportOf(const load::Outcome& outcome) {
  const std::vector<double>& latencies = outcome.latencies;
  const auto count = static_cast<double>(std::max<size_t>(latencies.size(), 1));
  const load::Answers& answers = outcome.answers;
  return {{"seconds", outcome.seconds},
          {"discoveries", latencies.size()},
          {"returning", outcome.returning},
          {"evaluated", outcome.evaluated},
          {"sent", outcome.sent},
          {"received", outcome.received},
          {"errors", outcome.errors},
          {"first_error", outcome.first_error},
          {"mean_latency", std::accumulate(latencies.begin(), latencies.end(), 0.0) / count},
          {"p50_latency", load::Percentile(latencies, 0.5)},
          {"p99_latency", load::Percentile(latencies, 0.99)},
          {"p99_delay", load::Percentile(outcome.delays, 0.99)},
          {"own_seconds", outcome.own_seconds},
          {"seconds_without_core", outcome.seconds_without_core},
          {"most_connections", outcome.most_connections},
          {"mean_connections", outcome.connection_seconds / outcome.seconds},
          {"answers",
           {{"members", answers.members},
            {"missed", answers.missed},
            {"strangers", answers.strangers},
            {"false_positives", answers.false_positives}}}};
}

}  // namespace

void RunLoad(const Json& json) {
  const Job job = Job::Parse(json);
  const Json asked = json.value("load", Json::object());
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  const SyntheticSets sets = job.Sets({});
  load::Population population(sets, load::RealItems(sets, job.padded));
  load::Generator generator(PlanFrom(job, asked), ClientFrom(job, asked.value("servers", Json())),
                            population);
  generator.Prepare();
  control::Emit("ready", Json::object());

  control::AwaitCommand("run");
  const double cpu_before = CpuSeconds();
  const load::Outcome outcome = generator.Run();
  const double cpu_seconds = CpuSeconds() - cpu_before;
  Json done = ReportOf(outcome);
  done.update({{"generator_cpu_seconds", cpu_seconds}, {"peak_memory", PeakMemory()}});
  control::Emit("done", std::move(done));
  control::AwaitCommand("finish");
}

}  // namespace upsi
