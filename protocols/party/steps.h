// What the parties of a run do alike: wait for a command, time its step, and report.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "net/tcp.h"
#include "party/job.h"
#include "session/endpoint.h"

namespace upsi {

class TimedSteps {
 public:
  // Checks the job, and loads the protocol's public constants.
  explicit TimedSteps(const Job& job);

  const Protocol& protocol() const { return protocol_; }

  // Reads the items of a set file, and reports that time as the ingest.
  void Ingest(const std::function<void()>& read);

  // Connectors over TCP, for a run with a server's set of that size. The listener must outlive its
  // connector.
  session::Connector Dial(const std::string& host, uint16_t port, const std::string& token,
                          uint64_t server_size) const;
  session::Connector Accept(Listener& listener, const std::string& token,
                            uint64_t server_size) const;

  void Ready(uint64_t size, Json more) const;

  // Waits for the command that names the party's next step, then times the step and reports it.
  // `afterwards` is not timed, and may add to the report.
  void RunNext(
      session::Endpoint& party,
      const std::function<void(Json& done)>& afterwards = [](Json& /*done*/) {}) const;

 private:
  session::Connector Over(std::function<Descriptor()> open, uint64_t server_size) const;

  const Job& job_;
  double created_ = Now();  // Before the parts are made, which counts as start-up too.
  Protocol protocol_;
  double startup_seconds_ = 0;
  double ingest_seconds_ = 0;
};

// Whether a step remains before the command "finish". Only "store" comes after that command.
bool HasStepBeforeFinish(const session::Endpoint& party);

// `peak_memory` is from before any work that only verification needs.
void ReportResult(session::Endpoint& party, uint64_t peak_memory,
                  std::optional<double> false_positive_rate, Json more);

// The peak resident set of this process so far, in bytes.
uint64_t PeakMemory();
uint64_t MemoryInUse();
// Summed over all threads, including those that have ended.
double CpuSeconds();

// Where `found` is true.
std::vector<size_t> Positions(const std::vector<bool>& found);

}  // namespace upsi
