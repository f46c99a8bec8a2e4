// The messages in which parties compare their stored state. They open the base phase.
//
//   client                     server
//     Greeting   ---------->
//                <----------   Reply
#pragma once

#include <string>

#include "core/error.h"
#include "state/account.h"

namespace upsi {

struct Greeting {
  AccountState state;        // All zero from a client without state.
  RandomId edition = kNoId;  // Of the server's set, as the client's filter has it, if it has one.
  uint64_t wanted = 0;       // The items whose values it lacks.
};

enum class Decision : uint64_t {
  kResume,         // Both hold the same precomputation, and it is enough.
  kNewBasePhase,   // For the capacity, and under the id, that the reply gives.
  kOtherDatabase,  // The client's state comes from another key.
  kOutdated,       // The client has gone back to an earlier state.
  kOverQuota,
  // Too many of its base phases have failed. The next message names the server's folder, and the
  // file in it that counts them.
  kBarred,
};

struct Reply {
  Decision decision = Decision::kResume;
  AccountState state;
  RandomId edition = kNoId;
  uint64_t query_limit = 0;
};

inline bool IsRefusal(Decision decision) {
  return decision != Decision::kResume && decision != Decision::kNewBasePhase;
}

// Both parties throw it when the server refuses the client.
class StateRefusal : public ProtocolError {
 public:
  StateRefusal(Decision decision, const std::string& message)
      : ProtocolError(message), decision_(decision) {}

  Decision decision() const { return decision_; }

 private:
  Decision decision_;
};

}  // namespace upsi
