#include "session/connections.h"

#include <algorithm>

#include "core/sha256.h"

namespace upsi::session {
namespace {

Channel::Counts TakeCounts(std::optional<Channel>& channel) {
  return channel ? channel->TakeCounts() : Channel::Counts{};
}

// The channels are used in parallel, so the rounds are those of the channel that has the most.
void Add(Channel::Counts counts, PhaseTraffic& traffic) {
  traffic.sent += counts.sent;
  traffic.received += counts.received;
  traffic.rounds = std::max(traffic.rounds, DivideRoundingUp(counts.flights, 2));
}

}  // namespace

Connections::Connections(Role role, const Protocol& protocol, const Options& options,
                         Connector peer, Connector third_party)
    : role_(role),
      protocol_(protocol),
      options_(options),
      peer_connector_(std::move(peer)),
      third_party_connector_(std::move(third_party)) {}

void Connections::Connect() {
  const bool has_two = protocol_.Offers("two-servers");
  const char* const server = has_two ? "the first server" : "the server";
  const std::string peer = role_ == Role::kClient ? server : "the client";
  base_.emplace(Open(peer_connector_, peer));
  if (options_.streamed && role_ != Role::kSecondServer) {
    setup_.emplace(Open(peer_connector_, peer));
    online_.emplace(Open(peer_connector_, peer));
  }
  if (has_two && role_ == Role::kClient) {
    third_party_.emplace(Open(third_party_connector_, "the second server"));
  }
}

Channel& Connections::OtherServer() {
  if (third_party_) return *third_party_;
  const char* const peer = role_ == Role::kServer ? "the second server" : "the first server";
  return third_party_.emplace(Open(third_party_connector_, peer));
}

Channel& Connections::base() {
  if (!base_) throw std::logic_error("a phase is run before the parties are connected");
  return *base_;
}

Channel Connections::Open(const Connector& connector, const std::string& peer) const {
  if (!connector) throw UsageError("this protocol needs a connection to " + peer);
  Channel channel(connector(peer), peer);
  const Digest ours = Sha256()
                          .Add(options_.server_size)
                          .Add(options_.client_size)
                          .Add(options_.context)
                          .Add(options_.state.has_value())
                          .Add(options_.streamed)
                          .Add(protocol_.Describe({"oprf", "filter", "lookup", "ot", "psi"}))
                          .Finish();
  Digest theirs;
  try {
    channel.Send(ours);
    channel.Receive(theirs);
  } catch (const ProtocolError& error) {
    throw ProtocolError(std::string(error.what()) +
                        " before the first message: is the token right?");
  }
  if (theirs != ours) throw ProtocolError(peer + " has other parts, parameters or sets");
  return channel;
}

StepTraffic Connections::TakeTraffic(Step step) {
  StepTraffic traffic;
  const bool is_stream = step == Step::kStream;
  const auto add = [&](const char* phase, Channel::Counts counts) {
    if (is_stream) {
      Add(counts, traffic.phases[phase]);
      counts.flights = 0;
    }
    Add(counts, traffic.total);
  };
  // The second server's one channel carries only its online phase.
  add("online", TakeCounts(online_ ? online_ : base_));
  add("setup", TakeCounts(setup_));
  add("base", TakeCounts(base_));

  const Channel::Counts third = TakeCounts(third_party_);
  if (role_ == Role::kClient) {
    Add(third, traffic.total);
    if (is_stream) Add(third, traffic.phases["online"]);
  } else {
    traffic.between_servers = third.sent;
  }
  return traffic;
}

}  // namespace upsi::session
