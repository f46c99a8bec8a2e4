// A party's channels: the handshake on each, and the count of their traffic.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "net/channel.h"
#include "session/steps.h"

namespace upsi::session {

// Opens or accepts one connection to a peer. `peer` is that peer's name for errors: "the server".
// In a streamed run the client and the first server call it three times, and the connections must
// pair up in the order of the calls.
using Connector = std::function<std::unique_ptr<Transport>(const std::string& peer)>;

struct PhaseTraffic {
  uint64_t sent = 0;  // Bytes, framing included.
  uint64_t received = 0;
  uint64_t rounds = 0;
};

struct StepTraffic {
  PhaseTraffic total;            // Between the client and the servers.
  uint64_t between_servers = 0;  // What this server sent to the other.
  // Only for Step::kStream: "base", "setup" and "online". The rounds are then counted here.
  std::map<std::string, PhaseTraffic> phases;
};

class Connections {
 public:
  // For the client, `peer` leads to the first server and `third_party` to the second. For a server,
  // they lead to the client and to the other server. With one server, `third_party` is not used.
  Connections(Role role, const Protocol& protocol, const Options& options, Connector peer,
              Connector third_party);

  // Opens the channels between the client and the servers. Throws ProtocolError if the peer's
  // protocol or options differ.
  void Connect();

  // The channel between the servers. The first call opens it, with the same handshake.
  Channel& OtherServer();

  // After Connect. Without streaming, and at the second server, the three are one channel.
  Channel& base();
  Channel& setup() { return setup_ ? *setup_ : base(); }
  Channel& online() { return online_ ? *online_ : base(); }
  Channel* third_party() { return third_party_ ? &*third_party_ : nullptr; }

  // Flushes all channels, and returns their traffic since the last call.
  StepTraffic TakeTraffic(Step step);

 private:
  Channel Open(const Connector& connector, const std::string& peer) const;

  Role role_;
  const Protocol& protocol_;
  const Options& options_;
  Connector peer_connector_;
  Connector third_party_connector_;
  std::optional<Channel> base_, setup_, online_, third_party_;
};

}  // namespace upsi::session
