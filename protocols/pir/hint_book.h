// The client of Checklist (Kogan and Corrigan-Gibbs, USENIX Security 2021) for one partition. The
// offline server knows the hints' sets and has sent their parities. To read record i:
//
//   case       chance        the offline server gets     the online server gets
//   usual      the rest      a fresh set, without i      the first hint through i, without i
//   rare, a    (s − 1) / n   a fresh set, without j      that set, without i; extra j
//   rare, b    (s − 1) / n   a fresh set, without i;     that set, without j
//                            extra j
//
// A fresh set holds i, and j is another member. In the usual case it takes the hint's place. Unless
// the table names it, the extra record is a uniform member of the set that the server gets. Without
// the rare cases, a server would know that no member of its set is i.
#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "pir/hint_index.h"
#include "pir/puncturable_set.h"

namespace upsi {

class HintBook {
 public:
  // Of the two servers in every pair.
  static constexpr size_t kOffline = 0, kOnline = 1;

  enum class Case { kUsual, kRareA, kRareB };

  struct Indexing {
    uint64_t depth;
    double coverage;  // The share of records that the index has a hint for at first.

    // How many sets the preprocessing expands, and how many of them the index holds.
    uint64_t Keys(SetShape shape) const;
    uint64_t Hints(SetShape shape) const;
  };

  // Builds the index, which is the client's preprocessing.
  HintBook(SetShape shape, const Tree& tree, Block seed, Bytes parities, Indexing indexing);

  Case DrawCase();

  // Writes the two queries for a record, and renews the hint that they use. So a batch is built
  // against the renewed sets, and no hint serves twice whatever becomes of the answers.
  void Ask(uint32_t record, Case which, const std::array<std::span<uint8_t>, 2>& queries);

  // Queries that each server cannot tell from Ask's. They use no hint.
  void AskNothing(const std::array<std::span<uint8_t>, 2>& queries);

  // Takes the answers to all calls of Ask since the last Read, and returns their records. Throws
  // ProtocolError if no hint held one.
  Bytes Read(const std::array<ByteView, 2>& answers);

  // XORs each difference onto the hints that hold its record. `records` rise.
  void Edit(std::span<const uint32_t> records, ByteView differences);

  // The first hint through the record, if any. Its set is then the current one.
  std::optional<uint64_t> FirstThrough(uint32_t record);

  // How many sets FirstThrough has searched in vain since the last call.
  uint64_t TakeSearched() { return std::exchange(searched_, 0); }

  // Does the work of searching that many sets, and changes no hint.
  void SearchNothing(uint64_t sets);

  // The parities, the seed, and the keys of renewed sets.
  uint64_t StorageBytes() const;

 private:
  struct Asked {
    Case which;
    std::optional<uint64_t> hint;
  };

  void Expand(uint64_t hint);
  uint32_t PositionBesides(uint32_t position);

  SetShape shape_;
  size_t record_bytes_;
  AesKey seed_;
  Bytes parities_;
  SetExpander sets_;
  SystemGenerator random_;
  HintIndex index_;
  std::vector<SetKey> keys_;  // Of the first hints. The others are worked out when they are needed.
  std::vector<bool> renewed_;
  std::vector<Asked> asked_;
  uint64_t searched_ = 0;
};

}  // namespace upsi
