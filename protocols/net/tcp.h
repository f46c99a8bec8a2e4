// Connections between the holders of one token. The client's first 32 bytes are its SHA-256. That
// keeps strangers out, but not someone who can read the link.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "net/descriptor.h"

namespace upsi {

class Listener {
 public:
  // `host` is a numeric IPv4 or IPv6 address, and port 0 takes a free one.
  Listener(const std::string& host, uint16_t port);

  uint16_t port() const;

  // Returns the first connection that shows the token. Others are closed unanswered, and cannot
  // hold it up by staying silent. Throws ProtocolError after the timeout.
  Descriptor Accept(const std::string& token, double timeout_seconds);

  // Waits for the next connection, whoever makes it. It is not valid if none came in that time.
  Descriptor AcceptAny(std::chrono::milliseconds longest = std::chrono::milliseconds::max());

 private:
  Descriptor socket_;
};

Descriptor Connect(const std::string& host, uint16_t port, const std::string& token,
                   double timeout_seconds);
// The same without a token, for a server that takes anyone.
Descriptor ConnectAny(const std::string& host, uint16_t port, double timeout_seconds);

// Whether a numeric address is in 127.0.0.0/8, or is ::1. Throws UsageError if it is not numeric.
bool IsLoopback(const std::string& host);

// From now on, Connect to a port of 127.0.0.1 first tries the abstract Unix socket whose name is
// `prefix` and the port's number. adbd leaves Nagle's algorithm on for a reversed TCP connection,
// so the end of each flight would wait 40 ms for a delayed ACK. Call it before any thread starts.
void PreferLocalSockets(const std::string& prefix);

// The connection to the socket that stands for `port`. It is not valid if there is none.
Descriptor ConnectLocally(uint16_t port);

// Bounds each read and write. Returns false if the descriptor is not a socket.
bool SetTimeout(const Descriptor& descriptor, double seconds);

}  // namespace upsi
