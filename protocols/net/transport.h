#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/bytes.h"

namespace upsi {

// A reliable, ordered stream of bytes under a Channel. An application implements it to supply its
// own connection, such as TLS. Destroying the transport closes the stream.
//
// The transport owns the timeout. Write and Read throw ProtocolError if the peer closes the stream
// or takes too long. They are never called with an empty span, or from two threads at once.
class Transport {
 public:
  virtual ~Transport() = default;

  // Sends all of `bytes`. The channel does the buffering, so a transport must not hold bytes back.
  virtual void Write(ByteView bytes) = 0;

  // Fills all of `bytes`.
  virtual void Read(std::span<uint8_t> bytes) = 0;

  // The number of bytes that remain to be read, if that is known, as it is for a file.
  virtual std::optional<uint64_t> BytesLeft() const { return std::nullopt; }
};

}  // namespace upsi
