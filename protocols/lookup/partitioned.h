// A two-server lookup from a PIR scheme that reads one record at a time (Hetz et al., §4.1). A
// record is a bucket. The table is cut into partitions, and each gets as many queries as
// QueriesEach gives, dummies included. The key of the lookup's trees comes before them.
#pragma once

#include <array>

#include "lookup/two_servers.h"
#include "pir/tree.h"

namespace upsi {

// For the first server and for the second.
template <class T>
using Both = std::array<T, 2>;

// The client's side of a scheme. Calls for different partitions may run at once.
class PartitionReader {
 public:
  virtual ~PartitionReader() = default;

  // The key of the trees of the next lookup.
  virtual Block NextTreeKey() = 0;

  // Fills both lists of queries: first one for each of `rows`, then dummies.
  virtual void Ask(const Partitions& partitions, uint64_t partition, std::span<const uint32_t> rows,
                   const Both<std::span<uint8_t>>& queries) = 0;

  // A thread calls this after Ask for its partitions, `begin` up to `end`. The lookup has `reads`
  // in all partitions together. Returns how many sets the thread has searched.
  virtual uint64_t FinishAsking(uint64_t /*begin*/, uint64_t /*end*/, uint64_t /*reads*/) {
    return 0;
  }

  // The records, from the answers to the queries for `rows` alone.
  virtual Bytes Read(uint64_t partition, const Both<ByteView>& answers) = 0;

  virtual void Edit(const std::vector<BucketEdits>& /*batches*/, size_t /*threads*/) {}
  virtual uint64_t StorageBytes() const { return 0; }
};

// A scheme implements the pure functions below, and gets the rest of Lookup.
class PartitionedLookup : public StatelessLookup {
 public:
  using StatelessLookup::StatelessLookup;

  // With hints, the partitions must not depend on the number of reads.
  virtual Partitions Split(uint64_t records, uint64_t reads) const = 0;

  // Of one query.
  virtual Sizes SizesFor(const Partitions& partitions, size_t record_bytes) const = 0;

  virtual std::unique_ptr<PartitionReader> NewReader(const Session& session,
                                                     BucketShape shape) const = 0;

  // `answers` begins as zeros.
  virtual void Answer(const Partitions& partitions, const Records& partition, const Tree& tree,
                      ByteView queries, std::span<uint8_t> answers) const = 0;

  Sizes MessageSizes(uint64_t buckets, size_t bucket_bytes, uint64_t reads) const final;
  std::unique_ptr<TableReader> NewTableReader(const Session& session,
                                              BucketShape shape) const final;
  void AnswerAll(const Records& table, uint64_t reads, ByteView queries, std::span<uint8_t> answers,
                 size_t threads) const final;
};

}  // namespace upsi
