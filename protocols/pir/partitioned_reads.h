// A batch of reads spread over the partitions of a table (Hetz et al., §4.1), for any number of
// servers. Every partition gets the same number of queries: its reads first, and then dummies.
#pragma once

#include <span>
#include <vector>

#include "pir/records.h"

namespace upsi {

// A partition's part of a message that has equally many bytes for each partition.
template <class Byte>
std::span<Byte> PartitionShare(std::span<Byte> message, uint64_t partitions, uint64_t partition) {
  return message.subspan(message.size() / partitions * partition, message.size() / partitions);
}

class PartitionedReads {
 public:
  // Throws ProtocolError if a partition gets more than queries_each() of the records.
  PartitionedReads(const Partitions& partitions, std::span<const uint32_t> records);

  size_t size() const { return size_; }
  uint64_t partitions() const { return rows_.size(); }
  uint64_t queries_each() const { return queries_each_; }

  // The rows that are read in a partition, counted from its first record.
  std::span<const uint32_t> RowsOf(uint64_t partition) const { return rows_[partition]; }

  // Copies the records of RowsOf(partition) to their places in `all`, which has a record for each
  // read in the order given to the constructor.
  void Scatter(uint64_t partition, const Records& records, std::span<uint8_t> all) const;

 private:
  size_t size_;
  uint64_t queries_each_;
  std::vector<std::vector<uint32_t>> rows_;
  std::vector<std::vector<uint32_t>> positions_;  // In the batch, of each entry of rows_.
};

}  // namespace upsi
