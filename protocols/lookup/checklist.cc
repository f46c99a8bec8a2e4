// The lookup of DISCO (Hetz, Schneider and Weinert, ESORICS 2023): the offline-online PIR of
// pir/hint_book.h on each partition of the filter. The first server is the offline one. In the
// setup it sends, for each partition, a seed and the parities of that seed's sets. The key of this
// client's trees follows from the seeds.
//
// The client's index has 1, 2, 4 or 8 hints for each bucket, at 2 bytes each. Privacy requires the
// first hint that contains a bucket, and every query replaces a hint. An index with one hint for
// each bucket therefore goes stale, and queries slow down; with eight they do not. The default
// memory gives eight up to 2^28 items, and one at 2^31. With coverage=1 the index holds the first
// 36·√n hints, and at most 65,535. The fixed amount of searching grows with the reads since the
// setup: see pir/search_budget.h.
//
// Unlike in DISCO's code, a partition is padded to a power of two, so that a set's members are
// uniform. A hint's shift is below n and not √n, which would distinguish real queries from dummies.
// Without DISCO's serialisation, a query and its answer take 196 bytes instead of 236 at 2^22
// buckets.

#include <bit>

#include "core/parallel.h"
#include "filter/pieces.h"
#include "lookup/partitioned.h"
#include "pir/hint_book.h"
#include "pir/hints.h"
#include "pir/search_budget.h"

namespace upsi {
namespace {

class ChecklistReader final : public PartitionReader {
 public:
  ChecklistReader(const Session& session, Partitions partitions, size_t record_bytes,
                  HintBook::Indexing indexing)
      : partitions_(partitions),
        record_bytes_(record_bytes),
        indexing_(indexing),
        books_(partitions.count()) {
    std::vector<Block> seeds(books_.size());
    std::vector<Bytes> parities;
    session.channel.Receive(seeds);
    tree_key_ = Tree::KeyFrom(seeds);
    while (parities.size() < books_.size()) {
      ReceiveInPieces(session.channel, parities.emplace_back(shape_.hints() * record_bytes));
    }
    const ScopedTimer timer(session.meter, "preprocess");
    ParallelFor(session.threads, books_.size(), [&](size_t begin, size_t end) {
      for (size_t p = begin; p < end; ++p) {
        books_[p] = std::make_unique<HintBook>(shape_, Tree(tree_key_), seeds[p],
                                               std::move(parities[p]), indexing);
      }
    });
    session.meter.facts.emplace("index_depth", indexing.depth);
  }

  Block NextTreeKey() override { return tree_key_; }

  void Ask(const Partitions& /*partitions*/, uint64_t partition, std::span<const uint32_t> rows,
           const Both<std::span<uint8_t>>& queries) override {
    HintBook& book = *books_[partition];
    const size_t bytes = shape_.query_bytes();
    for (size_t q = 0; q * bytes < queries[0].size(); ++q) {
      const Both<std::span<uint8_t>> pair = {queries[0].subspan(q * bytes, bytes),
                                             queries[1].subspan(q * bytes, bytes)};
      q < rows.size() ? book.Ask(rows[q], book.DrawCase(), pair) : book.AskNothing(pair);
    }
  }

  // PRF values choose the buckets, so each partition has had an equal share of the reads.
  uint64_t FinishAsking(uint64_t begin, uint64_t end, uint64_t reads) override {
    const double each = static_cast<double>(reads) / static_cast<double>(books_.size());
    uint64_t searched = 0;
    for (uint64_t p = begin; p < end; ++p) {
      searched += books_[p]->TakeSearched();
      mean_reads_[p] += each;
    }
    if (indexing_.coverage < 1) return searched;
    const double chance = SearchChance(shape_, indexing_, mean_reads_[begin]);
    // The threads divide the chance of an overrun as they divide the partitions.
    const auto own = static_cast<double>(end - begin);
    const double failure = kOverrunChance * own / static_cast<double>(books_.size());
    const uint64_t budget = SearchBudget(shape_, chance * each * own, failure);
    if (searched < budget) books_[begin]->SearchNothing(budget - searched);
    return std::max(searched, budget);
  }

  Bytes Read(uint64_t partition, const Both<ByteView>& answers) override {
    return books_[partition]->Read(answers);
  }

  // Finding the hints through a record means expanding all sets, so the batches are merged first.
  void Edit(const std::vector<BucketEdits>& batches, size_t threads) override {
    ParallelFor(threads, books_.size(), [&](size_t begin, size_t end) {
      for (size_t p = begin; p < end; ++p) {
        const BucketEdits edits = Merged(batches, p);
        books_[p]->Edit(edits.buckets, edits.differences);
      }
    });
  }

  uint64_t StorageBytes() const override {
    uint64_t bytes = 0;
    for (const auto& book : books_) bytes += book->StorageBytes();
    return bytes;
  }

 private:
  // The edits of one partition, by its rows.
  BucketEdits Merged(const std::vector<BucketEdits>& batches, uint64_t partition) const {
    const uint64_t first = partitions_.First(partition), end = partitions_.First(partition + 1);
    std::vector<std::pair<uint32_t, const uint8_t*>> all;
    for (const BucketEdits& batch : batches) {
      size_t i = std::ranges::lower_bound(batch.buckets, first) - batch.buckets.begin();
      for (; i < batch.buckets.size() && batch.buckets[i] < end; ++i) {
        all.emplace_back(batch.buckets[i] - first, &batch.differences[i * record_bytes_]);
      }
    }
    std::ranges::sort(all);
    BucketEdits merged;
    for (const auto& [row, difference] : all) {
      if (merged.buckets.empty() || merged.buckets.back() != row) merged.buckets.push_back(row);
      merged.differences.resize(merged.buckets.size() * record_bytes_);
      XorRecord(std::span(merged.differences).last(record_bytes_).data(), difference,
                record_bytes_);
    }
    return merged;
  }

  Partitions partitions_;
  SetShape shape_{partitions_.rows()};
  size_t record_bytes_;
  HintBook::Indexing indexing_;
  Block tree_key_;
  std::vector<std::unique_ptr<HintBook>> books_;
  std::vector<double> mean_reads_ = std::vector<double>(books_.size());  // Since the setup.
};

class Checklist final : public PartitionedLookup {
 public:
  explicit Checklist(const Settings& settings)
      : PartitionedLookup(settings),
        partitions_(settings.Integer("partitions")),
        coverage_(settings.Real("coverage")),
        index_bytes_(settings.Integer("index_mib") << 20) {}

  Partitions Split(uint64_t records, uint64_t /*reads*/) const override {
    constexpr uint64_t kRecordsEach = uint64_t{1} << 22;  // As the paper has them at 2^28 items.
    return {records, partitions_ > 0 ? partitions_ : DivideRoundingUp(records, kRecordsEach)};
  }

  Sizes SizesFor(const Partitions& partitions, size_t record_bytes) const override {
    return {SetShape(partitions.rows()).query_bytes(), 2 * record_bytes};
  }

  std::vector<std::string> Caveats() const override {
    std::vector<std::string> caveats;
    if (partitions_ != 1) {
      caveats.emplace_back(
          "A real query takes the client longer than a dummy. With several client threads and "
          "several partitions, the time shows the servers how unevenly the real queries fall on "
          "the threads' partitions.");
    }
    if (coverage_ < 1) {
      caveats.emplace_back(
          "With a coverage below 1, the client takes longer for a bucket that its index lacks, and "
          "the servers can tell from the time.");
    }
    return caveats;
  }

  bool has_hints() const override { return true; }

  void SendHints(const Session& session, const Records& table) const override {
    const Partitions partitions = Split(table.size(), 0);
    const SetShape shape(partitions.rows());
    std::vector<Block> seeds(partitions.count());
    std::vector<Bytes> parities(seeds.size(), Bytes(shape.hints() * table.record_bytes));
    {
      const ScopedTimer timer(session.meter, "hints");
      FillRandom(AsBytes(seeds));
      ParallelFor(session.threads, seeds.size(), [&](size_t begin, size_t end) {
        HintMaker maker(shape, Tree(Tree::KeyFrom(seeds)));
        for (size_t p = begin; p < end; ++p)
          maker.Make(partitions.Of(table, p), seeds[p], parities[p]);
      });
    }
    session.channel.Send(seeds);
    for (const Bytes& some : parities) SendInPieces(session.channel, some);
  }

  std::unique_ptr<PartitionReader> NewReader(const Session& session,
                                             BucketShape shape) const override {
    const Partitions partitions = Split(shape.buckets, 0);
    return std::make_unique<ChecklistReader>(session, partitions, shape.bucket_bytes,
                                             IndexingFor(partitions));
  }

  LookupCost HintCost(BucketShape filter, uint64_t /*reads*/) const override {
    const Partitions partitions = Split(filter.buckets, 0);
    const SetShape shape(partitions.rows());
    const HintBook::Indexing indexing = IndexingFor(partitions);
    const uint64_t hints = partitions.count() * shape.hints() * filter.bucket_bytes;
    const uint64_t index =
        indexing.depth * shape.domain * sizeof(uint16_t) + indexing.Keys(shape) * sizeof(SetKey);
    return {.setup = {.to_client = hints},
            .online = {},
            .server_memory = hints + HintMaker::MemoryBytes(shape),
            .client_memory = hints + partitions.count() * index};
  }

  void Answer(const Partitions& partitions, const Records& partition, const Tree& tree,
              ByteView queries, std::span<uint8_t> answers) const override {
    AnswerPunctured(partition, SetShape(partitions.rows()), tree, queries, answers);
  }

 private:
  HintBook::Indexing IndexingFor(const Partitions& partitions) const {
    const uint64_t rows = partitions.count() * SetShape(partitions.rows()).domain;
    const uint64_t affordable = index_bytes_ / (rows * sizeof(uint16_t));
    return {std::bit_floor(std::clamp<uint64_t>(affordable, 1, HintIndex::kDeepest)), coverage_};
  }

  uint64_t partitions_;
  double coverage_;
  uint64_t index_bytes_;
};

const Registration<Lookup, Checklist> kRegistration({
    .name = "checklist",
    .summary = "DISCO's two-server offline-online PIR: hints once, then short queries",
    .client_security = Security::kMalicious,
    .caveat = OfflineOnlineCaveat() +
              ", and either server can link the lookups that use one set of hints",
    .needs = {"filter", "buckets"},
    .offers = {"two-servers", "hints"},
    .parameters =
        {
            {"partitions", "parts of the filter; 0 takes one for each 2^22 buckets", uint64_t{0}, 0,
             uint64_t{1} << 16},
            {.name = "coverage",
             .help = "the share of buckets for which the client's index has a hint; below 1 the "
                     "setup is faster, and a lookup's time depends on its buckets",
             .default_value = 1.0,
             .real_min = 0,
             .real_max = 1},
            {"index_mib", "memory for that index, which takes 2 to 16 bytes a bucket",
             uint64_t{2048}, 0, uint64_t{1} << 20},
            Mirroring::TableParameter(),
        },
    .hardness = RestsOnTwoServers(),
});

}  // namespace
}  // namespace upsi
