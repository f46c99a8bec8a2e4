// For each record, the first few hints whose sets hold it.
//
// Privacy needs the *first* hint through a record, and renewing a hint takes it away from √n
// others. With one hint for each record, more and more queries would have to search the sets one by
// one. With several, the next is already known.
//
// A record's row is a rising list. It has every such hint before its last entry, and from that
// entry on nothing is known. It is padded with copies of the last, and begins as all `limit`.
#pragma once

#include <span>
#include <vector>

#include "core/buffer.h"

namespace upsi {

class HintIndex {
 public:
  static constexpr uint64_t kMostHints = UINT16_MAX;
  static constexpr uint64_t kDeepest = 8;

  HintIndex() = default;

  // For the hints below `limit`. `depth` is 1, 2, 4 or 8, and an entry takes two bytes.
  HintIndex(uint64_t domain, uint64_t depth, uint64_t limit)
      : depth_(depth), limit_(limit), entries_(domain * depth) {}

  // No hint before this one holds the record. Nearly always this one does.
  uint64_t Earliest(uint32_t record) const { return limit_ - entries_[record * depth_]; }

  void Add(uint64_t hint, std::span<const uint32_t> members);
  void Remove(uint64_t hint, std::span<const uint32_t> members);

  // Adds hints in rising order to a new index. A full row takes no later hint, and a bitmap of the
  // full rows is much faster to read than the rows are.
  class Filler {
   public:
    explicit Filler(HintIndex& index);

    void Add(uint64_t hint, std::span<const uint32_t> members);

   private:
    HintIndex& index_;
    std::vector<uint64_t> full_rows_;
    std::vector<uint32_t> open_members_;
  };

 private:
  template <bool kAdd>
  void Change(uint64_t hint, std::span<const uint32_t> members);

  uint64_t depth_ = 0;
  uint64_t limit_ = 0;
  Buffer<uint16_t> entries_;  // limit − hint, so that fresh memory is a valid index.
};

}  // namespace upsi
