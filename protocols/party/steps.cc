#include "party/steps.h"

#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/cpu.h"
#include "core/error.h"
#include "net/descriptor_transport.h"
#include "party/control.h"

namespace upsi {
namespace {

// A line of /proc/self/status. Not getrusage: its peak starts from that of the parent process.
uint64_t BytesInStatus(const std::string& label) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    uint64_t kibibytes = 0;
    if (word == label && status >> kibibytes) return kibibytes * 1024;
  }
  throw std::runtime_error("cannot read " + label + " from /proc/self/status");
}

Json ToJson(session::PhaseTraffic traffic) {
  return {{"sent", traffic.sent}, {"received", traffic.received}, {"rounds", traffic.rounds}};
}

}  // namespace

TimedSteps::TimedSteps(const Job& job) : job_(job), protocol_(job.choice) {
  if (job.token.empty()) throw UsageError("a run needs a token");
  job.CheckAgainst(protocol_);
  protocol_.LoadConstants();
  startup_seconds_ = Now() - created_;
}

void TimedSteps::Ingest(const std::function<void()>& read) {
  const double started = Now();
  read();
  ingest_seconds_ += Now() - started;
}

void TimedSteps::Ready(uint64_t size, Json more) const {
  more.update({{"size", size},
               {"ingest_seconds", ingest_seconds_},
               {"startup_seconds", startup_seconds_},
               {"code_path", NameOf(ActiveCodePath())}});
  control::Emit("ready", std::move(more));
}

session::Connector TimedSteps::Dial(const std::string& host, uint16_t port,
                                    const std::string& token, uint64_t server_size) const {
  return Over([=, this] { return Connect(host, port, token, job_.timeout_seconds); }, server_size);
}

session::Connector TimedSteps::Accept(Listener& listener, const std::string& token,
                                      uint64_t server_size) const {
  return Over([&listener, token, this] { return listener.Accept(token, job_.timeout_seconds); },
              server_size);
}

session::Connector TimedSteps::Over(std::function<Descriptor()> open, uint64_t server_size) const {
  // A server that encrypts its set for each client sends nothing while it does so.
  const double seconds_per_item = protocol_.Offers("client-key") ? 1e-3 : 0;
  const double timeout = job_.timeout_seconds + seconds_per_item * static_cast<double>(server_size);
  return [open = std::move(open), timeout](const std::string& peer) {
    return std::make_unique<DescriptorTransport>(open(), peer, timeout);
  };
}

void TimedSteps::RunNext(session::Endpoint& party,
                         const std::function<void(Json&)>& afterwards) const {
  if (party.next() == session::Step::kMirror && job_.servers_token.empty()) {
    throw UsageError("two servers need a servers_token");
  }
  const std::string command = NameOf(party.next());
  control::AwaitCommand(command);
  const double started = Now(), cpu_before = CpuSeconds();
  const session::StepTraffic traffic = party.RunNext();
  const double cpu_seconds = CpuSeconds() - cpu_before, ended = Now();
  Json done = {{"command", command},
               {"started", started},
               {"ended", ended},
               {"cpu_seconds", cpu_seconds},
               {"between_servers", traffic.between_servers},
               {"timers", party.meter().timers},
               {"stopped", control::WasStopped()}};
  done.update(ToJson(traffic.total));
  for (const auto& [name, phase] : traffic.phases) done["phases"][name] = ToJson(phase);
  afterwards(done);
  control::Emit("done", std::move(done));
}

bool HasStepBeforeFinish(const session::Endpoint& party) {
  return !party.done() && party.next() != session::Step::kStore;
}

void ReportResult(session::Endpoint& party, uint64_t peak_memory,
                  std::optional<double> false_positive_rate, Json more) {
  if (false_positive_rate) more["false_positive_rate"] = *false_positive_rate;
  more.update({{"peak_memory", peak_memory}, {"facts", party.meter().facts}});
  control::Emit("result", std::move(more));
}

std::vector<size_t> Positions(const std::vector<bool>& found) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i]) positions.push_back(i);
  }
  return positions;
}

double CpuSeconds() {
  timespec time = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

uint64_t PeakMemory() { return BytesInStatus("VmHWM:"); }

uint64_t MemoryInUse() { return BytesInStatus("VmRSS:"); }

}  // namespace upsi
