#include "pir/hint_index.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/bytes.h"

namespace upsi {
namespace {

// A row's entries fall, and no step branches on one.
template <bool kAdd, size_t kDepth>
void ChangeRow(uint16_t* row, uint16_t entry) {
  std::array<uint16_t, kDepth> old;
  std::copy_n(row, kDepth, old.begin());
  for (size_t k = 0; k < kDepth; ++k) {
    if constexpr (kAdd) {
      row[k] = std::max(old[k], k == 0 ? entry : std::min(old[k - 1], entry));
    } else {
      row[k] = old[k] <= entry ? old[std::min(k + 1, kDepth - 1)] : old[k];
    }
  }
}

#if __has_builtin(__builtin_shufflevector)
// The same in one register, for what the preprocessing spends its time on.
template <>
void ChangeRow<true, 8>(uint16_t* row, uint16_t entry) {
  using Row [[gnu::vector_size(16)]] = uint16_t;
  Row old;
  std::memcpy(&old, row, sizeof(old));
  const Row before = __builtin_shufflevector(Row{}, old, 7, 8, 9, 10, 11, 12, 13, 14) | Row{0xffff};
  const Row moved = before < entry ? before : Row{} + entry;
  const Row changed = old > moved ? old : moved;
  std::memcpy(row, &changed, sizeof(changed));
}
#endif

template <bool kAdd, size_t kDepth>
void ChangeRows(uint16_t* entries, uint16_t entry, std::span<const uint32_t> members) {
  constexpr size_t kAhead = 32;
  for (size_t i = 0; i < members.size(); ++i) {
    if (i + kAhead < members.size()) __builtin_prefetch(entries + members[i + kAhead] * kDepth, 1);
    ChangeRow<kAdd, kDepth>(entries + members[i] * kDepth, entry);
  }
}

}  // namespace

void HintIndex::Add(uint64_t hint, std::span<const uint32_t> members) {
  Change<true>(hint, members);
}

void HintIndex::Remove(uint64_t hint, std::span<const uint32_t> members) {
  if (depth_ > 1) Change<false>(hint, members);
}

HintIndex::Filler::Filler(HintIndex& index)
    : index_(index), full_rows_(DivideRoundingUp(index.entries_.size() / index.depth_, 64)) {}

void HintIndex::Filler::Add(uint64_t hint, std::span<const uint32_t> members) {
  open_members_.resize(members.size());
  uint64_t* const full = full_rows_.data();
  uint32_t* const open = open_members_.data();
  size_t count = 0;
  for (const uint32_t member : members) {
    open[count] = member;
    count += ~full[member / 64] >> member % 64 & 1;
  }
  index_.Add(hint, {open, count});
  const uint64_t depth = index_.depth_;
  for (const uint32_t member : std::span(open, count)) {
    const bool is_full = index_.entries_[(member + 1) * depth - 1] != 0;
    full[member / 64] |= static_cast<uint64_t>(is_full) << member % 64;
  }
}

template <bool kAdd>
void HintIndex::Change(uint64_t hint, std::span<const uint32_t> members) {
  if (hint >= limit_) return;
  const auto change = depth_ == 1   ? ChangeRows<kAdd, 1>
                      : depth_ == 2 ? ChangeRows<kAdd, 2>
                      : depth_ == 4 ? ChangeRows<kAdd, 4>
                                    : ChangeRows<kAdd, kDeepest>;
  change(entries_.data(), static_cast<uint16_t>(limit_ - hint), members);
}

}  // namespace upsi
