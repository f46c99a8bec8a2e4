#include "net/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <sstream>
#include <system_error>

#include "core/error.h"
#include "core/meter.h"

namespace upsi {
namespace {

// From this size on, a system call costs less than a copy.
constexpr size_t kBufferBytes = size_t{32} << 10;

bool IsSocket(const Descriptor& descriptor) {
  struct stat status = {};
  return fstat(descriptor.get(), &status) == 0 && S_ISSOCK(status.st_mode);
}

}  // namespace

Channel::Channel(Descriptor descriptor, std::string peer, double timeout_seconds)
    : descriptor_(std::move(descriptor)),
      peer_(std::move(peer)),
      timeout_seconds_(timeout_seconds),
      is_socket_(IsSocket(descriptor_)) {}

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
  struct stat status = {};
  if (fstat(descriptor_.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const off_t left = std::max<off_t>(status.st_size - lseek(descriptor_.get(), 0, SEEK_CUR), 0);
  if (Uint128{count} * bytes_each > static_cast<uint64_t>(left)) {
    throw ProtocolError(peer_ + " is cut short");
  }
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
  const int number = descriptor_.get();
  for (const double started = Now(); !bytes.empty();) {
    const ssize_t result =
        is_socket_ ? send(number, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                   : write(number, bytes.data(), bytes.size());
    const size_t written = Moved(result, POLLOUT, started);
    counts_.sent += written;
    bytes = bytes.subspan(written);
  }
}

void Channel::Read(std::span<uint8_t> bytes) {
  const int number = descriptor_.get();
  for (const double started = Now(); !bytes.empty();) {
    const ssize_t result = is_socket_ ? recv(number, bytes.data(), bytes.size(), MSG_DONTWAIT)
                                      : read(number, bytes.data(), bytes.size());
    const size_t got = Moved(result, POLLIN, started);
    counts_.received += got;
    bytes = bytes.subspan(got);
  }
}

// The bytes that a read or a write moved. If it would have blocked, waits for `event` instead.
size_t Channel::Moved(ssize_t result, short event, double started) const {
  if (result > 0) return static_cast<size_t>(result);
  const int error = result == 0 ? ECONNRESET : errno;
  if (error == ECONNRESET || error == EPIPE) {
    throw ProtocolError(peer_ + (is_socket_ ? " closed the connection" : " is cut short"));
  }
  if (error != EAGAIN && error != EINTR) {
    throw ProtocolError(peer_ + ": " + std::generic_category().message(error));
  }
  const double seconds_left = started + timeout_seconds_ - Now();
  if (seconds_left <= 0) {
    std::ostringstream message;
    message << peer_ << " stalled: it did not " << (event == POLLIN ? "send" : "take")
            << " a message within " << timeout_seconds_ << " s";
    throw ProtocolError(message.str());
  }
  pollfd watched = {descriptor_.get(), event, 0};
  poll(&watched, 1, static_cast<int>(std::ceil(1000 * std::min(seconds_left, 1.0))));
  return 0;
}

}  // namespace upsi
