#include "net/descriptor_transport.h"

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

bool IsSocket(const Descriptor& descriptor) {
  struct stat status = {};
  return fstat(descriptor.get(), &status) == 0 && S_ISSOCK(status.st_mode);
}

}  // namespace

DescriptorTransport::DescriptorTransport(Descriptor descriptor, std::string peer,
                                         double timeout_seconds)
    : descriptor_(std::move(descriptor)),
      peer_(std::move(peer)),
      timeout_seconds_(timeout_seconds),
      is_socket_(IsSocket(descriptor_)) {}

std::optional<uint64_t> DescriptorTransport::BytesLeft() const {
  struct stat status = {};
  if (fstat(descriptor_.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::max<off_t>(status.st_size - lseek(descriptor_.get(), 0, SEEK_CUR), 0);
}

void DescriptorTransport::Write(ByteView bytes) {
  const int number = descriptor_.get();
  for (const double started = Now(); !bytes.empty();) {
    const ssize_t result =
        is_socket_ ? send(number, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                   : write(number, bytes.data(), bytes.size());
    bytes = bytes.subspan(Moved(result, POLLOUT, started));
  }
}

void DescriptorTransport::Read(std::span<uint8_t> bytes) {
  const int number = descriptor_.get();
  for (const double started = Now(); !bytes.empty();) {
    const ssize_t result = is_socket_ ? recv(number, bytes.data(), bytes.size(), MSG_DONTWAIT)
                                      : read(number, bytes.data(), bytes.size());
    bytes = bytes.subspan(Moved(result, POLLIN, started));
  }
}

// The bytes that a read or a write moved. If it would have blocked, waits for `event` instead.
size_t DescriptorTransport::Moved(ssize_t result, short event, double started) const {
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
