#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <optional>
#include <thread>

#include "net/tcp.h"
#include "serve/limits.h"
#include "serve/tls.h"

namespace upsi::serve {

// Accepts connections, and gives each a thread of its own, so that none waits for another's peer.
class Acceptor {
 public:
  // Must not throw. `is_spare` says that the connection is beyond the limit.
  using Handler = std::function<void(std::unique_ptr<Connection> connection, bool is_spare)>;

  // Listens, but accepts nothing yet. Throws UsageError if there is no certificate and `host` is
  // not loopback, or if the process may not open enough files.
  Acceptor(const std::string& host, uint16_t port, const std::optional<Certificate>& certificate,
           const Limits& limits);
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;
  // Waits for the connections that are open.
  ~Acceptor() = default;

  void Start(Handler handler);

  uint16_t port() const { return listener_.port(); }
  uint64_t open() const { return open_; }
  uint64_t most_open() const { return most_open_; }
  uint64_t dropped() const { return dropped_; }  // Closed at once.

 private:
  struct Worker {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  void AcceptUntil(const std::stop_token& stop);
  void Hand(Descriptor socket);

  std::optional<ServerTls> tls_;
  Limits limits_;
  Listener listener_;
  Handler handler_;
  std::atomic<uint64_t> open_ = 0, most_open_ = 0, dropped_ = 0;
  std::list<Worker> workers_;
  std::jthread thread_;
};

}  // namespace upsi::serve
