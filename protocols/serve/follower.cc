#include "serve/follower.h"

#include <utility>

#include "service/messages.h"
#include "service/protocol_text.h"

namespace upsi::serve {

Follower::Follower(const Protocol& protocol, session::Connector first_server,
                   const std::string& state, Editions& editions, Report report)
    : protocol_(protocol),
      first_server_(std::move(first_server)),
      identity_(state),
      editions_(editions),
      report_(std::move(report)) {
  protocol.Require("a second server", "two-servers");
  Fetch();
  thread_ = std::jthread([this](const std::stop_token& stop) { FollowUntil(stop); });
}

void Follower::Fetch() {
  const std::string peer = "the first server";
  const std::unique_ptr<Transport> transport = first_server_(peer);
  service::Conversation conversation(*transport, peer);
  const service::Offer offer = conversation.ReceiveOffer();
  if (offer.numbers.is_second_server != 0) throw UsageError("a second server follows a first one");
  if (offer.protocol != service::TextOf(protocol_)) {
    throw UsageError("the first server has other parts or parameters: " + offer.protocol);
  }
  const Editions::Pointer current = editions_.Current();
  const RandomId held = current ? current->edition.id : kNoId;
  conversation.Ask(offer, {.purpose = service::Purpose::kFollow, .edition = held}, &identity_);

  const auto next = std::make_shared<ServedEdition>();
  conversation.channel().Receive(next->edition.id);
  conversation.channel().Receive(next->edition.size);
  if (next->edition.id == kNoId) throw ProtocolError(peer + " has no edition");
  previous_.reset();
  if (next->edition.id != held) {
    editions_.RetirePrevious();
    next->item_kind = offer.item_kind;
    next->tables = AsInterface<const TwoServerDriver>(protocol_.driver())
                       .NewSecondServer(protocol_, session::kLargestServerSet);
    next->tables->Follow(conversation.channel());
    previous_ = current;
    editions_.Publish(next);
  }
  conversation.AwaitEnd();
}

void Follower::FollowUntil(const std::stop_token& stop) {
  for (bool has_failed = false; !stop.stop_requested();) {
    try {
      Fetch();
      has_failed = false;
    } catch (const std::exception& error) {
      if (!std::exchange(has_failed, true)) report_(error.what());
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
  }
}

}  // namespace upsi::serve
