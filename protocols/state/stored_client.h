// A client that outlives its process, as in Senker, §5.6: it keeps the filter, the values of its
// items and the precomputation that is left. Call its functions in the order of their declarations.
// After an exception, drop the object. The protocol must outlive it.
//
// Before StoreValues, the one thing that it writes is which evaluations it is about to spend: using
// them for other items later would show the server how the two differ.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "psi/optional_interfaces.h"
#include "psi/protocol.h"
#include "state/greeting.h"

namespace upsi {

class StoredClient {
 public:
  // Holds the folder and loads what is there. The items are distinct.
  StoredClient(const Protocol& protocol, const std::string& path, uint64_t server_size,
               std::vector<Block> items);

  // Throws StateRefusal, with the server's reason, if it is refused.
  void Base(const Session& session);
  void Setup(const Session& session);
  void Update(const Session& session);

  // The value of each item. Only the new items are evaluated. Look the values up with client().
  std::vector<Block> Evaluate(const Session& session);

  // Optional. The values have cost quota, and this keeps them even if the lookup fails.
  void StoreValues();
  void Store();

  PsiClient& client() { return *client_; }
  uint64_t StoredBytes() const;

 private:
  // Reads a file that begins with the id of its database.
  void Read(const std::string& name, const std::function<void(Channel&)>& read);
  Digest KeyDigest() const;
  void StoreFilter();

  const Protocol& protocol_;
  StateFolder folder_;
  std::unique_ptr<PsiClient> client_;
  StorableClient& storable_;  // *client_
  Account account_;
  std::vector<Block> items_;
  std::map<Block, Block> values_;  // Of every item that it ever asked for.
  std::vector<Block> new_items_;
  RandomId stored_edition_ = kNoId;
  RandomId edition_ = kNoId;
};

}  // namespace upsi
