// Runs both sides of an OPRF in this process, with a relay that records and changes messages.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oprf/oprf.h"

namespace upsi {

struct OprfUnderTest {
  const Oprf& oprf;
  const OtExtension* ot;
  bool key_per_client;
};

enum class Fault {
  kFlipABit,
  kSetAllBits,
  kShorten,  // To half, with a length that says so.
  kCut,      // The connection ends in the middle of it.
};

struct Damage {
  bool to_client;
  size_t message;  // Its number in that direction.
  Fault fault;
};

struct LoopbackRun {
  Bytes key;                  // With a key for each client, the one that the server ended with.
  std::vector<Block> values;  // For all requests.
  std::vector<Bytes> to_client, to_server;
  std::string error;  // What the parties threw.
};

struct LoopbackScript {
  ByteView key;
  std::vector<std::span<const Block>> requests;  // They share one base phase.
  double timeout_seconds;
  size_t threads = 1;
  std::optional<Damage> damage = {};
  std::optional<size_t> capacity = {};  // Of the base phase. By default, all items of the requests.
  // The server gets the client's online messages a second time, as one more request.
  bool replay = false;
  // The parties are joined directly, by a connection that holds about so many bytes each way.
  // Nothing is recorded. The relay would hide a deadlock, since it takes in a whole message.
  std::optional<int> buffer_bytes = {};
};

LoopbackRun RunLoopback(const OprfUnderTest& subject, const LoopbackScript& script);

}  // namespace upsi
