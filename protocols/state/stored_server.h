// A server that outlives its process, as in Senker, §5.6, while it serves one client. Call its
// functions in the order of their declarations, as the client calls StoredClient's. After an
// exception, drop the object: the files stay valid. The protocol must outlive it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "psi/optional_interfaces.h"
#include "psi/protocol.h"
#include "state/greeting.h"

namespace upsi {

class StoredServer {
 public:
  // A client that cheats in the OT extension learns c bits of Δ once in 2^c tries, and the other
  // tries fail. The server cannot tell those from a lost connection, so it tolerates a few.
  static constexpr uint64_t kMostFailures = 16;

  // Holds the folder and loads what is there. The caller must authenticate `client_name`.
  StoredServer(const Protocol& protocol, const std::string& path, const std::string& client_name);

  // Makes the database hold `items`, by encrypting all of them or only what has changed, and stores
  // it before any client can see it.
  void ServerSetup(const std::shared_ptr<const ItemSet>& items, Meter& meter,
                   const EncryptOptions& options);

  // Throws ProtocolError, after telling the client why, if it is refused. Runs a base phase only if
  // the last one does not cover the client's new items, of which there are `client_size` at most.
  void Base(const Session& session, uint64_t client_size);

  void Setup(const Session& session);     // Only for a client without a filter.
  void Update(const Session& session);    // Only for one whose filter is behind.
  void Evaluate(const Session& session);  // Only for new items. Then server() serves the lookup.

  // Keeps what is left of the precomputation. What was spent is on the disk already.
  void Store();

  // After ServerSetup.
  Database& database() { return *database_; }
  PsiServer& server() { return *server_; }

  uint64_t StoredBytes() const;

 private:
  Precomputation& precomputation() {
    return AsInterface<StorableServer>(*server_).precomputation();
  }
  void LoadAccount();
  Decision Decide() const;
  void RunBasePhase(const Session& session);
  void WriteFailures(uint64_t count) const;

  const Protocol& protocol_;
  StateFolder folder_;
  RandomId database_id_ = kNoId;
  RandomId edition_ = kNoId;  // Drawn anew whenever the set changes.
  std::vector<Block> items_;  // Sorted.
  std::unique_ptr<Database> database_;
  Account account_;
  std::string failures_file_;
  uint64_t failures_ = 0;
  std::unique_ptr<PsiServer> server_;
  Greeting greeting_;
};

}  // namespace upsi
