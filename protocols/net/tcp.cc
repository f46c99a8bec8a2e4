#include "net/tcp.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cmath>
#include <cstddef>
#include <deque>
#include <system_error>
#include <vector>

#include "core/error.h"
#include "core/meter.h"
#include "core/secret.h"
#include "core/sha256.h"

namespace upsi {
namespace {

// Connections that may wait at once to show the token. One more closes the oldest.
constexpr size_t kMostCallers = 64;

// Not getaddrinfo, which in a static program wants the shared libraries of the machine that built
// it.
class Address {
 public:
  Address(const std::string& host, uint16_t port) {
    if (inet_pton(AF_INET, host.c_str(), &v4_.sin_addr) == 1) {
      v4_.sin_family = AF_INET;
    } else if (inet_pton(AF_INET6, host.c_str(), &v6_.sin6_addr) == 1) {
      v6_.sin6_family = AF_INET6;
    } else {
      throw UsageError("'" + host + "' is not a numeric IP address");
    }
    v4_.sin_port = v6_.sin6_port = htons(port);
  }

  bool IsLoopback() const {
    return IsV4() ? ntohl(v4_.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                  : IN6_IS_ADDR_LOOPBACK(&v6_.sin6_addr);
  }
  int family() const { return get()->sa_family; }
  socklen_t size() const { return IsV4() ? sizeof(v4_) : sizeof(v6_); }
  const sockaddr* get() const {
    return IsV4() ? reinterpret_cast<const sockaddr*>(&v4_)
                  : reinterpret_cast<const sockaddr*>(&v6_);
  }

 private:
  bool IsV4() const { return v4_.sin_family == AF_INET; }

  sockaddr_in v4_ = {};
  sockaddr_in6 v6_ = {};
};

[[noreturn]] void Fail(const char* action, const std::string& host, uint16_t port) {
  const int error = errno == EINPROGRESS ? ETIMEDOUT : errno;
  throw std::system_error(error, std::generic_category(),
                          action + (" " + host) + " port " + std::to_string(port));
}

void SendWithoutDelay(const Descriptor& socket) {
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

std::string& LocalSocketPrefix() {
  static std::string prefix;
  return prefix;
}

struct Caller {
  Descriptor socket;
  Digest shown = {};
  size_t bytes_shown = 0;

  // Reads what has come of the token. Returns false if the caller has left.
  bool ReadMore() {
    const ssize_t got =
        recv(socket.get(), &shown[bytes_shown], shown.size() - bytes_shown, MSG_DONTWAIT);
    if (got > 0) bytes_shown += static_cast<size_t>(got);
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
  }
};

}  // namespace

Listener::Listener(const std::string& host, uint16_t port) : socket_(-1) {
  const Address address(host, port);
  socket_ = Descriptor(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  if (!socket_.valid() ||
      setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(socket_.get(), address.get(), address.size()) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0) {
    Fail("cannot listen on", host, port);
  }
}

uint16_t Listener::port() const {
  sockaddr_in6 address = {};  // The port of an IPv4 address lies at the same place.
  socklen_t size = sizeof(address);
  getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

Descriptor Listener::Accept(const std::string& token, double timeout_seconds) {
  const Digest expected = Sha256().Add(token).Finish();
  const double deadline = Now() + timeout_seconds;
  std::deque<Caller> callers;
  while (Now() < deadline) {
    std::vector<pollfd> watched = {{socket_.get(), POLLIN, 0}};
    for (const Caller& caller : callers) watched.push_back({caller.socket.get(), POLLIN, 0});
    poll(watched.data(), watched.size(), /*timeout=*/100);

    Descriptor arrival(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (arrival.valid()) callers.push_back({std::move(arrival)});
    if (callers.size() > kMostCallers) callers.pop_front();

    for (auto caller = callers.begin(); caller != callers.end();) {
      const bool present = caller->ReadMore();
      const bool complete = caller->bytes_shown == expected.size();
      if (complete && SecretsEqual(caller->shown, expected)) {
        SendWithoutDelay(caller->socket);
        return std::move(caller->socket);
      }
      caller = present && !complete ? caller + 1 : callers.erase(caller);
    }
  }
  throw ProtocolError("no client with this run's token connected in time");
}

Descriptor Listener::AcceptAny(std::chrono::milliseconds longest) {
  const int timeout = longest.count() > INT_MAX ? -1 : static_cast<int>(longest.count());
  for (;;) {
    pollfd watched = {socket_.get(), POLLIN, 0};
    if (poll(&watched, 1, timeout) == 0) return Descriptor(-1);
    Descriptor arrival(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (arrival.valid()) {
      SendWithoutDelay(arrival);
      return arrival;
    }
    if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
      throw std::system_error(errno, std::generic_category(), "cannot accept a connection");
    }
  }
}

void PreferLocalSockets(const std::string& prefix) { LocalSocketPrefix() = prefix; }

Descriptor ConnectLocally(uint16_t port) {
  if (LocalSocketPrefix().empty()) return Descriptor(-1);
  // An abstract name begins with a zero byte, and has none at its end.
  const std::string name = '\0' + LocalSocketPrefix() + std::to_string(port);
  sockaddr_un address = {};
  address.sun_family = AF_UNIX;
  const size_t size =
      offsetof(sockaddr_un, sun_path) + name.copy(address.sun_path, sizeof(address.sun_path));
  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!connection.valid() ||
      connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
    return Descriptor(-1);
  }
  return connection;
}

bool IsLoopback(const std::string& host) { return Address(host, 0).IsLoopback(); }

Descriptor ConnectAny(const std::string& host, uint16_t port, double timeout_seconds) {
  const Address address(host, port);
  Descriptor connection = host == "127.0.0.1" ? ConnectLocally(port) : Descriptor(-1);
  const bool is_tcp = !connection.valid();
  if (is_tcp) connection = Descriptor(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!SetTimeout(connection, timeout_seconds) ||
      (is_tcp && connect(connection.get(), address.get(), address.size()) != 0)) {
    Fail("cannot connect to", host, port);
  }
  if (is_tcp) SendWithoutDelay(connection);
  return connection;
}

Descriptor Connect(const std::string& host, uint16_t port, const std::string& token,
                   double timeout_seconds) {
  Descriptor connection = ConnectAny(host, port, timeout_seconds);
  const Digest proof = Sha256().Add(token).Finish();
  if (send(connection.get(), proof.data(), proof.size(), MSG_NOSIGNAL) < 0) {
    Fail("cannot connect to", host, port);
  }
  return connection;
}

bool SetTimeout(const Descriptor& descriptor, double seconds) {
  // Zero would mean no timeout at all.
  const auto microseconds = std::max<long long>(1, std::llround(seconds * 1e6));
  const timeval timeout = {microseconds / 1000000, microseconds % 1000000};
  return setsockopt(descriptor.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0 &&
         setsockopt(descriptor.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0;
}

}  // namespace upsi
