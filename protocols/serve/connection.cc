#include "serve/connection.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <system_error>

#include "core/error.h"
#include "core/meter.h"

namespace upsi::serve {
namespace {

// OpenSSL counts in an int.
constexpr size_t kMostAtOnce = size_t{1} << 20;

}  // namespace

Connection::Connection(Descriptor socket, Tls tls, std::string peer, Timeouts timeouts)
    : socket_(std::move(socket)),
      tls_(std::move(tls)),
      peer_(std::move(peer)),
      timeouts_(timeouts) {
  [[maybe_unused]] static const auto kPrevious = std::signal(SIGPIPE, SIG_IGN);
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  if (tls_) CheckOpenSsl(SSL_set_fd(tls_.get(), socket_.get()));
}

void Connection::Write(ByteView bytes) {
  Move(bytes, POLLOUT, [&](ByteView some) -> ssize_t {
    return tls_ ? SSL_write(tls_.get(), some.data(), static_cast<int>(some.size()))
                : write(socket_.get(), some.data(), some.size());
  });
}

void Connection::Read(std::span<uint8_t> bytes) {
  Move(bytes, POLLIN, [&](std::span<uint8_t> some) -> ssize_t {
    return tls_ ? SSL_read(tls_.get(), some.data(), static_cast<int>(some.size()))
                : read(socket_.get(), some.data(), some.size());
  });
}

template <class Span, class Call>
void Connection::Move(Span bytes, short event, const Call& call) {
  while (!bytes.empty()) {
    CheckDeadline();
    ERR_clear_error();
    const ssize_t result = call(bytes.first(std::min(bytes.size(), kMostAtOnce)));
    if (result > 0) {
      bytes = bytes.subspan(static_cast<size_t>(result));
    } else {
      Await(EventToAwait(result, event));
    }
  }
}

// For a read or a write that moved nothing. Throws if it has failed.
short Connection::EventToAwait(ssize_t result, short event) const {
  const int system_error = result == 0 ? ECONNRESET : errno;
  if (tls_) {
    const int error = SSL_get_error(tls_.get(), static_cast<int>(result));
    if (error == SSL_ERROR_WANT_READ) return POLLIN;
    if (error == SSL_ERROR_WANT_WRITE) return POLLOUT;
    if (const long verdict = SSL_get_verify_result(tls_.get()); verdict != X509_V_OK) {
      throw std::runtime_error("the certificate of " + peer_ +
                               " is not trusted: " + X509_verify_cert_error_string(verdict));
    }
    if (error == SSL_ERROR_SSL) {
      const char* const reason = ERR_reason_error_string(ERR_get_error());
      throw ProtocolError("TLS with " + peer_ + " failed: " + (reason ? reason : "no reason"));
    }
  } else if (system_error == EAGAIN || system_error == EINTR) {
    return event;
  }
  throw ProtocolError(peer_ + " closed the connection");
}

void Connection::CheckDeadline() const {
  if (Now() > timeouts_.deadline) throw ProtocolError(peer_ + " took too long");
  if (timeouts_.cancelled != nullptr && *timeouts_.cancelled) {
    throw ProtocolError("the set has changed twice since " + peer_ + " connected");
  }
}

void Connection::Await(short event) const {
  const double until = Now() + timeouts_.idle_seconds;
  for (;;) {
    const double seconds = std::clamp(std::min(until, timeouts_.deadline) - Now(), 0.0, 1.0);
    pollfd watched = {socket_.get(), event, 0};
    if (poll(&watched, 1, static_cast<int>(std::ceil(1000 * seconds))) > 0) return;
    CheckDeadline();
    if (Now() >= until) {
      throw ProtocolError(peer_ + " stalled for " +
                          std::to_string(std::lround(timeouts_.idle_seconds)) + " s");
    }
  }
}

}  // namespace upsi::serve
