#include "pir/puncturable_set.h"

#include <bit>
#include <cmath>

#include "core/error.h"

namespace upsi {
namespace {

constexpr uint32_t kPerLeaf = sizeof(Block) / sizeof(uint32_t);
// The two rare cases need 2(s − 1) ≤ n.
constexpr uint64_t kSmallestDomain = 16;
// The bits that mark a set's members must be cleared for every set, and fit the first cache.
constexpr uint32_t kSeenBitsOfAMember = 64, kMostSeenBits = 1U << 18;

}  // namespace

SetShape::SetShape(uint64_t rows)
    : domain(static_cast<uint32_t>(std::bit_ceil(std::max(rows, kSmallestDomain)))),
      size(static_cast<uint32_t>(std::ceil(std::sqrt(domain)))),
      depth(std::bit_width(DivideRoundingUp(size, kPerLeaf) - 1)) {}

SetExpander::SetExpander(SetShape shape, const Tree& tree)
    : shape_(shape),
      tree_(tree),
      nodes_(size_t{1} << shape.depth),
      members_(shape.size),
      seen_(std::min(std::bit_ceil(kSeenBitsOfAMember * shape.size), kMostSeenBits) / 32) {}

uint32_t SetExpander::PositionOf(uint32_t member) const {
  // Without an early exit, the loop is vectorised.
  const uint32_t size = shape_.size;
  uint32_t from_end = 0;
  for (uint32_t i = 0; i < size; ++i) from_end |= members_[i] == member ? size - i : 0;
  return size - from_end;
}

void SetExpander::Expand(const SetKey& key) {
  nodes_[0] = key.seed;
  for (uint32_t level = 0; level < shape_.depth; ++level) Grow(level);
  TakeMembers(key.shift);
}

SetKey SetExpander::Numbered(const AesKey& seed, uint64_t number) {
  for (uint64_t attempt = 0;; ++attempt) {
    std::array<Block, 2> drawn = {Block{2 * number, attempt}, Block{2 * number + 1, attempt}};
    AesEncrypt(seed, drawn, drawn);
    const SetKey key = {drawn[0], static_cast<uint32_t>(drawn[1].low % shape_.domain)};
    Expand(key);
    if (AreDistinct()) return key;
  }
}

SetKey SetExpander::Through(uint32_t member, uint32_t position, SystemGenerator& random) {
  SetKey key;
  do {
    key.seed = random.NextBlock();
    Expand(key);
  } while (!AreDistinct());
  key.shift = (member - members_[position]) % shape_.domain;
  TakeMembers(key.shift);
  return key;
}

void SetExpander::Puncture(const SetKey& key, uint32_t hole, uint32_t extra,
                           std::span<uint8_t> query) const {
  const SetShape::QueryHead head = {hole, key.shift, members_[extra]};
  std::memcpy(query.data(), &head, sizeof(head));
  uint8_t* out = query.data() + sizeof(head);
  Block node = key.seed;
  for (uint32_t level = 0; level < shape_.depth; ++level, out += sizeof(Block)) {
    const uint32_t turn = hole / kPerLeaf >> level & 1;
    const std::array<Block, 2> children = tree_.ChildrenOf(node);
    std::memcpy(out, &children[1 - turn], sizeof(Block));
    node = children[turn];
  }
  std::memcpy(out, &node, sizeof(Block));
  std::memset(out + hole % kPerLeaf * sizeof(uint32_t), 0, sizeof(uint32_t));
}

SetShape::QueryHead SetExpander::ExpandPunctured(ByteView query) {
  SetShape::QueryHead head = {};
  std::memcpy(&head, query.data(), sizeof(head));
  if (head.hole >= shape_.size || head.shift >= shape_.domain || head.extra >= shape_.domain) {
    throw ProtocolError("bad query: a field is out of range");
  }
  const uint8_t* in = query.data() + sizeof(head);
  const uint32_t leaf = head.hole / kPerLeaf;
  for (uint32_t level = 0; level < shape_.depth; ++level, in += sizeof(Block)) {
    Grow(level);
    const uint32_t sibling = leaf % (2U << level) ^ 1U << level;
    std::memcpy(AsBytes(nodes_[sibling]).data(), in, sizeof(Block));
  }
  std::memcpy(AsBytes(nodes_[leaf]).data(), in, sizeof(Block));
  TakeMembers(head.shift);
  return head;
}

void SetExpander::Grow(uint32_t level) {
  const size_t parents = size_t{1} << level, leaves = DivideRoundingUp(shape_.size, kPerLeaf);
  tree_.Grow(std::span(nodes_).first(std::min(2 * parents, leaves)), parents);
}

void SetExpander::TakeMembers(uint32_t shift) {
  UPSI_KERNEL(MembersOfLeaves)(nodes_.data(), shift, shape_.domain, members_);
}

bool SetExpander::AreDistinct() { return UPSI_KERNEL(AreDistinct)(members_, seen_); }

}  // namespace upsi
