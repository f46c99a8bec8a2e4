// What the server and the client of a run do alike: obey commands, and account for each.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "party/job.h"

namespace upsi {

struct Peer {
  std::string name;
  std::function<Descriptor()> open;
  bool only_online = false;  // As the second server and its client are to each other.
};

class Steps {
 public:
  // Checks the job, and loads the protocol's public constants.
  explicit Steps(const Job& job);

  const Protocol& protocol() const { return protocol_; }
  Meter& meter() { return meter_; }

  // The items of a set file, whose time is reported as the ingest.
  void Ingest(const std::function<void()>& read);

  void Ready(uint64_t size, Json more);

  // Waits for `command`, then times `work` and reports it. `afterwards` runs off the clock, and may
  // add to the report.
  void Run(
      const std::string& command, const std::function<void()>& work,
      const std::function<void(Json& done)>& afterwards = [](Json& /*done*/) {});

  // Runs a phase that talks to the peer.
  using Work = std::function<void(const Session&)>;
  void Phase(const std::string& command, const Work& work);

  // With a key for each client, the OPRF has to run before the server can encrypt. That part of the
  // online phase is then the command "evaluate".
  bool key_per_client() const { return protocol_.Offers("client-key"); }
  void SetupAndOnline(const Work& setup, const Work& evaluate, const Work& find);

  // Runs "stream", in place of the base, setup and online phases.
  void Stream(const std::function<void(const Streams&)>& work);

  // Runs "connect": opens the channel, and makes sure that the peer has the same job. Only a client
  // has a `second_server`. To stream, it opens one more for the setup and for the online phase.
  void Connect(const Peer& peer, uint64_t server_size, const Peer* second_server = nullptr);

  // Runs "mirror" on the channel between the two servers, which the first call opens.
  void Mirror(const Peer& other_server, uint64_t server_size,
              const std::function<void(Channel&)>& work);

  // Reports the result. `peak_memory` is from before any work that only verification needs.
  void Finish(uint64_t peak_memory, std::optional<double> false_positive_rate, Json more);

  // Runs "store". `store` returns the size of the party's files.
  void Store(const std::function<uint64_t()>& store);

 private:
  Channel Meet(const Peer& peer, uint64_t server_size) const;

  const Job& job_;
  double created_ = Now();  // Before the parts are made, which counts as start-up too.
  Protocol protocol_;
  Meter meter_;
  std::optional<Channel> channel_;
  std::optional<Channel> setup_stream_;
  std::optional<Channel> online_stream_;
  std::optional<Channel> third_party_;
  bool third_party_is_fellow_server_ = false;
  double startup_seconds_ = 0;
  double ingest_seconds_ = 0;
};

// The peak resident set of this process so far, in bytes.
uint64_t PeakMemory();

}  // namespace upsi
