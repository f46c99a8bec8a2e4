#include "service/messages.h"

#include <algorithm>

namespace upsi::service {
namespace {

constexpr size_t kLongestProtocol = size_t{1} << 15;
constexpr size_t kLongestItemKind = 16;

// Both sides begin with it.
struct Preface {
  std::array<char, 8> magic = {'u', 'p', 's', 'i', 's', 'e', 'r', 'v'};
  uint64_t version = 1;
};

class LentTransport final : public Transport {
 public:
  LentTransport(Transport& owner, Channel::Counts& counts) : owner_(owner), counts_(counts) {}

  void Write(ByteView bytes) override {
    owner_.Write(bytes);
    counts_.sent += bytes.size();
  }
  void Read(std::span<uint8_t> bytes) override {
    owner_.Read(bytes);
    counts_.received += bytes.size();
  }

 private:
  Transport& owner_;
  Channel::Counts& counts_;
};

void CheckPreface(const Preface& theirs, const std::string& peer) {
  const Preface ours;
  if (theirs.magic != ours.magic) throw ProtocolError(peer + " is not upsi");
  if (theirs.version != ours.version) {
    throw ProtocolError(peer + " speaks version " + std::to_string(theirs.version) +
                        " of upsi's service, and this program version " +
                        std::to_string(ours.version));
  }
}

// The text may end up on a terminal.
std::string ReceiveText(Channel& channel, size_t longest) {
  std::string text(longest, '\0');
  text.resize(channel.ReceiveUpTo(AsBytes(text)).size());
  if (!std::ranges::all_of(text, [](unsigned char c) { return ' ' <= c && c <= '~'; })) {
    throw ProtocolError("the server's offer is not printable ASCII");
  }
  return text;
}

// It covers the server's role, so that neither of two servers can pass on the other's challenge.
Digest SignedPart(const Offer& offer, const Request& request) {
  return Sha256().Add(Preface()).Add(offer.numbers).Add(request).Add(offer.protocol).Finish();
}

}  // namespace

Conversation::Conversation(Transport& transport, const std::string& peer)
    : transport_(transport), peer_(peer), channel_(Lend()(peer), peer) {}

session::Connector Conversation::Lend() {
  return [this](const std::string& /*peer*/) {
    return std::make_unique<LentTransport>(transport_, counts_);
  };
}

Offer Conversation::ReceiveOffer() {
  Preface theirs;
  try {
    channel_.Send(Preface());
    channel_.Receive(theirs);
  } catch (const ProtocolError& error) {
    throw ProtocolError(std::string(error.what()) +
                        " (before the first message: the server may be full, or only one side may "
                        "be using TLS)");
  }
  CheckPreface(theirs, peer_);
  Offer offer;
  channel_.Receive(offer.numbers);
  offer.protocol = ReceiveText(channel_, kLongestProtocol);
  offer.item_kind = ReceiveText(channel_, kLongestItemKind);
  if (offer.numbers.server_size > session::kLargestServerSet) {
    throw ProtocolError(peer_ + " claims an impossible number of items");
  }
  return offer;
}

void Conversation::SendOffer(const Offer& offer) {
  Preface theirs;
  channel_.Receive(theirs);
  channel_.Send(Preface());
  channel_.Send(offer.numbers);
  channel_.Send(offer.protocol);
  channel_.Send(offer.item_kind);
  channel_.Flush();  // Even to a client of another version, which then says why it fails.
  CheckPreface(theirs, peer_);
}

void Conversation::Ask(const Offer& offer, const Request& request, const Identity* identity) {
  channel_.Send(request);
  channel_.Send(identity != nullptr ? identity->Sign(SignedPart(offer, request)) : Proof());
  Verdict verdict = Verdict::kAccepted;
  channel_.Receive(verdict);
  switch (verdict) {
    case Verdict::kAccepted:
      return;
    case Verdict::kBusy:
      throw RefusedError(Refusal::kBusy, peer_ + " is busy: try again later");
    case Verdict::kTooManyItems:
      throw RefusedError(
          Refusal::kTooManyItems,
          request.items > offer.numbers.most_items
              ? peer_ + " takes at most " + std::to_string(offer.numbers.most_items) +
                    " items at once, and not " + std::to_string(request.items)
              : peer_ + " has too little memory for " + std::to_string(request.items) + " items");
    case Verdict::kNotAdmitted:
      throw RefusedError(Refusal::kNotAdmitted,
                         peer_ + " does not admit " +
                             (identity != nullptr ? "the client " + identity->Name()
                                                  : "a client without a folder for its state"));
  }
  throw ProtocolError(peer_ + " sent a malformed verdict");
}

SignedRequest Conversation::ReceiveRequest(const Offer& offer) {
  Request request;
  Proof proof;
  channel_.Receive(request);
  channel_.Receive(proof);
  if (request.purpose > Purpose::kNone) {
    throw ProtocolError(peer_ + " sent a malformed request");
  }
  if (!proof.has_name()) return {request, std::nullopt};
  if (!proof.Signs(SignedPart(offer, request))) {
    throw ProtocolError(peer_ + " does not hold the secret of its name");
  }
  return {request, proof.Name()};
}

void Conversation::Send(Verdict verdict) {
  channel_.Send(verdict);
  channel_.Flush();
}

void Conversation::AwaitEnd() {
  Verdict verdict = Verdict::kAccepted;
  channel_.Receive(verdict);
}

}  // namespace upsi::service
