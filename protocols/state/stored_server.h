// A server's side of one client's visit, with that client's stored account (Senker, §5.6). Call its
// functions in the order of their declarations, as the client calls StoredClient's. After an
// exception, drop the object: the files stay valid.
#pragma once

#include <memory>
#include <string>

#include "psi/optional_interfaces.h"
#include "psi/protocol.h"
#include "state/greeting.h"
#include "state/stored_database.h"

namespace upsi {

class StoredServer {
 public:
  // A client that cheats in the OT extension learns c bits of Δ once in 2^c tries, and the other
  // tries fail. The server cannot tell those from a lost connection, so it tolerates a few.
  static constexpr uint64_t kMostFailures = 16;

  // Loads the account from `folder`. The caller must authenticate `client_name`. The first three
  // arguments must outlive the object, and the edition may change until Base.
  StoredServer(const Protocol& protocol, const StateFolder& folder, const Edition& edition,
               const std::string& client_name);

  // Throws StateRefusal, after telling the client why, if it is refused. Runs a base phase only if
  // the last one does not cover the client's new items, of which there are `client_size` at most.
  void Base(const Session& session, uint64_t client_size);

  void Setup(const Session& session);     // Only for a client without a filter.
  void Update(const Session& session);    // Only for one whose filter is behind.
  void Evaluate(const Session& session);  // Only for new items. Then server() serves the lookup.

  // Keeps what is left of the precomputation. What was spent is on the disk already.
  void Store();

  PsiServer& server() { return *server_; }

  uint64_t StoredBytes() const;

 private:
  Precomputation& precomputation() {
    return AsInterface<StorableServer>(*server_).precomputation();
  }
  Decision Decide() const;
  void RunBasePhase(const Session& session);
  void WriteFailures(uint64_t count) const;

  const Protocol& protocol_;
  const StateFolder& folder_;
  const Edition& edition_;
  Account account_;
  std::string failures_file_;
  uint64_t failures_ = 0;
  std::unique_ptr<PsiServer> server_;
  Greeting greeting_;
};

}  // namespace upsi
