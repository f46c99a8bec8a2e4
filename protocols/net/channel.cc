#include "net/channel.h"

#include <utility>

#include "core/error.h"
#include "net/descriptor_transport.h"

namespace upsi {
namespace {

// From this size on, a system call costs less than a copy.
constexpr size_t kBufferBytes = size_t{32} << 10;

}  // namespace

Channel::Channel(std::unique_ptr<Transport> transport, std::string peer)
    : transport_(std::move(transport)), peer_(std::move(peer)) {}

Channel::Channel(Descriptor descriptor, std::string peer, double timeout_seconds)
    : transport_(
          std::make_unique<DescriptorTransport>(std::move(descriptor), peer, timeout_seconds)),
      peer_(std::move(peer)) {}

void Channel::SendMessage(ByteView message) {
  Turn(Direction::kSending);
  const uint64_t length = message.size();
  const ByteView header = AsBytes(length);
  unsent_.insert(unsent_.end(), header.begin(), header.end());
  if (unsent_.size() + message.size() < kBufferBytes) {
    unsent_.insert(unsent_.end(), message.begin(), message.end());
  } else {
    Flush();
    Write(message);
  }
}

std::span<uint8_t> Channel::ReceiveMessage(std::span<uint8_t> space, size_t least) {
  Flush();
  Turn(Direction::kReceiving);
  uint64_t length = 0;
  Read(AsBytes(length));
  if (length < least || length > space.size()) {
    throw ProtocolError("bad length from " + peer_ + ": a message of " + std::to_string(length) +
                        " bytes where " + (least == space.size() ? "" : "at most ") +
                        std::to_string(space.size()) + " were expected");
  }
  Read(space.first(length));
  return space.first(length);
}

void Channel::ExpectInFile(uint64_t count, uint64_t bytes_each) const {
  const std::optional<uint64_t> left = transport_->BytesLeft();
  if (left && Uint128{count} * bytes_each > *left) throw ProtocolError(peer_ + " is cut short");
}

void Channel::Flush() {
  Write(unsent_);
  unsent_.clear();
}

Channel::Counts Channel::TakeCounts() {
  Flush();
  direction_ = Direction::kNone;
  return std::exchange(counts_, {});
}

void Channel::Turn(Direction direction) {
  if (std::exchange(direction_, direction) != direction) ++counts_.flights;
}

void Channel::Write(ByteView bytes) {
  if (bytes.empty()) return;
  transport_->Write(bytes);
  counts_.sent += bytes.size();
}

void Channel::Read(std::span<uint8_t> bytes) {
  if (bytes.empty()) return;
  transport_->Read(bytes);
  counts_.received += bytes.size();
}

}  // namespace upsi
