// How parties with stored state find out where they stand. It opens their base phase.
//
//   client                     server
//     Greeting   ---------->
//                <----------   Reply
#pragma once

#include "state/account.h"

namespace upsi {

struct Greeting {
  Standing standing;     // All zero from a client without state.
  Name edition = kNone;  // Of the server's set, as the client's filter has it, if it has one.
  uint64_t wanted = 0;   // The items whose values it lacks.
};

enum class Verdict : uint64_t {
  kResume,         // Both hold the same precomputation, and it is enough.
  kNewBasePhase,   // For the capacity, and under the name, that the reply gives.
  kOtherDatabase,  // The client's state comes from another key.
  kOutdated,       // The client has gone back to an earlier state.
  kOverQuota,
  // Too many of its base phases have failed. The next message names the server's folder, and the
  // file in it that counts them.
  kBarred,
};

struct Reply {
  Verdict verdict = Verdict::kResume;
  Standing standing;
  Name edition = kNone;
  uint64_t query_limit = 0;
};

inline bool IsRefusal(Verdict verdict) {
  return verdict != Verdict::kResume && verdict != Verdict::kNewBasePhase;
}

}  // namespace upsi
