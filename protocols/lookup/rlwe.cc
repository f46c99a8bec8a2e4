// One-server batch PIR from ring LWE, with a bin of a batch code in each slot: see pir/rlwe.h.
// There are no evaluation keys, and neither side keeps anything of a lookup.

#include "lookup/rlwe.h"

#include <unistd.h>

#include <fstream>

#include "core/parallel.h"
#include "lookup/bucket_lookup.h"
#include "pir/rlwe.h"
#include "pir/rlwe_query.h"
#include "pir/rlwe_table.h"

namespace upsi {
namespace {

using rlwe::Layout;

// Of this machine, or of the container if that has less.
uint64_t MemoryLimit() {
  uint64_t bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (uint64_t limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

uint64_t ExpansionBudget(uint64_t expanded_mib, uint64_t filter_bytes) {
  if (expanded_mib > 0) return expanded_mib << 20;
  const uint64_t memory = MemoryLimit();
  return (memory - std::min(memory, filter_bytes)) / 5 * 3;
}

class RlweServer final : public TableServer {
 public:
  explicit RlweServer(uint64_t expanded_mib) : expanded_mib_(expanded_mib) {}

  // A changed bucket changes every polynomial of its row, and a few thousand changes every row.
  void Preprocess(const Records& table, const EditList& /*edits*/, Meter& meter,
                  size_t threads) override {
    const ScopedTimer timer(meter, "expand");
    table_.emplace(table, Layout(table.size(), table.record_bytes),
                   ExpansionBudget(expanded_mib_, table.bytes.size()), threads);
    meter.facts.emplace("expanded_bytes", table_->expanded().size());
    meter.facts.emplace("expanded_percent",
                        100 * table_->expanded_strips() / table_->layout().strips());
  }

  void AnswerAll(const Records& /*table*/, uint64_t /*reads*/, ByteView queries,
                 std::span<uint8_t> answers, Meter& meter, size_t threads,
                 const AnswersReady& ready) const override {
    if (!table_) throw UsageError("the lookup rlwe cannot answer before its preprocessing");
    if (queries.empty()) return;
    meter.facts.emplace(kQueriesInPass, table_->Answer(queries, answers, threads, ready));
  }

 private:
  uint64_t expanded_mib_;
  std::optional<rlwe::Table> table_;
};

class RlweReader final : public TableReader {
 public:
  explicit RlweReader(BucketShape shape) : layout_(shape.buckets, shape.bucket_bytes) {}

  void Ask(const Session& session, std::span<const uint32_t> buckets,
           const PerServer<std::span<uint8_t>>& queries) override {
    const ShuffledBatchCode code(rlwe::kBinsEach, layout_.rows);
    buckets_.assign(buckets.begin(), buckets.end());
    slots_.assign(buckets.size(), kUnplaced);
    queries_.clear();
    queries_.resize(rlwe::QueriesFor(buckets.size()));
    session.meter.facts.emplace("rlwe_queries", queries_.size());
    session.meter.facts.emplace("rows", layout_.rows);
    session.meter.facts.emplace("columns", layout_.columns);
    const size_t bytes = layout_.query_bytes();
    ParallelFor(session.threads, queries_.size(), [&](size_t begin, size_t end) {
      for (size_t query = begin; query < end; ++query) {
        queries_[query] = std::make_unique<rlwe::Query>(layout_, Place(code, query),
                                                        queries[0].subspan(query * bytes, bytes));
      }
    });
  }

  Bytes Read(const PerServer<ByteView>& answers) override {
    const auto queries = std::exchange(queries_, {});
    if (std::ranges::count(slots_, kUnplaced) > 0) {
      throw ProtocolError(
          "the reads found no bins of their own, which has a chance of 2^-40; the server got a "
          "query like any other");
    }
    Bytes buckets(buckets_.size() * layout_.bucket_bytes);
    const auto words = std::make_unique<Polynomials>();
    for (uint64_t strip = 0; strip < layout_.strips(); ++strip) {
      for (size_t query = 0; query < queries.size(); ++query) {
        queries[query]->Decrypt(
            answers[0].subspan(layout_.AnswerOffset(strip, query, queries.size())),
            layout_.ColumnsIn(strip), *words);
        for (size_t read = query; read < buckets_.size(); read += queries.size()) {
          CopyPiece(read, strip, (*words)[slots_[read]], buckets);
        }
      }
    }
    return buckets;
  }

 private:
  static constexpr uint32_t kUnplaced = UINT32_MAX;

  // Gives a slot to each of a query's reads. If that fails, the query selects nothing.
  rlwe::Selection Place(const ShuffledBatchCode& code, size_t query) {
    const auto record_of = [&](size_t read) { return buckets_[read] / layout_.buckets_each; };
    std::vector<uint32_t> records;
    for (size_t read = query; read < buckets_.size(); read += queries_.size()) {
      records.push_back(record_of(read));
    }
    std::ranges::sort(records);
    records.erase(std::unique(records.begin(), records.end()), records.end());
    rlwe::Selection selection;
    selection.fill(rlwe::kNoRow);
    const std::optional<std::vector<uint32_t>> bins = code.Place(records);
    for (size_t read = query; bins && read < buckets_.size(); read += queries_.size()) {
      slots_[read] = (*bins)[std::ranges::lower_bound(records, record_of(read)) - records.begin()];
      selection[slots_[read]] = record_of(read) / rlwe::kBinsEach;
    }
    return selection;
  }

  // Copies what a strip of a read's record has of its bucket.
  void CopyPiece(size_t read, uint64_t strip, const Polynomials::value_type& words,
                 Bytes& buckets) const {
    const size_t bytes = layout_.bucket_bytes, piece = 2 * kSideBySide;
    const size_t first = buckets_[read] % layout_.buckets_each * bytes;
    const size_t end = std::min(first + bytes, (strip + 1) * piece);
    for (size_t at = std::max(first, strip * piece); at < end; ++at) {
      buckets[read * bytes + at - first] = words[at % piece / 2] >> (at % 2 * 8);
    }
  }

  Layout layout_;
  // Of the last Ask. Read r belongs to query r modulo their number.
  std::vector<uint32_t> buckets_;
  std::vector<uint32_t> slots_;
  std::vector<std::unique_ptr<rlwe::Query>> queries_;
};

class Rlwe final : public BucketLookup {
 public:
  explicit Rlwe(const Settings& settings) : expanded_mib_(settings.Integer("expanded_mib")) {}

  bool uses_edits() const override { return false; }

  Sizes MessageSizes(uint64_t buckets, size_t bucket_bytes, uint64_t reads) const override {
    const Layout layout(buckets, bucket_bytes);
    const uint64_t queries = rlwe::QueriesFor(reads);
    return {queries * layout.query_bytes(), queries * layout.answer_bytes()};
  }

  std::unique_ptr<TableServer> NewTableServer() const override {
    return std::make_unique<RlweServer>(expanded_mib_);
  }

  std::unique_ptr<TableReader> NewTableReader(const Session& /*session*/,
                                              BucketShape shape) const override {
    return std::make_unique<RlweReader>(shape);
  }

  LookupCost HintCost(BucketShape shape, uint64_t reads) const override {
    const Layout layout(shape.buckets, shape.bucket_bytes);
    const uint64_t queries = rlwe::QueriesFor(reads);
    const uint64_t budget = ExpansionBudget(expanded_mib_, shape.buckets * shape.bucket_bytes);
    return {.setup = {},
            .online = {},
            .server_memory = rlwe::Table::MemoryBytes(layout, budget, queries),
            .client_memory = ShuffledBatchCode::MemoryBytes(rlwe::kBinsEach, layout.rows) +
                             queries * sizeof(rlwe::Query)};
  }

 private:
  uint64_t expanded_mib_;
};

const Registration<Lookup, Rlwe> kRegistration(RlweInfo());

}  // namespace

PartInfo RlweInfo() {
  return {
      .name = "rlwe",
      .summary = "one-server batch PIR from ring LWE, with no download and no state",
      .client_security = Security::kMalicious,
      .caveat =
          "The parameters of the lookup rlwe are upsi's own. No paper vouches for them, and no "
          "cryptographer has reviewed them. Its answers are not authenticated: a server that "
          "forges them and sees how the client reacts can learn about its contacts.",
      .needs = {"filter", "buckets"},
      .parameters = {{.name = "expanded_mib",
                      .help = "memory for the table's polynomials, beyond which each scan "
                              "transforms it anew; 0 takes 60% of what the filter leaves",
                      .default_value = uint64_t{0},
                      .max = uint64_t{1} << 30,
                      .is_local = true}},
      .hardness = RestsOn({{"ring LWE", "AES"}, 128, /*post_quantum=*/true}),
      .default_filter = "elias-fano",
  };
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): the result owns the hardness.

}  // namespace upsi
