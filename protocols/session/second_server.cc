#include "session/second_server.h"

namespace upsi::session {

SecondServer::SecondServer(const Protocol& protocol, const Options& options, Connector client,
                           Connector first_server)
    : Endpoint(Role::kSecondServer, protocol, options, std::move(client), std::move(first_server)) {
  protocol.Require("a second server", "two-servers");
  server_ = AsInterface<const TwoServerDriver>(protocol.driver())
                .NewSecondServer(protocol, options.server_size);
}

SecondServer::SecondServer(const Protocol& protocol, const Options& options, Connector client,
                           std::shared_ptr<SecondPsiServer> tables)
    : Endpoint(Role::kSecondServer, protocol, options, std::move(client), {}),
      server_(std::move(tables)) {}

// With a key for each client, the first server builds its table in the setup, and sends it then.
void SecondServer::Setup(const Session& session) {
  if (key_per_client()) server_->Follow(session.ThirdParty());
}

}  // namespace upsi::session
