// A server for many clients at once: the other end of service/client.h.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "serve/acceptor.h"
#include "serve/admission.h"
#include "serve/editions.h"
#include "service/messages.h"

namespace upsi::serve {

struct ServerOptions {
  std::string host = "127.0.0.1";
  uint16_t port = 0;
  std::optional<Certificate> certificate = {};
  // The folder for the clients' accounts. A second server has none.
  std::optional<std::string> accounts = {};
  Limits limits = {};
  size_t threads = 1;  // For each client.
  // Gets the message of a failure that is not a client's doing, such as a full disk, at most once a
  // second. No such message holds an item.
  std::function<void(const std::string&)> on_fault = [](const std::string& /*message*/) {};
};

// The protocol as a Server runs it. Throws UsageError if none can.
Choice ServedChoice(Choice choice);

// Thread-safe. The protocol is that of a ServedChoice, has loaded its constants, and must outlive
// the server. Destruction waits for the clients that are connected.
class Server {
 public:
  // Listens, but accepts nothing yet. Throws as Acceptor does.
  Server(const Protocol& protocol, ServerOptions options);

  Editions& editions() { return editions_; }
  Admission& admission() { return admission_; }
  uint16_t port() const { return acceptor_.port(); }

  // Begins to serve, once there is an edition.
  void Start();

  // "connections" and "most_connections" at once, and how many connections ended in each way:
  // "discoveries", "refused_busy", "refused_too_many_items", "refused_not_admitted",
  // "refused_by_account", "dropped", "failed" and "faults". Also "items", of the discoveries.
  std::map<std::string, uint64_t> Counts() const;

 private:
  struct Visit;

  void Handle(std::unique_ptr<Connection> connection, bool is_spare);
  service::Verdict Discover(Visit& visit);
  service::Verdict SendTables(Visit& visit);
  void Run(Visit& visit, const session::Options& options) const;
  void Count(const std::string& name, uint64_t count = 1);
  void NoteFault(const std::string& message);

  const Protocol& protocol_;
  std::string protocol_text_;
  ServerOptions options_;
  Editions editions_;
  Admission admission_;

  mutable std::mutex mutex_;
  std::map<std::string, uint64_t> counts_;
  double last_fault_ = 0;

  Acceptor acceptor_;  // The last, since its threads use the others.
};

}  // namespace upsi::serve
