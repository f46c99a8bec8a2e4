#include "session/server.h"

#include "state/quota.h"

namespace upsi::session {

Server::Server(const Protocol& protocol, const Options& options, ServerInputs inputs,
               Connector client, Connector second_server)
    : Endpoint(Role::kServer, protocol, options, std::move(client), std::move(second_server)),
      inputs_(std::move(inputs)) {
  if (!inputs_.items && (options.state || !inputs_.load_database)) {
    throw UsageError("the server has no items");
  }
}

Database& Server::database() {
  if (stored_) return stored_->database();
  Database* const own = server_ ? server_->client_database() : nullptr;
  return own != nullptr ? *own : *database_;
}

// Made at its first use, so that the work counts in the base phase.
PsiServer& Server::psi_server() {
  if (stored_) return stored_->server();
  if (server_) return *server_;
  server_ = database_->NewServer();
  if (const uint64_t limit = protocol().options().query_limit; limit > 0) {
    Precomputation& precomputation = AsInterface<StorableServer>(*server_).precomputation();
    precomputation.BeforeSpending([limit](size_t count) { CheckQuota(0, count, limit); });
  }
  return *server_;
}

void Server::Load() {
  if (const auto& folder = options().state) {
    stored_ = std::make_unique<StoredServer>(protocol(), *folder, inputs_.client_name);
  }
}

void Server::ServerSetup() {
  if (stored_) {
    stored_->ServerSetup(inputs_.items, meter(), inputs_.encrypt);
  } else if (inputs_.load_database) {
    database_ = inputs_.load_database();
  } else {
    database_ = protocol().driver().Encrypt(protocol(), *inputs_.items, meter(), inputs_.encrypt);
  }
  database().Preprocess(meter(), options().threads);
}

void Server::Mirror(Channel& other_server) {
  AsInterface<MirroredDatabase>(database()).Mirror(other_server);
}

void Server::Base(const Session& session) {
  stored_ ? stored_->Base(session, options().client_size) : psi_server().Base(session, capacity());
}

void Server::Setup(const Session& session) {
  stored_ ? stored_->Setup(session) : psi_server().Setup(session);
}

void Server::Evaluate(const Session& session) {
  stored_ ? stored_->Evaluate(session) : psi_server().Evaluate(session);
}

bool Server::Overlap(const Streams& streams) {
  auto* const server = dynamic_cast<OverlappingServer*>(&psi_server());
  if (server != nullptr) server->Stream(streams, capacity());
  return server != nullptr;
}

void Server::Change() {
  AsInterface<UpdatableDatabase>(database()).Apply(change_, meter(), options().threads);
  database().Preprocess(meter(), options().threads);
}

void Server::Update(const Session& session) {
  stored_ ? stored_->Update(session) : AsInterface<UpdatableServer>(psi_server()).Update(session);
}

bool Server::FindAdded(const Session& session) {
  return AsInterface<UpdatableServer>(psi_server()).FindAdded(session);
}

}  // namespace upsi::session
