#include "pir/partitioned_reads.h"

#include "core/error.h"

namespace upsi {

PartitionedReads::PartitionedReads(const Partitions& partitions, std::span<const uint32_t> records)
    : size_(records.size()),
      queries_each_(partitions.QueriesEach(records.size())),
      rows_(partitions.count()),
      positions_(partitions.count()) {
  for (uint32_t i = 0; i < records.size(); ++i) {
    const uint64_t p = partitions.Holding(records[i]);
    rows_[p].push_back(records[i] - partitions.First(p));
    positions_[p].push_back(i);
    if (rows_[p].size() > queries_each_) throw ProtocolError(kScheduleOverflow);
  }
}

void PartitionedReads::Scatter(uint64_t partition, const Records& records,
                               std::span<uint8_t> all) const {
  const size_t bytes = records.record_bytes;
  for (size_t q = 0; q < positions_[partition].size(); ++q) {
    std::memcpy(&all[positions_[partition][q] * bytes], records.at(q), bytes);
  }
}

}  // namespace upsi
