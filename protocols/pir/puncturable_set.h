// Puncturable pseudorandom sets (Corrigan-Gibbs and Kogan, Eurocrypt 2020). A set has about √n
// distinct members below n: four from each leaf of a tree, all moved by a shift. A punctured key
// gives all members but one, and nothing about that one.
#pragma once

#include <vector>

#include "core/aes.h"
#include "core/random.h"
#include "pir/records.h"
#include "pir/tree.h"

namespace upsi {

// MembersOfLeaves shifts each 32-bit word of the leaves into a domain that is a power of two.
// AreDistinct takes a power of two of words as working memory.
UPSI_DECLARE_KERNELS(void MembersOfLeaves(const Block* leaves, uint32_t shift, uint32_t domain,
                                          std::span<uint32_t> members);
                     bool AreDistinct(std::span<const uint32_t> members, std::span<uint32_t> seen);)

struct SetShape {
  // For a partition of that many records.
  explicit SetShape(uint64_t rows);

  // A power of two. With any other n, 32 bits would give members that are not uniform, and the
  // shift would tell the server something of the missing one.
  uint32_t domain;
  uint32_t size;
  uint32_t depth;

  // λ·ln 2 · n/s for λ = 128, so that a record is in none of them with probability 2^-127.
  uint64_t hints() const { return DivideRoundingUp(uint64_t{88} * domain, size); }

  size_t query_bytes() const { return sizeof(QueryHead) + (depth + 1) * sizeof(Block); }

  // A query is this, the sibling at each level of the path to the hole, and the hole's leaf with
  // zero in its place.
  struct QueryHead {
    uint32_t hole;  // The position of the missing member.
    uint32_t shift;
    uint32_t extra;  // One more record to return.
  };
};

struct SetKey {
  Block seed;
  uint32_t shift = 0;
};

// Works on one set at a time: each call that takes or gives a key leaves its members in `members`.
class SetExpander {
 public:
  SetExpander(SetShape shape, const Tree& tree);

  std::span<const uint32_t> members() const { return std::span(members_).first(shape_.size); }

  // Where the set has that member, or its size if nowhere.
  uint32_t PositionOf(uint32_t member) const;

  void Expand(const SetKey& key);

  // Set number `number` of those that follow from a seed.
  SetKey Numbered(const AesKey& seed, uint64_t number);

  // A fresh set with `member` at `position`.
  SetKey Through(uint32_t member, uint32_t position, SystemGenerator& random);

  // Writes the query for `key`, which must be the current set, without the member at `hole`. The
  // extra record is the member at position `extra`.
  void Puncture(const SetKey& key, uint32_t hole, uint32_t extra, std::span<uint8_t> query) const;

  // The server's view: the member at the hole is meaningless. Throws ProtocolError if a field is
  // out of range.
  SetShape::QueryHead ExpandPunctured(ByteView query);

 private:
  void Grow(uint32_t level);
  void TakeMembers(uint32_t shift);
  bool AreDistinct();

  SetShape shape_;
  Tree tree_;
  std::vector<Block> nodes_;
  std::vector<uint32_t> members_;
  std::vector<uint32_t> seen_;
};

}  // namespace upsi
