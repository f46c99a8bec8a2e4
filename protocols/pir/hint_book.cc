#include "pir/hint_book.h"

#include <cmath>
#include <utility>

#include "core/error.h"

namespace upsi {

uint64_t HintBook::Indexing::Keys(SetShape shape) const {
  // A record is in none of the first x·n/s sets with probability e^-x. At 36, that is under 2^-40
  // for any of 2,048 reads.
  constexpr double kFullCoverage = 36;
  const double x = coverage < 1 ? -std::log1p(-coverage) : kFullCoverage;
  return std::min(static_cast<uint64_t>(std::ceil(x * shape.domain / shape.size)), shape.hints());
}

uint64_t HintBook::Indexing::Hints(SetShape shape) const {
  return std::min(Keys(shape), HintIndex::kMostHints);
}

HintBook::HintBook(SetShape shape, const Tree& tree, Block seed, Bytes parities, Indexing indexing)
    : shape_(shape),
      record_bytes_(parities.size() / shape.hints()),
      seed_(ExpandAesKey(seed)),
      parities_(std::move(parities)),
      sets_(shape, tree),
      index_(shape.domain, indexing.depth, indexing.Hints(shape)),
      renewed_(shape.hints()) {
  const uint64_t keys = indexing.Keys(shape), indexed = indexing.Hints(shape);
  keys_.reserve(keys);
  HintIndex::Filler filler(index_);
  for (uint64_t hint = 0; hint < keys; ++hint) {
    Expand(hint);
    if (hint < indexed) filler.Add(hint, sets_.members());
  }
}

HintBook::Case HintBook::DrawCase() {
  const uint64_t draw = random_.Below(shape_.domain) / (shape_.size - 1);
  return draw == 0 ? Case::kRareA : draw == 1 ? Case::kRareB : Case::kUsual;
}

void HintBook::Ask(uint32_t record, Case which, const std::array<std::span<uint8_t>, 2>& queries) {
  const auto at_i = static_cast<uint32_t>(random_.Below(shape_.size));
  if (which != Case::kUsual) {
    const SetKey fresh = sets_.Through(record, at_i, random_);
    const uint32_t at_j = PositionBesides(at_i);
    const size_t without_i = which == Case::kRareA ? kOnline : kOffline;
    sets_.Puncture(fresh, at_i, at_j, queries[without_i]);
    sets_.Puncture(fresh, at_j, PositionBesides(at_j), queries[1 - without_i]);
    asked_.push_back({which, std::nullopt});
    return;
  }
  const std::optional<uint64_t> hint = FirstThrough(record);
  asked_.push_back({which, hint});
  if (!hint) return AskNothing(queries);

  const uint32_t hole = sets_.PositionOf(record);
  sets_.Puncture(keys_[*hint], hole, PositionBesides(hole), queries[kOnline]);
  index_.Remove(*hint, sets_.members());

  keys_[*hint] = sets_.Through(record, at_i, random_);
  sets_.Puncture(keys_[*hint], at_i, PositionBesides(at_i), queries[kOffline]);
  index_.Add(*hint, sets_.members());
  renewed_[*hint] = true;
}

void HintBook::AskNothing(const std::array<std::span<uint8_t>, 2>& queries) {
  const auto hole = static_cast<uint32_t>(random_.Below(shape_.size));
  const auto missing = static_cast<uint32_t>(random_.Below(shape_.domain));
  sets_.Puncture(sets_.Through(missing, hole, random_), hole, PositionBesides(hole), queries[0]);
  std::ranges::copy(queries[0], queries[1].begin());
}

Bytes HintBook::Read(const std::array<ByteView, 2>& answers) {
  const std::vector<Asked> asked = std::exchange(asked_, {});
  const size_t bytes = record_bytes_;
  Bytes records(asked.size() * bytes);
  for (size_t q = 0; q < asked.size(); ++q) {
    const auto [which, hint] = asked[q];
    const uint8_t* offline = &answers[kOffline][2 * q * bytes];
    const uint8_t* online = &answers[kOnline][2 * q * bytes];
    uint8_t* record = &records[q * bytes];
    XorRecord(record, online, bytes);
    if (which != Case::kUsual) {
      XorRecord(record, offline, bytes);
      XorRecord(record, (which == Case::kRareA ? online : offline) + bytes, bytes);
      continue;
    }
    if (!hint) throw ProtocolError("no hint holds a record, which has a chance of 2^-127");
    uint8_t* parity = &parities_[*hint * bytes];
    XorRecord(record, parity, bytes);
    std::memcpy(parity, offline, bytes);
    XorRecord(parity, record, bytes);
  }
  return records;
}

void HintBook::Edit(std::span<const uint32_t> records, ByteView differences) {
  if (records.empty()) return;
  // For each 64 records, which are edited, and how many edits come before them.
  struct Word {
    uint64_t edited = 0;
    uint64_t before = 0;
  };
  std::vector<Word> words(DivideRoundingUp(shape_.domain, 64));
  for (size_t i = records.size(); i-- > 0;) {
    Word& word = words[records[i] / 64];
    word = {word.edited | uint64_t{1} << records[i] % 64, i};
  }
  for (uint64_t hint = 0; hint < shape_.hints(); ++hint) {
    if (hint < keys_.size()) {
      sets_.Expand(keys_[hint]);
    } else {
      sets_.Numbered(seed_, hint);
    }
    for (const uint32_t member : sets_.members()) {
      const Word word = words[member / 64];
      const uint64_t bit = uint64_t{1} << member % 64;
      if ((word.edited & bit) == 0) continue;
      const size_t edit = word.before + std::popcount(word.edited & (bit - 1));
      XorRecord(&parities_[hint * record_bytes_], &differences[edit * record_bytes_],
                record_bytes_);
    }
  }
}

std::optional<uint64_t> HintBook::FirstThrough(uint32_t record) {
  for (uint64_t hint = index_.Earliest(record); hint < shape_.hints(); ++hint) {
    Expand(hint);
    if (sets_.PositionOf(record) < shape_.size) return hint;
    ++searched_;
  }
  return std::nullopt;
}

void HintBook::SearchNothing(uint64_t sets) {
  for (uint64_t i = 0; i < sets; ++i) {
    Expand(i % std::max<uint64_t>(keys_.size(), 1));
    [[maybe_unused]] const volatile uint32_t position = sets_.PositionOf(0);
  }
}

uint64_t HintBook::StorageBytes() const {
  constexpr uint64_t kRenewedBytes = sizeof(Block) + 2 * sizeof(uint32_t);  // With its number.
  return parities_.size() + sizeof(Block) + kRenewedBytes * std::ranges::count(renewed_, true);
}

// `hint` is at most one beyond the known keys.
void HintBook::Expand(uint64_t hint) {
  if (hint < keys_.size()) return sets_.Expand(keys_[hint]);
  keys_.push_back(sets_.Numbered(seed_, hint));
}

uint32_t HintBook::PositionBesides(uint32_t position) {
  return static_cast<uint32_t>((position + 1 + random_.Below(shape_.size - 1)) % shape_.size);
}

}  // namespace upsi
