// The messages around a discovery with a long-running server. The run between them is in
// messages.cc, and the identity's file has the format of those in state.cc.
#include "choices.h"
#include "service/messages.h"
#include "service/protocol_text.h"
#include "session/library.h"
#include "target.h"
#include "testing/temporary_folder.h"

namespace upsi::fuzz {
namespace {

using service::Conversation;
using service::Offer;

// These bytes come, and then the end. What is sent goes into `sent`.
class Script final : public Transport {
 public:
  explicit Script(ByteView incoming) : incoming_(incoming) {}

  void Write(ByteView bytes) override { sent.insert(sent.end(), bytes.begin(), bytes.end()); }
  void Read(std::span<uint8_t> bytes) override {
    if (bytes.size() > incoming_.size()) throw ProtocolError("the peer closed the connection");
    std::ranges::copy(incoming_.first(bytes.size()), bytes.begin());
    incoming_ = incoming_.subspan(bytes.size());
  }

  Bytes sent;

 private:
  ByteView incoming_;
};

Offer OfferOf(const Choice& choice) {
  return {{.edition = 1, .server_size = 8, .most_items = 8, .challenge = {1, 2}},
          service::TextOf(Protocol(choice)),
          "text"};
}

// What a party sends until it has heard all of `incoming`.
Bytes Said(ByteView incoming, const std::function<void(Conversation&)>& talk) {
  Script script(incoming);
  Conversation conversation(script, "the peer");
  try {
    talk(conversation);
  } catch (const ProtocolError&) {
    return script.sent;
  }
  return script.sent;
}

Bytes Accepting(const Offer& offer) {
  return Said(Said({}, &Conversation::ReceiveOffer), [&](Conversation& server) {
    server.SendOffer(offer);
    server.Send(service::Verdict::kAccepted);
  });
}

void ReadOffer(ByteView bytes) {
  const auto connect = [&](const std::string& /*peer*/) { return std::make_unique<Script>(bytes); };
  const service::Terms terms = service::AskTerms(connect);
  Require(service::TextOf(Protocol(service::ChoiceFrom(terms.protocol))) == terms.protocol,
          "the client would run another protocol than it shows");
  // With no memory to spare, a discovery ends after it has judged the offer.
  const std::vector<std::string> items = {"one"};
  try {
    service::Discover({.server = connect, .second_server = connect, .memory_bytes = 0}, items);
  } catch (const ProtocolError&) {
    return;
  } catch (const UsageError&) {
    return;
  }
  Require(false, "a discovery has ended without a run");
}

Parser RequestParser() {
  const Offer offer = OfferOf({.oprf = "oprf-ristretto255"});
  const auto asking = [&](const service::Identity* identity) {
    return Said(Accepting(offer), [&](Conversation& client) {
      client.Ask(client.ReceiveOffer(), {.items = 3}, identity);
    });
  };
  const test::TemporaryFolder folder;
  const service::Identity identity(folder / "client");
  const auto read = [offer, name = identity.Name()](ByteView bytes) {
    Script script(bytes);
    Conversation server(script, "the client");
    server.SendOffer(offer);
    const service::SignedRequest asked = server.ReceiveRequest(offer);
    Require(!asked.name || (asked.name == name && asked.request.items == 3),
            "a signature is forged");
  };
  return {"a request", read, {asking(nullptr), asking(&identity)}};
}

}  // namespace

std::vector<Parser> Parsers() {
  session::StartLibrary();
  Parser offers = {"an offer", ReadOffer, {}};
  for (const Choice& choice : Choices()) offers.good.push_back(Accepting(OfferOf(choice)));
  return {offers, RequestParser()};
}

}  // namespace upsi::fuzz
