#pragma once

#include <openssl/ssl.h>

#include <atomic>
#include <limits>
#include <string>

#include "core/openssl.h"
#include "net/descriptor.h"
#include "net/transport.h"

namespace upsi::serve {

using Tls = Owned<SSL, SSL_free>;

struct Timeouts {
  double idle_seconds = 0;                                    // Without a byte moving.
  double deadline = std::numeric_limits<double>::infinity();  // As Now() counts.
  // The connection fails within a second of this becoming true. It must outlive the connection.
  const std::atomic<bool>* cancelled = nullptr;
};

// A TCP connection, with or without TLS. The TLS handshake is part of the first read or write,
// which throws std::runtime_error if the server's certificate is not trusted.
class Connection final : public Transport {
 public:
  // `tls` may be null. `peer` names the other end in errors. From now on the process ignores
  // SIGPIPE, which OpenSSL's writes would raise.
  Connection(Descriptor socket, Tls tls, std::string peer, Timeouts timeouts);

  void SetTimeouts(Timeouts timeouts) { timeouts_ = timeouts; }

  void Write(ByteView bytes) override;
  void Read(std::span<uint8_t> bytes) override;

 private:
  template <class Span, class Call>
  void Move(Span bytes, short event, const Call& call);
  short EventToAwait(ssize_t result, short event) const;
  void CheckDeadline() const;
  void Await(short event) const;

  Descriptor socket_;
  Tls tls_;
  std::string peer_;
  Timeouts timeouts_;
};

}  // namespace upsi::serve
