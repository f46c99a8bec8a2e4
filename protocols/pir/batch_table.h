// The server of lookup/batch_dpf.cc.
#pragma once

#include "pir/batch_code.h"
#include "pir/pass_queue.h"
#include "pir/records.h"

namespace upsi {

// How one lookup cuts a table of buckets into records, and those into the rows of a BatchCode.
struct BinLayout {
  struct Tuning {
    uint64_t record_bytes;
    uint64_t bins;  // 0 for as many as the bound wants.
  };

  // Throws UsageError if the table is too large.
  BinLayout(Tuning tuning, uint64_t buckets, size_t bucket_bytes, uint64_t reads);

  uint64_t all_bins() const { return kGroups * bins; }

  uint64_t buckets_each;
  uint64_t record_bytes;
  uint64_t bins;  // In each group.
  uint64_t rows;
};

// Answers the lookups that are waiting in one pass, whatever their seeds and layouts. The pass
// moves through the table in stretches that fit the cache, and takes every lookup through each.
class BatchScanner {
 public:
  BatchScanner();

  // `query` is a seed and a key for every bin. For every bin, XORs the records that its key selects
  // onto `answers`. Returns the number of lookups in the pass.
  //
  // Any number of threads may call it at once, with the same table.
  size_t Answer(ByteView table, const BinLayout& layout, ByteView query, std::span<uint8_t> answers,
                size_t threads) const;

 private:
  class Job;
  static void RunPass(std::span<Job* const> jobs);

  mutable PassQueue<Job> queue_;
};

}  // namespace upsi
