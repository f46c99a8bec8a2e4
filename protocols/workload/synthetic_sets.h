// The benchmark's sets, and changes to them.
#pragma once

#include <memory>
#include <vector>

#include "psi/items.h"
#include "psi/regions.h"

namespace upsi {

// Sets that follow from a seed. Item number n is AES(n) under the seed, so no two are equal. The
// server has the numbers below server_size. The client's item at position j is one of those exactly
// if j is even and j / 2 < server_size, and the shared ones are spread over the server's set.
struct SyntheticSets {
  uint64_t seed;
  uint64_t server_size;
  uint64_t client_size;
  Regions regions = {};
  // Each sample of a case gets other unshared items, so that its false positives are independent of
  // the other samples' even where the database is the same.
  uint64_t sample = 0;

  std::unique_ptr<ItemSet> Server() const;
  std::vector<Block> Client() const;
  std::vector<Block> Shared() const;

  uint64_t SharedCount() const;
  // Where the server has the client's item at position 2k.
  uint64_t SharedPosition(uint64_t k) const;
  // The number of the client's item at position j, if that is not shared.
  uint64_t UnsharedNumber(uint64_t j) const;
};

// Changes that a client can see. Of its items that the server lacks at odd positions, the first
// half (rounded up) join the set, and of those that they share the first half leave it, as far as
// the counts go. They are spread among changes to items that the client lacks. More shared items
// leave only where the server has no others left.
//
// `before` is sets.Server(), or any set if there are no deletions. Throws UsageError if there are
// more deletions than items.
SetChange SyntheticChange(const SyntheticSets& sets, std::shared_ptr<const ItemSet> before,
                          uint64_t insertions, uint64_t deletions);

}  // namespace upsi
