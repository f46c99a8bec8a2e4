#pragma once

#include <cstddef>
#include <cstdint>

#include "core/error.h"
#include "core/meter.h"
#include "net/channel.h"

namespace upsi {

// What one party has at hand while it runs a step of a protocol.
struct Session {
  Channel& channel;
  Meter& meter;
  size_t threads;
  // With two servers, the client's `channel` leads to the first and this one to the second. A
  // server's `channel` leads to the client, and this one to the other server.
  Channel* third_party = nullptr;
  // A server refuses a lookup of more values than this, before it takes memory for them.
  uint64_t most_lookups = UINT64_MAX;

  Channel& ThirdParty() const {
    if (third_party == nullptr) throw UsageError("this protocol needs two servers");
    return *third_party;
  }
};

}  // namespace upsi
