// The server of pir/rlwe.h.
#pragma once

#include "core/buffer.h"
#include "pir/pass_queue.h"
#include "pir/records.h"
#include "pir/rlwe_scan.h"

namespace upsi::rlwe {

// Holds the first strips of a table as polynomials, at nine times their size. It transforms the
// other strips anew in each pass. Any number of threads may call Answer at once, and those that are
// waiting share a pass.
class Table {
 public:
  // `buckets` must outlive the table, unchanged. `layout` is theirs, and the polynomials take at
  // most `budget` bytes.
  Table(const Records& buckets, const Layout& layout, uint64_t budget, size_t threads);

  // With that budget, and while it answers that many queries on one thread.
  static uint64_t MemoryBytes(const Layout& layout, uint64_t budget, uint64_t queries);

  const Layout& layout() const { return layout_; }
  uint64_t expanded_strips() const { return expanded_strips_; }
  ByteView expanded() const { return AsBytes(expanded_); }

  // `queries` is any number of whole queries. Returns the number of calls that shared the pass.
  // Throws ProtocolError if a residue is out of range.
  size_t Answer(ByteView queries, std::span<uint8_t> answers, size_t threads,
                const AnswersReady& ready) const;

 private:
  // One call of Answer.
  struct Job {
    uint64_t queries;
    size_t threads;
    Buffer<Residues> tiles;  // Those of one query after those of another.
    Buffer<Sums> sums;       // For each thread, those of each query.
    std::span<uint8_t> answers;
  };

  // Reports how many strips are answered.
  void RunPass(std::span<Job* const> jobs, const PassQueue<Job>::Progress& progress) const;
  void AnswerStrip(uint64_t strip, std::span<Job* const> jobs, size_t thread) const;

  // Transforms the rows from 4·`first` on.
  void Expand(uint64_t strip, uint64_t first, std::span<PackedRows> packed) const;
  void Gather(uint64_t strip, uint64_t row, Polynomials& words) const;

  // Sets each query's sums to its Σ b_i·P_ij.
  void Scan(uint64_t strip, std::span<const QueryScan> queries) const;

  Records buckets_;
  Layout layout_;
  ShuffledBatchCode code_;
  uint64_t expanded_strips_;
  Buffer<PackedRows> expanded_;
  Bytes masks_;  // Each A_j, as it is sent.
  mutable PassQueue<Job> queue_;
};

}  // namespace upsi::rlwe
