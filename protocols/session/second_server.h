#pragma once

#include <memory>

#include "session/endpoint.h"

namespace upsi::session {

// The second server of a protocol that has two. It knows only what the first server sends it.
class SecondServer final : public Endpoint {
 public:
  // Throws UsageError if the protocol has one server.
  SecondServer(const Protocol& protocol, const Options& options, Connector client,
               Connector first_server);
  // With Options::is_mirrored: `tables` has followed the first server, and may serve many runs at
  // once. This server stores nothing, so only the presence of Options::state counts.
  SecondServer(const Protocol& protocol, const Options& options, Connector client,
               std::shared_ptr<SecondPsiServer> tables);

 private:
  void Mirror(Channel& other_server) override { server_->Follow(other_server); }
  void Setup(const Session& session) override;
  void Find(const Session& session) override { server_->Find(session); }
  bool FindAdded(const Session& session) override { return server_->FindAdded(session); }

  std::shared_ptr<SecondPsiServer> server_;
};

}  // namespace upsi::session
