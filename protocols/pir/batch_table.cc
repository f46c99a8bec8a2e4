#include "pir/batch_table.h"

#include "core/buffer.h"
#include "core/error.h"
#include "core/parallel.h"
#include "pir/batch_scan.h"
#include "pir/point_function.h"

namespace upsi {
namespace {

constexpr size_t kRowsEachWord = 64;

// In each round of a pass, every lookup moves on by about this much of the table: one band, at
// 1,024 contacts.
constexpr size_t kStretchBytes = size_t{768} << 10;

}  // namespace

BinLayout::BinLayout(Tuning tuning, uint64_t buckets, size_t bucket_bytes, uint64_t reads)
    : buckets_each(std::max<uint64_t>(1, tuning.record_bytes / bucket_bytes)),
      record_bytes(buckets_each * bucket_bytes) {
  if (buckets > UINT32_MAX) throw UsageError("PIR takes a table of less than 2^32 buckets");
  // Shorter rows would slow the scan. With three rows or fewer, any reads can be placed.
  constexpr uint64_t kFewestBins = 16, kMostRows = uint64_t{1} << 30;
  const uint64_t records = DivideRoundingUp(buckets, buckets_each);
  bins = tuning.bins > 0 ? tuning.bins : std::max(kFewestBins, BatchCode::BinsFor(reads));
  bins = std::clamp(bins, DivideRoundingUp(records, kMostRows), DivideRoundingUp(records, kGroups));
  rows = DivideRoundingUp(records, bins);
}

// One lookup. Each thread of the pass takes a share of its rows.
class BatchScanner::Job {
 public:
  Job(ByteView table, const BinLayout& layout, ByteView query, size_t threads)
      : table_(table),
        layout_(layout),
        row_bytes_(layout.bins * layout.record_bytes),
        steps_(DivideRoundingUp(layout.record_bytes, kScanStep)),
        seed_(ToBlock(query.first(sizeof(Block)), "a seed")),
        code_(layout.bins, layout.rows, seed_),
        keys_(PointFunction(layout.rows), Tree(Tree::KeyFrom({&seed_, 1})),
              query.subspan(sizeof(Block))),
        whole_rows_((table.size() - std::min(table.size(), kScanStep)) / row_bytes_),
        last_rows_((layout.rows - whole_rows_) * row_bytes_ + kScanStep),
        shares_(std::min<uint64_t>(threads, layout.rows)) {
    std::ranges::copy(table.subspan(whole_rows_ * row_bytes_), last_rows_.begin());
    for (Share& share : shares_) {
      share.sums = Buffer<Block>(layout.all_bins() * steps_ * kLanes);
      share.outputs.resize(keys_.size());
      share.choices.resize(layout.all_bins());
    }
  }

  ByteView table() const { return table_; }
  size_t most_threads() const { return shares_.size(); }

  // Takes a thread's share to the end of a round. `is_cached` says that another lookup has just
  // read that stretch of the table.
  void Advance(size_t thread, size_t threads, uint64_t round, uint64_t rounds, bool is_cached) {
    threads = std::min(threads, shares_.size());
    if (thread >= threads) return;
    Share& share = shares_[thread];
    const uint64_t begin = layout_.rows * thread / threads;
    const uint64_t end = layout_.rows * (thread + 1) / threads;
    const uint64_t goal = begin + DivideRoundingUp((end - begin) * (round + 1), rounds);
    const bool takes_bands = is_cached && steps_ == 1 && code_.has_unit_strides();
    if (round == 0) share.row = begin;
    while (share.row < goal) {
      if (share.row == begin || share.row % kRowsEachWord == 0) Choose(share, share.row == begin);
      if (takes_bands && share.row < whole_rows_) {
        ScanBand(share, std::min(end, whole_rows_));
      } else {
        ScanRow(share);
      }
    }
  }

  void AddSumsTo(std::span<uint8_t> answers) const {
    for (const Share& share : shares_) {
      for (size_t bin = 0; bin < layout_.all_bins(); ++bin) {
        XorRecord(&answers[bin * layout_.record_bytes],
                  &AsBytes(share.sums)[bin * steps_ * kScanStep], layout_.record_bytes);
      }
    }
  }

 private:
  struct Share {
    uint64_t row = 0;  // The next to be added.
    Buffer<Block> sums;
    std::vector<Block> outputs;     // Each key's bits for the 128 rows that include `row`.
    std::vector<uint64_t> choices;  // The half of them that includes `row`.
  };

  void Choose(Share& share, bool is_first) const {
    if (is_first || share.row % kBlockBits == 0) {
      keys_.Evaluate(share.row / kBlockBits, share.outputs);
    }
    const auto half = share.row % kBlockBits < kRowsEachWord ? &Block::low : &Block::high;
    std::ranges::transform(share.outputs, share.choices.begin(), half);
  }

  void ScanRow(Share& share) const {
    const uint64_t row = share.row++;
    const uint8_t* const records = row < whole_rows_
                                       ? &table_[row * row_bytes_]
                                       : &last_rows_[(row - whole_rows_) * row_bytes_];
    UPSI_KERNEL(AddRow)
    ({records, layout_.record_bytes, layout_.bins, code_.MapsOf(row), share.choices.data(),
      row % kRowsEachWord, share.sums.data(), steps_});
  }

  // All lookups of one layout end their bands at the same rows, so that they find them cached.
  void ScanBand(Share& share, uint64_t end) const {
    const size_t bit = share.row % kRowsEachWord;
    BandScan band = {&table_[share.row * row_bytes_],
                     layout_.record_bytes,
                     layout_.bins,
                     std::min({kBandRows - bit % kBandRows, kRowsEachWord - bit, end - share.row}),
                     {},
                     share.choices.data(),
                     bit,
                     share.sums.data()};
    for (size_t r = 0; r < band.rows; ++r) band.maps[r] = code_.MapsOf(share.row++);
    UPSI_KERNEL(AddBand)(band);
  }

  ByteView table_;
  BinLayout layout_;
  size_t row_bytes_;
  size_t steps_;
  Block seed_;
  BatchCode code_;
  PointFunction::Keys keys_;
  uint64_t whole_rows_;  // Those that the kernels can read in place.
  Bytes last_rows_;      // The others, followed by zeros.
  std::vector<Share> shares_;
};

BatchScanner::BatchScanner()
    : queue_([](std::span<Job* const> jobs, const auto& /*progress*/) { RunPass(jobs); }) {}

size_t BatchScanner::Answer(ByteView table, const BinLayout& layout, ByteView query,
                            std::span<uint8_t> answers, size_t threads) const {
  Job job(table, layout, query, threads);
  const size_t jobs = queue_.Join(job);
  job.AddSumsTo(answers);
  return jobs;
}

void BatchScanner::RunPass(std::span<Job* const> jobs) {
  const size_t threads = std::ranges::max(jobs, {}, &Job::most_threads)->most_threads();
  const uint64_t rounds = DivideRoundingUp(jobs[0]->table().size(), threads * kStretchBytes);
  ParallelFor(threads, threads, [&](size_t thread, size_t /*end*/) {
    for (uint64_t round = 0; round < rounds; ++round) {
      // Back and forth, so that a round begins with the sums that are still in the cache.
      for (size_t i = 0; i < jobs.size(); ++i) {
        Job& job = *jobs[round % 2 == 0 ? i : jobs.size() - 1 - i];
        job.Advance(thread, threads, round, rounds, /*is_cached=*/i > 0);
      }
    }
  });
}

}  // namespace upsi
