// SimplePIR over the filter: see pir/simple_pir.h. The filter is cut into partitions, each a matrix
// whose columns are runs of neighbouring buckets. Every partition gets the same number of queries,
// and a dummy is random bytes. The hint is the same for all clients, and a client may keep it.
//
// A matrix is shaped so that a new client's traffic is least at `planned_reads`. With at most 2^18
// columns, a byte of any table is decrypted wrongly with a chance below 2·exp(−(2^23 /
// (11·128·2^9))² / 2) < 2^-96.

#include <cmath>

#include "core/parallel.h"
#include "filter/pieces.h"
#include "lookup/bucket_lookup.h"
#include "pir/noise.h"
#include "pir/partitioned_reads.h"
#include "pir/simple_pir.h"

namespace upsi {
namespace {

using simple_pir::kDimension;

constexpr size_t kWord = sizeof(uint32_t);

struct Tuning {
  uint64_t partitions;
  uint64_t planned_reads;
};

// The matrix of each partition, with the least traffic for a new client with the planned reads.
struct Layout {
  Layout(Tuning tuning, uint64_t buckets, size_t bucket_bytes)
      : partitions(buckets, tuning.partitions), bucket_bytes(bucket_bytes) {
    const uint64_t queries = partitions.QueriesEach(tuning.planned_reads);
    const double balanced =
        std::sqrt(static_cast<double>(queries) * static_cast<double>(partitions.rows()) /
                  static_cast<double>((kDimension + queries) * bucket_bytes));
    buckets_each = std::max<uint64_t>(
        std::llround(balanced), DivideRoundingUp(partitions.rows(), simple_pir::kMostColumns));
    rows = buckets_each * bucket_bytes;
    columns = DivideRoundingUp(partitions.rows(), buckets_each);
  }

  uint64_t hint_words() const { return rows * kDimension; }  // Of one partition.
  uint64_t hint_bytes() const { return partitions.count() * hint_words() * kWord; }

  Partitions partitions;
  size_t bucket_bytes;
  uint64_t buckets_each;  // In a column.
  uint64_t rows;
  uint64_t columns;
};

ByteMatrix MatrixOf(const Layout& layout, ByteView bytes, size_t threads) {
  ByteMatrix matrix(layout.rows, layout.columns);
  ParallelFor(threads, matrix.bands(), [&](size_t begin, size_t end) {
    for (size_t band = begin; band < end; ++band) {
      const size_t first = band * ByteMatrix::kBandRows;
      const size_t rows = std::min(ByteMatrix::kBandRows, layout.rows - first);
      for (size_t column = 0, at = first; at < bytes.size(); ++column, at += layout.rows) {
        matrix.SetColumn(band, column, bytes.subspan(at, std::min(rows, bytes.size() - at)));
      }
    }
  });
  return matrix;
}

class SimplePirServer final : public TableServer {
 public:
  explicit SimplePirServer(Tuning tuning) : tuning_(tuning) {}

  void Preprocess(const Records& table, const EditList& /*edits*/, Meter& meter,
                  size_t threads) override {
    const ScopedTimer timer(meter, "hints");
    const Layout layout(tuning_, table.size(), table.record_bytes);
    matrices_.clear();
    hints_.clear();
    for (uint64_t p = 0; p < layout.partitions.count(); ++p) {
      matrices_.push_back(MatrixOf(layout, layout.partitions.Of(table, p).bytes, threads));
    }
    hints_ = simple_pir::MakeHints(matrices_, threads);
  }

  void SendHints(const Session& session, const Records& /*table*/) const override {
    RequireHints();
    for (const Buffer<uint32_t>& hint : hints_) SendInPieces(session.channel, AsBytes(hint));
  }

  // A partition's answers go row by row, with a word for each query.
  void AnswerAll(const Records& /*table*/, uint64_t /*reads*/, ByteView queries,
                 std::span<uint8_t> answers, Meter& /*meter*/, size_t threads,
                 const AnswersReady& ready) const override {
    // So that the answers flow steadily, even from one large partition.
    constexpr uint64_t kProductsEachRound = uint64_t{1} << 32;
    RequireHints();
    if (queries.empty()) return;
    for (size_t p = 0; p < matrices_.size(); ++p) {
      const ByteMatrix& matrix = matrices_[p];
      const ByteView own = PartitionShare(queries, matrices_.size(), p);
      const std::span<uint8_t> share = PartitionShare(answers, matrices_.size(), p);
      const size_t count = own.size() / kWord / matrix.columns();
      const ByteMatrix::Product product = {
          own.data(), matrix.columns(), count, reinterpret_cast<uint32_t*>(share.data()), count, 1};
      const size_t bands = threads * DivideRoundingUp(kProductsEachRound,
                                                      ByteMatrix::kBandRows * own.size() / kWord);
      for (size_t first = 0; first < matrix.bands(); first += bands) {
        ready(p * share.size() + first * ByteMatrix::kBandRows * count * kWord);
        ParallelFor(threads, std::min(bands, matrix.bands() - first),
                    [&](size_t begin, size_t end) {
                      matrix.Multiply(product, first + begin, first + end);
                    });
      }
    }
  }

 private:
  void RequireHints() const {
    if (hints_.empty())
      throw UsageError("the lookup simplepir cannot serve before it has its hint");
  }

  Tuning tuning_;
  std::vector<ByteMatrix> matrices_;
  std::vector<Buffer<uint32_t>> hints_;
};

class SimplePirReader final : public TableReader, public StorableHints {
 public:
  SimplePirReader(const Layout& layout, Channel& channel) : layout_(layout) {
    channel.ExpectInFile(layout.hint_bytes(), 1);
    // A buffer takes up memory only as the bytes come.
    while (hints_.size() < layout.partitions.count()) {
      ReceiveInPieces(channel, AsBytes(hints_.emplace_back(layout.hint_words())));
    }
  }

  void Ask(const Session& session, std::span<const uint32_t> buckets,
           const PerServer<std::span<uint8_t>>& queries) override {
    reads_ = std::make_unique<PartitionedReads>(layout_.partitions, buckets);
    session.meter.facts.emplace("partitions", hints_.size());
    session.meter.facts.emplace("queries_per_partition", reads_->queries_each());
    session.meter.facts.emplace("rows", hints_.size() * layout_.rows);
    session.meter.facts.emplace("columns", layout_.columns);
    NoiseSource().DrawUniform(queries[0]);
    std::vector<simple_pir::Queries::Wanted> wanted;
    for (size_t p = 0; p < hints_.size(); ++p) {
      uint8_t* message = PartitionShare(queries[0], hints_.size(), p).data();
      for (const uint32_t bucket : reads_->RowsOf(p)) {
        wanted.push_back({static_cast<uint32_t>(bucket / layout_.buckets_each), message});
        message += layout_.columns * kWord;
      }
    }
    queries_ = std::make_unique<simple_pir::Queries>(wanted, layout_.columns, session.threads);
  }

  Bytes Read(const PerServer<ByteView>& answers) override {
    const auto queries = std::move(queries_);
    const size_t bytes = layout_.bucket_bytes;
    Bytes buckets(reads_->size() * bytes);
    for (size_t p = 0, query = 0; p < hints_.size(); ++p) {
      const ByteView share = PartitionShare(answers[0], hints_.size(), p);
      const std::span<const uint32_t> wanted = reads_->RowsOf(p);
      Bytes records(wanted.size() * bytes);
      for (size_t q = 0; q < wanted.size(); ++q, ++query) {
        for (size_t i = 0, row = wanted[q] % layout_.buckets_each * bytes; i < bytes; ++i, ++row) {
          uint32_t answer = 0;
          std::memcpy(&answer, &share[(row * reads_->queries_each() + q) * kWord], kWord);
          records[q * bytes + i] = queries->Decrypt(query, answer, &hints_[p][row * kDimension]);
        }
      }
      reads_->Scatter(p, {records, bytes}, buckets);
    }
    return buckets;
  }

  uint64_t StorageBytes() const override { return layout_.hint_bytes(); }

  void SaveHints(Channel& file) const override {
    for (const Buffer<uint32_t>& hint : hints_) SendInPieces(file, AsBytes(hint));
  }

 private:
  Layout layout_;
  std::vector<Buffer<uint32_t>> hints_;
  // Of the last Ask.
  std::unique_ptr<PartitionedReads> reads_;
  std::unique_ptr<simple_pir::Queries> queries_;
};

class SimplePir final : public BucketLookup {
 public:
  explicit SimplePir(const Settings& settings)
      : tuning_{settings.Integer("partitions"), settings.Integer("planned_reads")} {}

  bool uses_edits() const override { return false; }
  bool has_hints() const override { return true; }
  bool edits_hints() const override { return false; }

  Sizes MessageSizes(uint64_t buckets, size_t bucket_bytes, uint64_t reads) const override {
    const Layout layout(tuning_, buckets, bucket_bytes);
    const uint64_t queries = layout.partitions.count() * layout.partitions.QueriesEach(reads);
    return {queries * layout.columns * kWord, queries * layout.rows * kWord};
  }

  std::unique_ptr<TableServer> NewTableServer() const override {
    return std::make_unique<SimplePirServer>(tuning_);
  }

  std::unique_ptr<TableReader> NewTableReader(const Session& session,
                                              BucketShape shape) const override {
    return std::make_unique<SimplePirReader>(Layout(tuning_, shape.buckets, shape.bucket_bytes),
                                             session.channel);
  }

  LookupCost HintCost(BucketShape shape, uint64_t reads) const override {
    const Layout layout(tuning_, shape.buckets, shape.bucket_bytes);
    // The server frees A before the messages come, so only what A takes beyond them counts.
    const Sizes messages = MessageSizes(shape.buckets, shape.bucket_bytes, reads);
    const uint64_t matrix_a = layout.columns * kDimension * kWord;
    return {.setup = {.to_client = layout.hint_bytes()},
            .online = {},
            .server_memory =
                layout.partitions.count() * ByteMatrix::MemoryBytes(layout.rows, layout.columns) +
                layout.hint_bytes() + matrix_a -
                std::min<uint64_t>(matrix_a, messages.query + messages.answer),
            .client_memory = layout.hint_bytes() + simple_pir::Queries::MemoryBytes(reads)};
  }

 private:
  Tuning tuning_;
};

const Registration<Lookup, SimplePir> kRegistration({
    .name = "simplepir",
    .summary = "one-server PIR from LWE, with a hint that all clients share (Henzinger et al.)",
    .client_security = Security::kMalicious,
    .caveat = "The answers of simplepir are not authenticated: a server that forges them and sees "
              "how the client reacts can learn about its contacts.",
    .needs = {"filter", "buckets"},
    .parameters = {{"partitions",
                    "parts of the filter; more shorten the scans and need more dummies",
                    uint64_t{16}, 1, uint64_t{1} << 12},
                   {"planned_reads", "the reads for which a new client's traffic is the least",
                    uint64_t{1024}, 1, uint64_t{1} << 24}},
    .hardness = RestsOn({{"LWE", "AES"}, 128, /*post_quantum=*/true}),
    .default_filter = "elias-fano",
});

}  // namespace
}  // namespace upsi
