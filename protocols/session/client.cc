#include "session/client.h"

namespace upsi::session {

Client::Client(const Protocol& protocol, const Options& options, std::vector<Block> items,
               Connector server, Connector second_server)
    : Endpoint(Role::kClient, protocol, options, std::move(server), std::move(second_server)),
      items_(std::move(items)) {
  if (items_.size() != options.client_size) {
    throw UsageError("client_size is " + std::to_string(options.client_size) +
                     ", but the set has " + std::to_string(items_.size()) + " items");
  }
}

// Made at its first use, so that the work counts in the base phase.
PsiClient& Client::psi_client() {
  if (stored_) return stored_->client();
  if (!client_) {
    const uint64_t largest = options().largest_server_set.value_or(options().server_size);
    client_ = protocol().driver().NewClient(protocol(), largest);
  }
  return *client_;
}

void Client::Load() {
  if (const auto& folder = options().state) {
    const uint64_t largest = options().largest_server_set.value_or(kLargestServerSet);
    stored_ = std::make_unique<StoredClient>(protocol(), *folder, largest, items_);
  }
}

void Client::Base(const Session& session) {
  stored_ ? stored_->Base(session) : psi_client().Base(session, capacity());
}

void Client::Setup(const Session& session) {
  stored_ ? stored_->Setup(session) : psi_client().Setup(session);
}

void Client::Evaluate(const Session& session) {
  values_ = stored_ ? stored_->Evaluate(session) : psi_client().Evaluate(session, items_);
  if (stored_ && options().stores_values_early) stored_->StoreValues();
}

void Client::Find(const Session& session) { found_ = psi_client().Find(session, values_); }

bool Client::Overlap(const Streams& streams) {
  auto* const client = dynamic_cast<OverlappingClient*>(&psi_client());
  if (client != nullptr) values_ = client->Stream(streams, capacity(), items_);
  return client != nullptr;
}

void Client::Update(const Session& session) {
  stored_ ? stored_->Update(session) : AsInterface<UpdatableClient>(psi_client()).Update(session);
}

bool Client::FindAdded(const Session& session) {
  const auto added = AsInterface<UpdatableClient>(psi_client()).FindAdded(session, values_);
  if (!added) return false;
  for (size_t i = 0; i < found_.size(); ++i) found_[i] = found_[i] || (*added)[i];
  return true;
}

}  // namespace upsi::session
