// The editions of the set that a server is serving.
//
// An edition never changes: an update builds a new one beside it. So a slow client holds up neither
// an update nor, through it, other clients.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "psi/optional_interfaces.h"
#include "state/stored_database.h"

namespace upsi::serve {

struct ServedEdition {
  Edition edition;  // Preprocessed. A second server has no content, but `tables`.
  std::string item_kind;
  std::shared_ptr<SecondPsiServer> tables = {};
  std::atomic<bool> is_retired = false;  // Its remaining clients are cut off.
};

// Thread-safe.
class Editions {
 public:
  using Pointer = std::shared_ptr<ServedEdition>;

  // New clients get this edition from now on.
  void Publish(Pointer edition);
  // Cuts off the clients of the edition before the current one. Call it before building the next,
  // so that only two take memory.
  void RetirePrevious();

  Pointer Current() const;
  // The current edition, as soon as it is not `held`, or after that many seconds.
  Pointer AwaitOtherThan(RandomId held, double seconds) const;
  // That edition, if it is in use or is published within that many seconds, and otherwise null.
  Pointer Await(RandomId id, double seconds) const;

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable published_;
  Pointer current_;
  std::weak_ptr<ServedEdition> previous_;
};

}  // namespace upsi::serve
