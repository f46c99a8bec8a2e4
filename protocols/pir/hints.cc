// The hints read every record 88 times, in random order. Done directly, each read would wait for
// memory. So the reads of thousands of sets are first sorted by block, and then served block by
// block from the cache.
#include "pir/hints.h"

namespace upsi {
namespace {

// A read is a set's number within the sweep, and below it a record's within the block.
constexpr uint32_t kBlockBitsOfRead = 14;
constexpr uint32_t kBlockRecords = 1U << kBlockBitsOfRead;
constexpr size_t kCacheLine = 64;

uint64_t BlocksOf(SetShape shape) { return DivideRoundingUp(shape.domain, kBlockRecords); }

// Enough to read each record twice, which pays for fetching it.
uint64_t SetsPerSweep(SetShape shape) { return uint64_t{2} * shape.size; }

// Over five standard deviations to spare, and an odd number of cache lines, which spreads the
// lists' ends over the cache.
uint64_t RoomPerBlock(SetShape shape) {
  return (SetsPerSweep(shape) * shape.size / BlocksOf(shape) + 1024) / 32 * 32 + 16;
}

template <size_t kBytes>
void ServeBlock(std::span<const uint32_t> reads, const uint8_t* block, size_t bytes, ByteView next,
                uint8_t* parities) {
  const auto serve = [=](uint32_t read) {
    XorRecord<kBytes>(parities + (read >> kBlockBitsOfRead) * bytes,
                      block + read % kBlockRecords * bytes, bytes);
  };
  // Neighbours in the list belong to one set, and would wait for each other's sum.
  constexpr size_t kStrands = 8;
  const size_t length = reads.size() / kStrands;
  for (size_t i = 0; i < length; ++i) {
    if (i * kCacheLine < next.size()) __builtin_prefetch(&next[i * kCacheLine], 0, 2);
    for (size_t strand = 0; strand < kStrands; ++strand) serve(reads[strand * length + i]);
  }
  for (const uint32_t read : reads.subspan(kStrands * length)) serve(read);
}

}  // namespace

HintMaker::HintMaker(SetShape shape, const Tree& tree)
    : shape_(shape),
      sets_(shape, tree),
      sets_per_sweep_(SetsPerSweep(shape)),
      room_(RoomPerBlock(shape)),
      lengths_(BlocksOf(shape)),
      reads_(lengths_.size() * room_) {}

uint64_t HintMaker::MemoryBytes(SetShape shape) {
  return BlocksOf(shape) * RoomPerBlock(shape) * sizeof(uint32_t);
}

void HintMaker::Make(const Records& partition, Block seed, std::span<uint8_t> parities) {
  const AesKey key = ExpandAesKey(seed);
  for (uint64_t first = 0; first < shape_.hints(); first += sets_per_sweep_) {
    uint8_t* const swept = &parities[first * partition.record_bytes];
    for (uint32_t set = 0; set < sets_per_sweep_ && first + set < shape_.hints(); ++set) {
      sets_.Numbered(key, first + set);
      Sort(partition, set, swept);
    }
    Sweep(partition, swept);
  }
}

void HintMaker::Sort(const Records& partition, uint32_t set, uint8_t* parities) {
  uint32_t* __restrict const lengths = lengths_.data();
  uint32_t* __restrict const reads = reads_.data();
  const uint64_t room = room_;
  for (const uint32_t member : sets_.members()) {
    const uint32_t block = member >> kBlockBitsOfRead, length = lengths[block];
    if (length < room) [[likely]] {
      reads[block * room + length] = set << kBlockBitsOfRead | member % kBlockRecords;
      lengths[block] = length + 1;
    } else if (member < partition.size()) {
      const size_t bytes = partition.record_bytes;
      XorRecord(parities + set * bytes, partition.at(member), bytes);
    }
  }
}

void HintMaker::Sweep(const Records& partition, uint8_t* parities) {
  const size_t bytes = partition.record_bytes;
  for (uint64_t block = 0; block * kBlockRecords < partition.size(); ++block) {
    const uint64_t first = block * kBlockRecords, left = partition.size() - first;
    std::span<uint32_t> reads = reads_.Slice(block * room_, lengths_[block]);
    if (left < kBlockRecords) {
      const auto is_beyond = [&](uint32_t read) { return read % kBlockRecords >= left; };
      reads = {reads.begin(), std::remove_if(reads.begin(), reads.end(), is_beyond)};
    }
    const ByteView rest =
        partition.bytes.last((left - std::min<uint64_t>(left, kBlockRecords)) * bytes);
    const ByteView next = rest.first(std::min(rest.size(), kBlockRecords * bytes));
    WithRecordBytes(bytes, [&](auto fixed) {
      ServeBlock<fixed>(reads, partition.at(first), fixed == 0 ? bytes : fixed, next, parities);
    });
  }
  std::ranges::fill(lengths_, 0);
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
