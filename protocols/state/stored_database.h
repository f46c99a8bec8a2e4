// A server's key and encrypted set, which outlive its process, as in Senker, §5.6.
#pragma once

#include <memory>
#include <vector>

#include "psi/protocol.h"
#include "state/account.h"

namespace upsi {

// The server's set between two changes.
struct Edition {
  RandomId database = kNoId;  // Of the key.
  RandomId id = kNoId;        // Drawn anew whenever the set changes.
  uint64_t size = 0;
  std::shared_ptr<Database> content = {};
};

// The file "database". The protocol and the folder must outlive the object. After an exception,
// drop the object: the file stays valid.
class StoredDatabase {
 public:
  // Loads the file, if it exists.
  StoredDatabase(const Protocol& protocol, const StateFolder& folder);

  // Makes the database hold `items`, by encrypting all of them or only what has changed, and stores
  // it before any client can see it. A filter that takes no updates gets a new key instead.
  void Hold(const std::shared_ptr<const ItemSet>& items, Meter& meter,
            const EncryptOptions& options);

  // Without content until a file is loaded or Hold has returned. Hold changes it in place.
  const Edition& edition() const { return edition_; }
  uint64_t StoredBytes() const;

 private:
  const Protocol& protocol_;
  const StateFolder& folder_;
  Edition edition_;
  std::vector<Block> items_;  // Sorted.
};

}  // namespace upsi
