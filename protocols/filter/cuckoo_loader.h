// Fills a large cuckoo table without a cache miss, or a walk of the page tables, for every tag.
//
// The table is cut into zones. In each round, every thread makes some values and sorts their
// entries into bins of its own, one for each zone. Then each zone gets all of its entries at once,
// from one thread. An entry that finds its bucket full evicts a tag, which joins the next round.
#pragma once

#include <atomic>
#include <bit>
#include <vector>

#include "filter/cuckoo_table.h"
#include "filter/value_source.h"

namespace upsi {

template <class Slot>
class CuckooLoader {
 public:
  // The memory of the bins and of the evicted tags, beside the table's.
  static uint64_t MemoryBytes(CuckooShape shape) { return 3 * RoundSize(shape) * sizeof(Local); }

  CuckooLoader(CuckooTable<Slot>& table, const ValueSource& source, size_t threads)
      : table_(table),
        source_(source),
        shape_(table.shape()),
        zone_bits_(ZoneBits(shape_)),
        zones_(((shape_.buckets - 1) >> zone_bits_) + 1),
        round_size_(std::min(RoundSize(shape_), std::max<uint64_t>(source.positions, 1))),
        workers_(std::min(threads, kMostThreads)),
        piece_(PieceOf(round_size_, workers_.size())),
        // Room for more than its share lets a fast thread relieve a slow one.
        room_(std::min(round_size_, 3 * round_size_ / (2 * workers_.size())) + piece_),
        bin_size_(BinSize()) {}

  void Run() {
    for (uint64_t stalled = 0; next_ < source_.positions || Evicted() > kWorthRound;) {
      // While many tags wait, as they do in a table that is nearly full, no new ones come.
      const uint64_t waiting = Evicted(), before = next_;
      Round(waiting > round_size_ / 2 ? next_.load()
                                      : std::min(source_.positions, next_ + round_size_ - waiting));
      stalled = next_ == before ? stalled + 1 : 0;
      if (stalled % kMostStalls == kMostStalls - 1) HandOver();
    }
    HandOver();
  }

 private:
  static constexpr size_t kMostThreads = 128;  // The smallest round has no more pieces.
  static constexpr uint64_t kWorthRound = 1024;
  static constexpr uint64_t kMostStalls = 500;
  static constexpr size_t kPrefetchDistance = 32;

  // An entry within its zone.
  struct Local {
    uint32_t bucket;
    Slot tag;
  };
  static constexpr size_t kLine = 64 / sizeof(Local);

  struct alignas(64) Worker {
    Buffer<Local> bins, held;
    std::vector<size_t> sizes;
    std::vector<Block> values;
    std::vector<CuckooEntry> evicted, spare;
  };

  // A zone fits the second-level cache, unless that makes more bins than a thread can keep at hand.
  static size_t ZoneBits(CuckooShape shape) {
    constexpr uint64_t kZoneBytes = 256 << 10, kMostZones = 512;
    return std::max(std::bit_width(kZoneBytes / shape.bucket_bytes()) - 1,
                    std::bit_width((shape.buckets - 1) / kMostZones));
  }

  // Some dozens of entries for each page of the table.
  static uint64_t RoundSize(CuckooShape shape) {
    return std::clamp<uint64_t>(shape.slots() / 32, 1 << 17, 1 << 25);
  }

  // An odd number of cache lines, or all bins would compete for the same ones.
  size_t BinSize() const {
    const uint64_t mean = room_ / std::max<uint64_t>(shape_.buckets >> zone_bits_, 1);
    return (((mean + mean / 16) / kLine + 8) | 1) * kLine;
  }

  uint64_t Evicted() const {
    uint64_t count = 0;
    for (const Worker& worker : workers_) count += worker.evicted.size();
    return count;
  }

  // The table's own insertion deals with the last few, and with those that find no place.
  void HandOver() {
    for (Worker& worker : workers_) table_.Insert(std::exchange(worker.evicted, {}), 1);
  }

  void Round(uint64_t end) {
    const size_t threads = workers_.size();
    ParallelFor(threads, threads, [&](size_t n, size_t /*end*/) { Sort(workers_[n], end); });
    next_ = std::min(next_.load(), end);

    // Each thread begins with the zones that it had in the last round.
    std::vector<std::atomic_flag> taken(zones_);
    ParallelFor(threads, threads, [&](size_t n, size_t /*end*/) {
      for (size_t step = 0; step < zones_; ++step) {
        const size_t zone = (n * zones_ / threads + step) % zones_;
        if (taken[zone].test_and_set()) continue;
        for (Worker& from : workers_) {
          const std::span<Local> bin = from.bins.Slice(zone * bin_size_, from.sizes[zone]);
          if (shape_.bucket_size == 3) {
            Place(std::integral_constant<uint64_t, 3>(), zone, bin, workers_[n]);
          } else {
            Place(shape_.bucket_size, zone, bin, workers_[n]);
          }
        }
      }
    });
  }

  // Takes pieces of the positions before `end`, while its bins have room.
  void Sort(Worker& worker, uint64_t end) {
    if (worker.values.empty()) {
      worker.bins = Buffer<Local>(zones_ * bin_size_ + kPrefetchDistance);
      worker.held = Buffer<Local>(bin_size_);
      worker.values.resize(piece_);
      worker.evicted.reserve(room_ / 2);
      worker.spare.reserve(room_ / 2);
    }
    worker.sizes.assign(zones_, 0);
    std::swap(worker.evicted, worker.spare);
    worker.evicted.clear();
    Bin(worker, std::span<const CuckooEntry>(worker.spare),
        [](CuckooEntry entry) { return entry; });
    for (size_t used = worker.spare.size(); used + piece_ <= room_; used += piece_) {
      const uint64_t first = next_.fetch_add(piece_);
      if (first >= end) break;
      Bin(worker, source_.make(first, {worker.values.data(), std::min(piece_, end - first)}),
          [shape = shape_](Block value) { return shape.EntryOf(value); });
    }
  }

  // An entry whose bin is full waits for the next round.
  template <class Source, class ToEntry>
  void Bin(Worker& worker, std::span<const Source> sources, ToEntry to_entry) const {
    const size_t zone_bits = zone_bits_, bin_size = bin_size_;
    const uint64_t within = (uint64_t{1} << zone_bits) - 1;
    Local* const bins = worker.bins.data();
    size_t* const sizes = worker.sizes.data();
    for (const Source source : sources) {
      const auto [bucket, tag] = to_entry(source);
      const size_t zone = bucket >> zone_bits;
      if (sizes[zone] == bin_size) [[unlikely]] {
        worker.evicted.push_back({bucket, tag});
        continue;
      }
      Local* const place = bins + zone * bin_size + sizes[zone]++;
      __builtin_prefetch(place + kLine, 1);
      *place = {static_cast<uint32_t>(bucket & within), static_cast<Slot>(tag)};
    }
  }

  // A tag enters its bucket at the front, and pushes out the last slot, which is empty unless the
  // bucket was full. That cannot be predicted, so nothing here branches on it.
  template <class Size>
  void Place(Size bucket_size, size_t zone, std::span<Local> bin, Worker& worker) const {
    const uint64_t first = zone << zone_bits_;
    Slot* const slots = table_.slots().data() + first * bucket_size;
    Local* const out = worker.held.data();
    // With an entry for each cache line, it is faster to prefetch all of the next zone in order.
    const size_t zone_bytes = (bucket_size << zone_bits_) * sizeof(Slot);
    const size_t step = zone_bytes / std::max<size_t>(bin.size(), 1);
    const char* const next_zone = reinterpret_cast<const char*>(slots) + zone_bytes;
    const Local* const ahead = bin.data() + kPrefetchDistance;  // The bins have that to spare.
    for (size_t i = 0; i < bin.size(); ++i) {
      if (step <= kLine * sizeof(Local)) {
        __builtin_prefetch(next_zone + i * step, 1, 2);
      } else {
        const Slot* coming = slots + ahead[i].bucket * bucket_size;
        __builtin_prefetch(coming, 1);
        __builtin_prefetch(coming + bucket_size - 1, 1);
      }
      Local entry = bin[i];
      Slot* const bucket = slots + entry.bucket * bucket_size;
      for (uint64_t j = 0; j < bucket_size; ++j) std::swap(entry.tag, bucket[j]);
      out[i] = entry;
    }
    // Apart from that loop, whose loads could otherwise have to wait for each address here.
    size_t evicted = 0;
    for (const Local entry : std::span(out, bin.size())) {
      out[evicted] = entry;
      evicted += static_cast<size_t>(entry.tag != 0);
    }
    const CuckooShape shape = shape_;
    const size_t before = worker.evicted.size();
    worker.evicted.resize(before + evicted);
    std::transform(out, out + evicted, worker.evicted.begin() + before, [=](Local entry) {
      return shape.Other({first + entry.bucket, entry.tag});
    });
  }

  CuckooTable<Slot>& table_;
  const ValueSource& source_;
  CuckooShape shape_;
  size_t zone_bits_;
  size_t zones_;
  uint64_t round_size_;
  std::vector<Worker> workers_;
  uint64_t piece_;
  uint64_t room_;  // The entries that a thread may take in one round.
  size_t bin_size_;
  std::atomic<uint64_t> next_ = 0;  // The first position that no thread has taken.
};

}  // namespace upsi
