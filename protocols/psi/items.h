// The parties' sets, as 128-bit blocks.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/block.h"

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

// Drops duplicates and shuffles the rest: a filter shows in which order it was filled.
std::unique_ptr<ItemSet> DistinctItems(std::vector<Block> items);

// The inserted items are new and distinct, and the erased ones are in the set.
struct SetChange {
  std::vector<Block> inserted;
  std::vector<Block> erased;
  // The whole set afterwards, without padding, for a filter that has to be built anew.
  std::shared_ptr<const ItemSet> result = {};
};

}  // namespace upsi
