// TLS 1.3 by OpenSSL, under a Channel.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <optional>
#include <string>

#include "serve/connection.h"
#include "session/connections.h"

namespace upsi::serve {

// Both in PEM.
struct Certificate {
  std::string chain;
  std::string key;
};

// A new key and its self-signed certificate for a DNS name, valid for a week. For benchmarks and
// tests, whose clients get the certificate from the harness.
Certificate SelfSignedCertificate(const std::string& name);

class ServerTls {
 public:
  // Throws UsageError if the certificate or the key is malformed, or if they do not match.
  explicit ServerTls(const Certificate& certificate);

  // For one connection. Thread-safe.
  Tls New() const;

 private:
  std::shared_ptr<SSL_CTX> context_;
};

// What a client expects of a server's certificate.
struct Trust {
  std::string authorities;  // In PEM.
  std::string name;         // The server's DNS name or IP address.
};

struct Remote {
  std::string host;  // A numeric address.
  uint16_t port = 0;
  std::optional<Trust> trust = {};  // Without it the connection is plain, and only to loopback.
};

// A connector to a server, which many threads may call at once. The server may be silent for
// `timeout_seconds`. Throws UsageError if `remote` is malformed, or is plain and not on loopback.
session::Connector Dial(const Remote& remote, double timeout_seconds);

}  // namespace upsi::serve
