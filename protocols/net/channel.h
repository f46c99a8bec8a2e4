#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/bytes.h"
#include "net/descriptor.h"
#include "net/transport.h"

namespace upsi {

// Messages over a Transport. A message is its length, as 8 bytes little-endian, and
// then its bytes. The receiver brings the memory, so a length from the peer never causes an
// allocation. The channel neither encrypts nor authenticates.
//
// Every call throws ProtocolError if the peer closes, announces a length that was not expected, or
// exceeds the transport's timeout on a length or on the bytes behind it. After that the channel
// cannot be used.
class Channel {
 public:
  static constexpr size_t kHeaderBytes = sizeof(uint64_t);

  struct Counts {
    uint64_t sent = 0;      // Bytes, framing included.
    uint64_t received = 0;  // The same.
    uint64_t flights = 0;   // Unbroken runs of sending, or of receiving.
  };

  // `peer` names the other end in errors: "the server".
  Channel(std::unique_ptr<Transport> transport, std::string peer);

  // Over a stream socket or a file.
  Channel(Descriptor descriptor, std::string peer, double timeout_seconds);

  // Sends AsBytes(value). Short messages wait for the next Receive or Flush.
  template <class T>
  void Send(const T& value) {
    SendMessage(AsBytes(value));
  }

  // Fills AsBytes(value) from a message of exactly that size.
  template <class T>
  void Receive(T&& value) {
    const std::span<uint8_t> bytes = AsBytes(value);
    ReceiveMessage(bytes, bytes.size());
  }

  // Receives a message of at most space.size() bytes, and returns the part of `space` that holds
  // it.
  std::span<uint8_t> ReceiveUpTo(std::span<uint8_t> space) { return ReceiveMessage(space, 0); }

  // Throws ProtocolError if this is a file with less than that left in it. A count from a file goes
  // through this before any memory is taken for it.
  void ExpectInFile(uint64_t count, uint64_t bytes_each) const;

  void Flush();

  // Both ways since the last TakeCounts, with what is still to be flushed.
  uint64_t bytes() const { return counts_.sent + unsent_.size() + counts_.received; }

  // Flushes, and returns the counts since the last call.
  Counts TakeCounts();

 private:
  enum class Direction { kNone, kSending, kReceiving };

  void SendMessage(ByteView message);
  std::span<uint8_t> ReceiveMessage(std::span<uint8_t> space, size_t least);
  void Turn(Direction direction);
  void Write(ByteView bytes);
  void Read(std::span<uint8_t> bytes);

  std::unique_ptr<Transport> transport_;
  std::string peer_;
  Bytes unsent_;
  Counts counts_;
  Direction direction_ = Direction::kNone;
};

}  // namespace upsi
