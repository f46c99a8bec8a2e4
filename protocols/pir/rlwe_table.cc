#include "pir/rlwe_table.h"

#include "core/error.h"
#include "core/parallel.h"
#include "filter/bits.h"

namespace upsi::rlwe {
namespace {

constexpr size_t kPacksEachTile = kSideBySide / kPackedRows;

uint64_t PacksOf(const Layout& layout) { return DivideRoundingUp(layout.rows, kPackedRows); }

uint64_t ExpandedStrips(const Layout& layout, uint64_t budget) {
  return std::min(layout.strips(), budget / (PacksOf(layout) * sizeof(PackedRows)));
}

void ParseTile(const uint8_t* bytes, size_t rows, Residues& tile) {
  bool is_valid = true;
  for (size_t prime = 0; prime < kPrimes.size(); ++prime) {
    for (auto& entry : tile[prime]) {
      for (size_t row = 0; row < rows; ++row, bytes += kResidueBytes) {
        entry[row] = bytes[0] | bytes[1] << 8 | bytes[2] << 16;
        is_valid &= entry[row] < kPrimes[prime];
      }
    }
  }
  if (!is_valid) throw ProtocolError("bad query: a residue is out of range");
}

// The first `columns` of the sums as coefficients, each rounded to `bits`.
void WriteRounded(const Sums& sums, size_t columns, uint64_t bits, uint8_t* bytes) {
  const auto polynomials = std::make_unique_for_overwrite<Residues>();
  UPSI_KERNEL(ReduceSums)(sums, *polynomials);
  Interpolate(*polynomials);
  BitWriter writer(kDegree * columns * bits);
  const uint64_t half = uint64_t{1} << (63 - bits);
  for (size_t i = 0; i < kDegree; ++i) {
    for (size_t lane = 0; lane < columns; ++lane) {
      writer.Put((FractionOf(*polynomials, i, lane) + half) >> (64 - bits), bits);
    }
  }
  std::ranges::copy(std::move(writer).Finish(), bytes);
}

}  // namespace

Table::Table(const Records& buckets, const Layout& layout, uint64_t budget, size_t threads)
    : buckets_(buckets),
      layout_(layout),
      code_(kBinsEach, layout_.rows),
      expanded_strips_(ExpandedStrips(layout_, budget)),
      expanded_(expanded_strips_ * PacksOf(layout_)),
      masks_(layout_.columns * layout_.mask_bytes()),
      queue_(std::bind_front(&Table::RunPass, this)) {
  Buffer<Residues> masks(layout_.tiles());
  for (uint64_t tile = 0; tile < masks.size(); ++tile) MakeMasks(tile, masks[tile]);
  const uint64_t packs = PacksOf(layout_);
  ParallelFor(threads, layout_.strips(), [&](size_t begin, size_t end) {
    Buffer<Sums> sums(1);
    const QueryScan scan = {masks.data(), sums.data()};
    for (uint64_t strip = begin; strip < end; ++strip) {
      if (strip < expanded_strips_) Expand(strip, 0, expanded_.Slice(strip * packs, packs));
      Scan(strip, {&scan, 1});
      WriteRounded(sums[0], layout_.ColumnsIn(strip), layout_.rounding.mask_bits,
                   &masks_[strip * kSideBySide * layout_.mask_bytes()]);
    }
  });
}

uint64_t Table::MemoryBytes(const Layout& layout, uint64_t budget, uint64_t queries) {
  return (ExpandedStrips(layout, budget) * PacksOf(layout) + kPacksEachTile) * sizeof(PackedRows) +
         ShuffledBatchCode::MemoryBytes(kBinsEach, layout.rows) +
         layout.columns * layout.mask_bytes() +
         queries * (layout.tiles() * sizeof(Residues) + sizeof(Sums));
}

size_t Table::Answer(ByteView queries, std::span<uint8_t> answers, size_t threads,
                     const AnswersReady& ready) const {
  const uint64_t count = queries.size() / layout_.query_bytes(), tiles = layout_.tiles();
  threads = std::min<uint64_t>(threads, layout_.strips());
  Job job = {count, threads, Buffer<Residues>(count * tiles), Buffer<Sums>(threads * count),
             answers};
  ParallelFor(threads, job.tiles.size(), [&](size_t begin, size_t end) {
    for (size_t n = begin; n < end; ++n) {
      const uint64_t row = n / tiles * layout_.rows + n % tiles * kSideBySide;
      ParseTile(&queries[row * kRowBytes], layout_.RowsIn(n % tiles), job.tiles[n]);
    }
  });
  return queue_.Join(job, [&](uint64_t strips) { ready(layout_.AnswerOffset(strips, 0, count)); });
}

void Table::RunPass(std::span<Job* const> jobs, const PassQueue<Job>::Progress& progress) const {
  const size_t threads = std::ranges::min(jobs, {}, &Job::threads)->threads;
  for (uint64_t first = 0; first < layout_.strips(); first += threads) {
    progress(first);
    ParallelFor(threads, std::min<uint64_t>(threads, layout_.strips() - first),
                [&](size_t thread, size_t /*end*/) { AnswerStrip(first + thread, jobs, thread); });
  }
}

void Table::AnswerStrip(uint64_t strip, std::span<Job* const> jobs, size_t thread) const {
  std::vector<QueryScan> scans;
  std::vector<uint8_t*> answers;
  for (Job* const job : jobs) {
    for (uint64_t query = 0; query < job->queries; ++query) {
      scans.push_back(
          {&job->tiles[query * layout_.tiles()], &job->sums[thread * job->queries + query]});
      answers.push_back(&job->answers[layout_.AnswerOffset(strip, query, job->queries)]);
    }
  }
  Scan(strip, scans);
  const size_t columns = layout_.ColumnsIn(strip), mask_bytes = columns * layout_.mask_bytes();
  for (size_t i = 0; i < scans.size(); ++i) {
    std::memcpy(answers[i], &masks_[strip * kSideBySide * layout_.mask_bytes()], mask_bytes);
    WriteRounded(*scans[i].sums, columns, layout_.rounding.body_bits, answers[i] + mask_bytes);
  }
}

void Table::Scan(uint64_t strip, std::span<const QueryScan> queries) const {
  const uint64_t packs = PacksOf(layout_);
  const bool is_expanded = strip < expanded_strips_;
  Buffer<PackedRows> space(is_expanded ? 0 : kPacksEachTile);
  for (const QueryScan& query : queries) std::memset(query.sums, 0, sizeof(Sums));
  for (uint64_t tile = 0; tile < layout_.tiles(); ++tile) {
    const uint64_t first = tile * kPacksEachTile, count = std::min(kPacksEachTile, packs - first);
    if (!is_expanded) Expand(strip, first, space.Slice(0, count));
    const PackedRows* const rows = is_expanded ? &expanded_[strip * packs + first] : space.data();
    UPSI_KERNEL(AddProducts)({rows, count}, tile, queries);
  }
}

void Table::Expand(uint64_t strip, uint64_t first, std::span<PackedRows> packed) const {
  // So that no vector lies across two cache lines.
  struct alignas(64) Space {
    Polynomials plain, values;
  };
  const auto space = std::make_unique_for_overwrite<Space>();
  auto& [plain, values] = *space;
  for (size_t row = 0; row < packed.size() * kPackedRows; ++row) {
    Gather(strip, first * kPackedRows + row, plain);
    PlainRing().Interpolate(plain);
    for (size_t prime = 0; prime < kPrimes.size(); ++prime) {
      UPSI_KERNEL(CentreResidues)(plain, kPrimes[prime], values);
      RingOf(prime).Evaluate(values);
      UPSI_KERNEL(PackRow)(values, prime, row % kPackedRows, packed[row / kPackedRows]);
    }
  }
}

// What lies beyond the table, or beyond the end of a record, counts as zero.
void Table::Gather(uint64_t strip, uint64_t row, Polynomials& words) const {
  constexpr size_t kRecordsAhead = 16;
  if (row >= layout_.rows) return words.fill({});
  std::fill(words.begin() + kGroups * kBinsEach, words.end(), Polynomials::value_type());
  const ByteView table = buckets_.bytes;
  const size_t stride = layout_.record_bytes, offset = strip * kSideBySide * sizeof(uint16_t);
  for (uint64_t record = row * kBinsEach; record < (row + 1) * kBinsEach; ++record) {
    std::array<uint16_t, kSideBySide> some = {};
    const uint64_t begin = record * stride + offset, ahead = begin + kRecordsAhead * stride;
    const uint64_t end = std::min((record + 1) * stride, table.size());
    if (ahead + sizeof(some) < table.size()) {
      __builtin_prefetch(&table[ahead]);
      __builtin_prefetch(&table[ahead + sizeof(some) - 1]);
    }
    if (begin + sizeof(some) <= end) {
      std::memcpy(some.data(), &table[begin], sizeof(some));
    } else if (begin < end) {
      std::memcpy(some.data(), &table[begin], end - begin);
    }
    for (const uint16_t bin : code_.BinsOf(record)) std::ranges::copy(some, words[bin].begin());
  }
}

}  // namespace upsi::rlwe
