// The parties' sets, as 128-bit blocks.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/block.h"
#include "psi/regions.h"

namespace upsi {

// The server's distinct items, which need not all be in memory.
class ItemSet {
 public:
  virtual ~ItemSet() = default;

  virtual uint64_t size() const = 0;

  // Fills `items` from position `first` on. Thread-safe.
  virtual void Read(uint64_t first, std::span<Block> items) const = 0;
};

Block ItemAt(const ItemSet& items, uint64_t position);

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

// Each line of the file, hashed to the first half of its SHA-256 and marked with its region. Throws
// UsageError if the file cannot be read.
std::vector<Block> HashLines(const std::string& path, const Regions& regions = {});
void ForEachLine(const std::string& path, const Regions& regions,
                 const std::function<void(Block)>& use);

// Drops duplicates and shuffles the rest: a filter shows in which order it was filled.
std::unique_ptr<ItemSet> DistinctItems(std::vector<Block> items);

}  // namespace upsi
