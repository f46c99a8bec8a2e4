// The hints read every record 88 times, in random order. Done directly, each read would wait for
// memory. So the reads of thousands of sets are first sorted by block, and then served block by
// block from the cache.
#include "pir/hints.h"

#include <bit>
#include <utility>

namespace upsi {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kTile = 256;  // The reads that AddRunningSums takes at once.

// A record of at most 16 bytes, and whatever follows it in the table.
using Padded [[gnu::vector_size(16)]] = uint64_t;

struct Layout {
  explicit Layout(SetShape shape)
      : block_bits(std::clamp(std::countr_zero(shape.domain) - 8, 14, 16)),
        blocks(((shape.domain - 1) >> block_bits) + 1),
        most_sets(size_t{2} * shape.size),
        full(most_sets * shape.size / blocks),
        list_room(InOddLines(full + shape.size + kTile, sizeof(uint16_t))),
        marks_room(InOddLines(most_sets, sizeof(uint32_t))) {}

  // An odd number of cache lines spreads the ends of the lists over the cache.
  static size_t InOddLines(size_t count, size_t bytes_each) {
    return (DivideRoundingUp(count * bytes_each, kCacheLine) | 1) * kCacheLine / bytes_each;
  }

  size_t block_bits;  // A block fits the second-level cache, and has several members of each set.
  size_t blocks;
  size_t most_sets;  // In one sweep: enough to read each record twice, which pays for fetching it.
  size_t full;       // From this length on, a list may have no room for another set.
  size_t list_room;
  size_t marks_room;
};

// XORs onto totals[s] the sum of the reads of the sets up to s. The sum runs on through the whole
// list, since a loop for each set's few reads would mostly wait for mispredicted branches. It reads
// up to 16 bytes beyond the block, and prefetches `next`.
void AddRunningSums(const uint16_t* reads, std::span<const uint32_t> marks, const uint8_t* records,
                    size_t bytes, ByteView next, Padded* totals) {
  constexpr size_t kPerPrefetch = 8;
  std::array<Padded, kTile> before;  // The sum before each read of a tile.
  Padded sum = {};
  for (size_t first = 0, set = 0; set < marks.size(); first += kTile) {
    // The last tile goes on into the list's spare room, which holds older reads or zeros.
    for (size_t group = 0; group < kTile; group += kPerPrefetch) {
      __builtin_prefetch(
          &next[std::min((first + group) / kPerPrefetch * kCacheLine, next.size() - 1)], 0, 2);
      for (size_t i = group; i < group + kPerPrefetch; ++i) {
        Padded record;
        std::memcpy(&record, records + reads[first + i] * bytes, sizeof(record));
        before[i] = std::exchange(sum, sum ^ record);
      }
    }
    for (; set < marks.size() && marks[set] < first + kTile; ++set) {
      totals[set] ^= before[marks[set] - first];
    }
  }
}

// XORs each set's reads onto its parity. It serves long records, and the end of the table.
void AddEachRead(const uint16_t* reads, std::span<const uint32_t> marks, const Records& records,
                 uint8_t* parities) {
  const size_t bytes = records.record_bytes, rows = records.size();
  WithRecordBytes(bytes, [&](auto fixed) {
    for (size_t set = 0, i = 0; set < marks.size(); ++set) {
      for (const size_t end = marks[set]; i < end; ++i) {
        if (reads[i] < rows) XorRecord<fixed>(parities + set * bytes, records.at(reads[i]), bytes);
      }
    }
  });
}

}  // namespace

HintMaker::HintMaker(SetShape shape, const Tree& tree) : shape_(shape), sets_(shape, tree) {
  const Layout layout(shape);
  reads_ = Buffer<uint16_t>(layout.blocks * layout.list_room);
  marks_ = Buffer<uint32_t>(layout.blocks * layout.marks_room);
  for (size_t block = 0; block < layout.blocks; ++block) {
    ends_.push_back(&reads_[block * layout.list_room]);
  }
}

uint64_t HintMaker::MemoryBytes(SetShape shape) {
  const Layout layout(shape);
  return layout.blocks *
         (layout.list_room * sizeof(uint16_t) + layout.marks_room * sizeof(uint32_t));
}

void HintMaker::Make(const Records& partition, Block seed, std::span<uint8_t> parities) {
  const AesKey key = ExpandAesKey(seed);
  for (uint64_t first = 0, sets = 0; first < shape_.hints(); first += std::exchange(sets, 0)) {
    for (bool has_room = true; has_room && first + sets < shape_.hints(); ++sets) {
      sets_.Numbered(key, first + sets);
      has_room = Sort(sets);
    }
    Sweep(partition, sets, &parities[first * partition.record_bytes]);
  }
}

bool HintMaker::Sort(size_t set) {
  const Layout layout(shape_);
  uint16_t** const ends = ends_.data();
#pragma GCC unroll 4
  for (const uint32_t member : sets_.members()) {
    *ends[member >> layout.block_bits]++ = static_cast<uint16_t>(member);
  }
  size_t longest = 0;
  for (size_t block = 0; block < layout.blocks; ++block) {
    const size_t length = ends[block] - &reads_[block * layout.list_room];
    uint32_t* const mark = &marks_[block * layout.marks_room + set];
    *mark = static_cast<uint32_t>(length);
    longest = std::max(longest, length);
    __builtin_prefetch(reinterpret_cast<char*>(ends[block]) + kCacheLine, 1);
    __builtin_prefetch(reinterpret_cast<char*>(mark) + kCacheLine, 1, 2);
  }
  return longest < layout.full && set + 1 < layout.most_sets;
}

void HintMaker::Sweep(const Records& partition, size_t sets, uint8_t* parities) {
  const Layout layout(shape_);
  const size_t bytes = partition.record_bytes, block_bytes = bytes << layout.block_bits;
  std::vector<Padded> totals(sets);
  for (size_t block = 0; block < layout.blocks; ++block) {
    const uint16_t* reads = ends_[block] = &reads_[block * layout.list_room];
    if (block * block_bytes >= partition.bytes.size()) continue;
    const std::span<const uint32_t> marks = marks_.Slice(block * layout.marks_room, sets);
    const ByteView rest = partition.bytes.subspan(block * block_bytes);
    // A read is the low 16 bits of a record's number.
    const uint64_t first = (block << layout.block_bits) & ~uint64_t{UINT16_MAX};
    const ByteView records = partition.bytes.subspan(first * bytes);
    if (bytes <= sizeof(Padded) && rest.size() >= block_bytes + sizeof(Padded)) {
      const ByteView next =
          rest.subspan(block_bytes, std::min(block_bytes, rest.size() - block_bytes));
      AddRunningSums(reads, marks, records.data(), bytes, next, totals.data());
    } else {
      AddEachRead(reads, marks, {records, bytes}, parities);
    }
  }
  for (size_t set = 0; set < sets && bytes <= sizeof(Padded); ++set) {
    const Padded own = set == 0 ? totals[0] : totals[set] ^ totals[set - 1];
    XorRecord(parities + set * bytes, reinterpret_cast<const uint8_t*>(&own), bytes);
  }
}

void AnswerPunctured(const Records& partition, SetShape shape, const Tree& tree, ByteView queries,
                     std::span<uint8_t> answers) {
  constexpr size_t kAhead = 32;
  const size_t bytes = partition.record_bytes;
  const uint64_t rows = partition.size();
  SetExpander sets(shape, tree);
  for (size_t q = 0; q * shape.query_bytes() < queries.size(); ++q) {
    const SetShape::QueryHead head = sets.ExpandPunctured(queries.subspan(q * shape.query_bytes()));
    const std::span<const uint32_t> members = sets.members();
    uint8_t* const answer = &answers[2 * q * bytes];
    WithRecordBytes(bytes, [&](auto fixed) {
      for (size_t i = 0; i < members.size(); ++i) {
        if (i + kAhead < members.size() && members[i + kAhead] < rows) {
          __builtin_prefetch(partition.at(members[i + kAhead]));
        }
        if (i != head.hole && members[i] < rows) {
          XorRecord<fixed>(answer, partition.at(members[i]), bytes);
        }
      }
    });
    if (head.extra < rows) XorRecord(answer + bytes, partition.at(head.extra), bytes);
  }
}

}  // namespace upsi
