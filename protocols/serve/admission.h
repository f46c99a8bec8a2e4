// Which clients a server takes: by their names, their accounts and the memory that they need.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "psi/protocol.h"
#include "serve/limits.h"

namespace upsi::serve {

// Thread-safe. The protocol must outlive it.
class Admission {
 public:
  using Names = std::set<std::string>;
  // Memory that is counted as taken until this is destroyed.
  using Reservation = std::shared_ptr<void>;

  // Each account is a folder in `accounts`, which is made if need be. Without it there are none.
  // Throws UsageError if they are of another protocol.
  Admission(const Protocol& protocol, const Limits& limits, std::optional<std::string> accounts);

  // From now on only these clients are admitted. Without a list all are, even without a name.
  void AdmitOnly(std::optional<Names> names);
  bool Admits(const std::optional<std::string>& name) const;

  // The folder of that client's account, or nothing if it is new and there is no room for it.
  std::optional<std::string> AccountOf(const std::string& name);

  // What a discovery of that many items takes, beside the database. Nothing if that is more than
  // one client may have.
  std::optional<uint64_t> MemoryFor(uint64_t server_size, uint64_t items);
  // Null if the other clients leave too little.
  Reservation Reserve(uint64_t bytes);

 private:
  uint64_t Estimate(uint64_t server_size, uint64_t items) const;

  const Protocol& protocol_;
  Limits limits_;
  std::optional<std::string> accounts_;

  mutable std::mutex mutex_;
  std::optional<Names> names_;
  uint64_t account_count_ = 0;
  uint64_t reserved_ = 0;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> estimates_;
};

}  // namespace upsi::serve
