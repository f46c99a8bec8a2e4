// Two-server PIR by point functions under the batch code of pir/batch_code.h. All of a client's
// reads cost each server one pass over the table, which it shares with the other clients that are
// waiting. Neither side keeps anything for the other.
//
//   client → each server   a fresh seed for the code and the trees, and a key for every bin
//   each server → client   for every bin, the XOR of the records that its key selects
//
// A record is a run of buckets, as long as suits the scan. A bin that the client does not need gets
// a key for its first row.

#include "core/parallel.h"
#include "lookup/two_servers.h"
#include "pir/batch_scan.h"
#include "pir/batch_table.h"
#include "pir/point_function.h"

namespace upsi {
namespace {

using Tuning = BinLayout::Tuning;

class BatchDpfReader final : public TableReader {
 public:
  BatchDpfReader(Tuning tuning, BucketShape shape) : tuning_(tuning), shape_(shape) {}

  void Ask(const Session& session, std::span<const uint32_t> buckets,
           const PerServer<std::span<uint8_t>>& queries) override {
    const BinLayout layout(tuning_, shape_.buckets, shape_.bucket_bytes, buckets.size());
    session.meter.facts.emplace("bins", layout.all_bins());
    std::vector<uint32_t> records;
    for (const uint32_t bucket : buckets) records.push_back(bucket / layout.buckets_each);
    std::ranges::sort(records);
    records.erase(std::ranges::unique(records).begin(), records.end());

    // One seed only: trying others until the reads fit would make the seed depend on them.
    const Block seed = RandomBlock();
    std::vector<uint32_t> rows(layout.all_bins());
    offsets_.reset();
    if (const auto bins = BatchCode(layout.bins, layout.rows, seed).Place(records)) {
      for (size_t i = 0; i < records.size(); ++i) rows[(*bins)[i]] = records[i] / layout.bins;
      offsets_.emplace();
      for (const uint32_t bucket : buckets) {
        const auto record = std::ranges::lower_bound(records, bucket / layout.buckets_each);
        offsets_->push_back((*bins)[record - records.begin()] * layout.record_bytes +
                            bucket % layout.buckets_each * shape_.bucket_bytes);
      }
    }

    for (const std::span<uint8_t> query : queries) std::memcpy(query.data(), &seed, sizeof(seed));
    const PointFunction function(layout.rows);
    const Tree tree(Tree::KeyFrom({&seed, 1}));
    const size_t bytes = function.key_bytes();
    ParallelFor(session.threads, rows.size(), [&](size_t begin, size_t end) {
      SystemGenerator random;
      for (size_t bin = begin; bin < end; ++bin) {
        const size_t at = sizeof(seed) + bin * bytes;
        function.MakeKeys(tree, rows[bin], random,
                          {queries[0].subspan(at, bytes), queries[1].subspan(at, bytes)});
      }
    });
  }

  Bytes Read(const PerServer<ByteView>& answers) override {
    if (!offsets_) {
      throw ProtocolError(
          "the batch code had no place for this client's reads. The servers got a query like any "
          "other, and asking again at once would tell them");
    }
    const size_t bytes = shape_.bucket_bytes;
    Bytes buckets(offsets_->size() * bytes);
    for (size_t i = 0; i < offsets_->size(); ++i) {
      for (const ByteView sums : answers)
        XorRecord(&buckets[i * bytes], &sums[(*offsets_)[i]], bytes);
    }
    return buckets;
  }

 private:
  Tuning tuning_;
  BucketShape shape_;
  std::optional<std::vector<uint64_t>> offsets_;  // In the answers, of each bucket that was asked.
};

class BatchDpfServer final : public TableServer {
 public:
  explicit BatchDpfServer(Tuning tuning) : tuning_(tuning) {}

  void AnswerAll(const Records& table, uint64_t reads, ByteView queries, std::span<uint8_t> answers,
                 Meter& meter, size_t threads, const AnswersReady& /*ready*/) const override {
    const BinLayout layout(tuning_, table.size(), table.record_bytes, reads);
    meter.facts.emplace(kQueriesInPass,
                        scanner_.Answer(table.bytes, layout, queries, answers, threads));
  }

 private:
  Tuning tuning_;
  BatchScanner scanner_;
};

class BatchDpf final : public TwoServerLookup {
 public:
  explicit BatchDpf(const Settings& settings)
      : TwoServerLookup(settings),
        tuning_{settings.Integer("record_bytes"), settings.Integer("bins")} {}

  // The scan pays for every empty slot. Four tags at 95% keep false positives under 2^-29.
  std::map<std::string, Value> PreferredSettings() const override {
    return {{"filter.bucket_size", uint64_t{4}},
            {"filter.buckets", uint64_t{0}},
            {"filter.load", 0.95}};
  }

  std::vector<std::string> Caveats() const override {
    if (tuning_.bins == 0) {
      return {
          "The batch code's failure rate of 2^-40 is an estimate: the bound is for independent "
          "bins, and the bins of one row's records are correlated."};
    }
    return {"with bins set by hand, the batch code may fail more often than once in 2^40 lookups"};
  }

  Sizes MessageSizes(uint64_t buckets, size_t bucket_bytes, uint64_t reads) const override {
    const BinLayout layout(tuning_, buckets, bucket_bytes, reads);
    return {sizeof(Block) + layout.all_bins() * PointFunction(layout.rows).key_bytes(),
            layout.all_bins() * layout.record_bytes};
  }

  std::unique_ptr<TableReader> NewTableReader(const Session& /*session*/,
                                              BucketShape shape) const override {
    return std::make_unique<BatchDpfReader>(tuning_, shape);
  }

  std::unique_ptr<TableServer> NewTableServer() const override {
    return std::make_unique<BatchDpfServer>(tuning_);
  }

 private:
  Tuning tuning_;
};

const Registration<Lookup, BatchDpf> kRegistration({
    .name = "batch-dpf",
    .summary = "two-server PIR by point functions and a batch code: one pass for all queries",
    .client_security = Security::kMalicious,
    .caveat = kNoCollusion,
    .needs = {"filter", "buckets"},
    .offers = {"two-servers"},
    .parameters = {{"record_bytes", "the most bytes of buckets that one key fetches",
                    uint64_t{kScanStep}, 1, uint64_t{1} << 16},
                   {"bins", "bins in each of three groups; 0 aims at one failure in 2^40",
                    uint64_t{0}, 0, uint64_t{1} << 26},
                   Mirroring::TableParameter()},
    .hardness = RestsOnTwoServers(),
});

}  // namespace
}  // namespace upsi
