#include "session/server.h"

#include "state/quota.h"
#include "state/stored_parameters.h"

namespace upsi::session {

Server::Server(const Protocol& protocol, const Options& options, ServerInputs inputs,
               Connector client, Connector second_server)
    : Endpoint(Role::kServer, protocol, options, std::move(client), std::move(second_server)),
      inputs_(std::move(inputs)) {
  if (inputs_.edition == nullptr && !inputs_.items && (options.state || !inputs_.load_database)) {
    throw UsageError("the server has no items");
  }
}

Database& Server::database() {
  if (inputs_.edition != nullptr) return *inputs_.edition->content;
  Database* const own = server_ ? server_->client_database() : nullptr;
  return own != nullptr ? *own : *database_;
}

// Made at its first use, so that the work counts in the base phase.
PsiServer& Server::psi_server() {
  if (stored_) return stored_->server();
  if (server_) return *server_;
  server_ = database().NewServer();
  if (const uint64_t limit = protocol().options().query_limit; limit > 0) {
    Precomputation& precomputation = AsInterface<StorableServer>(*server_).precomputation();
    precomputation.BeforeSpending([limit](size_t count) { CheckQuota(0, count, limit); });
  }
  return *server_;
}

uint64_t Server::StoredBytes() const {
  return (stored_database_ ? stored_database_->StoredBytes() : 0) +
         (stored_ ? stored_->StoredBytes() : 0);
}

void Server::Load() {
  folder_ =
      std::make_unique<StateFolder>(options().state.value_or(""), StoredParametersOf(protocol()));
  if (inputs_.edition == nullptr) {
    stored_database_ = std::make_unique<StoredDatabase>(protocol(), *folder_);
    inputs_.edition = &stored_database_->edition();
  }
  LoadAccount();
}

// As soon as there is a database.
void Server::LoadAccount() {
  if (stored_ || !inputs_.edition->content) return;
  stored_ =
      std::make_unique<StoredServer>(protocol(), *folder_, *inputs_.edition, inputs_.client_name);
}

void Server::ServerSetup() {
  if (stored_database_) {
    stored_database_->Hold(inputs_.items, meter(), inputs_.encrypt);
    LoadAccount();
  } else if (inputs_.edition != nullptr) {
    return;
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
