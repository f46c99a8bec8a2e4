#pragma once

#include <functional>
#include <memory>
#include <string>

#include "session/endpoint.h"
#include "state/stored_server.h"

namespace upsi::session {

struct ServerInputs {
  std::shared_ptr<const ItemSet> items = {};
  EncryptOptions encrypt = {};
  // Without stored state, this may supply the database in place of encrypting `items`: from a
  // cache, or the shared_database() of another Server. Servers that share a database may run at
  // once if it has been preprocessed and does not change.
  std::function<std::shared_ptr<Database>()> load_database = {};
  // In place of all the above, with or without stored state: a preprocessed edition that does not
  // change, and that outlives the Server. The folder of the state then holds only the account.
  const Edition* edition = nullptr;
  // With stored state, the client's account. It becomes part of a file's name, so the caller must
  // check and authenticate it.
  std::string client_name = "default";
};

// The first or only server, for one run with one client.
class Server final : public Endpoint {
 public:
  Server(const Protocol& protocol, const Options& options, ServerInputs inputs, Connector client,
         Connector second_server = {});

  // Sets the change that Step::kChange applies.
  void QueueChange(SetChange change) { change_ = std::move(change); }

  // After Step::kServerSetup: the database from which this client is served.
  Database& database();

  // The database for all clients. Null with stored state, whose folder owns it.
  const std::shared_ptr<Database>& shared_database() const { return database_; }

  // The size of the database's and this client's files, or 0 without stored state.
  uint64_t StoredBytes() const;

 private:
  PsiServer& psi_server();

  void LoadAccount();
  void Load() override;
  void ServerSetup() override;
  void Mirror(Channel& other_server) override;
  void Base(const Session& session) override;
  void Setup(const Session& session) override;
  void Evaluate(const Session& session) override;
  void Find(const Session& session) override { psi_server().Find(session); }
  bool Overlap(const Streams& streams) override;
  void Change() override;
  void Update(const Session& session) override;
  bool FindAdded(const Session& session) override;
  void Store() override { stored_->Store(); }

  ServerInputs inputs_;
  SetChange change_;
  // With stored state.
  std::unique_ptr<StateFolder> folder_;
  std::unique_ptr<StoredDatabase> stored_database_;
  std::unique_ptr<StoredServer> stored_;
  // Without.
  std::shared_ptr<Database> database_;
  std::unique_ptr<PsiServer> server_;
};

}  // namespace upsi::session
