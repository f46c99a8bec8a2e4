#pragma once

#include <string>

#include "core/error.h"

namespace upsi::service {

enum class Refusal {
  kBusy,            // A limit on connections or memory, or the name is in use. Try later.
  kTooManyItems,    // More items, or more memory for them, than the server gives one client.
  kNotAdmitted,     // The server has a list of clients, or no room for another account.
  kOverQuota,       // The client's new items exceed what is left of its query limit.
  kBarred,          // Too many of the client's base phases have failed.
  kStaleState,      // The client's state is an old copy, or belongs to another key.
  kUnsafeProtocol,  // The client refuses the protocol that the server offers.
};

// One party has declined the discovery, before anything that depends on an item was sent.
class RefusedError : public ProtocolError {
 public:
  RefusedError(Refusal refusal, const std::string& message)
      : ProtocolError(message), refusal_(refusal) {}

  Refusal refusal() const { return refusal_; }

 private:
  Refusal refusal_;
};

}  // namespace upsi::service
