// The messages around a run with a long-running server. One connection carries one discovery.
//
//   client                                server
//     Preface                ---------->
//                            <----------   Offer: the protocol, the set's size and a challenge
//     Request and its Proof  ---------->
//                            <----------   Verdict
//                 a run of session::Client and session::Server
//                            <----------   Verdict again, once the client's account is free
//
// A client repeats this with the second server, if there is one. That server gets its table from
// the first by a request with Purpose::kFollow: see serve/follower.h.
#pragma once

#include <memory>
#include <string>

#include "service/client.h"
#include "service/identity.h"
#include "state/account.h"

namespace upsi::service {

struct Offer {
  struct Numbers {
    uint64_t is_second_server = 0;
    RandomId edition = kNoId;
    uint64_t server_size = 0;
    uint64_t most_items = 0;
    Block challenge = {};  // Fresh for each connection.
  };

  Numbers numbers;
  std::string protocol;  // As TextOf gives it.
  std::string item_kind;
};

enum class Purpose : uint64_t { kDiscover, kFollow, kNone };

struct Request {
  Purpose purpose = Purpose::kDiscover;
  uint64_t items = 0;
  // For a discovery, the edition that the first server offered. For a second server, the one that
  // it has.
  RandomId edition = kNoId;
};

struct SignedRequest {
  Request request;
  std::optional<std::string> name;  // Proved.
};

enum class Verdict : uint64_t { kAccepted, kBusy, kTooManyItems, kNotAdmitted };

// A connection, which is lent to a run between the messages above. Every function throws
// ProtocolError if the peer fails or sends something malformed.
class Conversation {
 public:
  // `peer` names the other end in errors. The transport must outlive the object.
  Conversation(Transport& transport, const std::string& peer);
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;

  // The client's side. `identity` may be null. Ask throws RefusedError unless it is accepted.
  Offer ReceiveOffer();
  void Ask(const Offer& offer, const Request& request, const Identity* identity);
  void AwaitEnd();

  // The server's side.
  void SendOffer(const Offer& offer);
  SignedRequest ReceiveRequest(const Offer& offer);
  void Send(Verdict verdict);

  Channel& channel() { return channel_; }
  // Gives a run the connection. The object must outlive the run.
  session::Connector Lend();
  uint64_t sent() const { return counts_.sent; }
  uint64_t received() const { return counts_.received; }

 private:
  Transport& transport_;
  std::string peer_;
  Channel::Counts counts_;
  Channel channel_;
};

}  // namespace upsi::service
