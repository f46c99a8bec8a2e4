// The arithmetic, the noise and the bounds of the one-server lookups.

#include <cmath>
#include <numeric>
#include <set>

#include "pir/rlwe_query.h"
#include "pir/rlwe_table.h"
#include "pir/simple_pir.h"
#include "testing/support.h"

namespace upsi {
namespace {

using rlwe::kBinsEach;
using rlwe::kPlainModulus;

double RootMeanSquare(const std::vector<double>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                   static_cast<double>(values.size()));
}

TEST(Ring, MultipliesAsTheSchoolbookDoesOnEveryCodePath) {
  for (const Ring* ring : {&rlwe::PlainRing(), &rlwe::RingOf(0), &rlwe::RingOf(1)}) {
    const uint64_t prime = ring->prime();
    test::Random random(1);
    const auto given = std::make_unique<Polynomials>();
    for (auto& entry : *given) {
      for (uint32_t& residue : entry) residue = random.Between(0, prime - 1);
      entry.back() = 2 * prime - 1;
    }
    test::OnEveryCodePath([&] {
      const auto product = std::make_unique<Polynomials>(*given);
      ring->Evaluate(*product);
      Factors first;
      for (size_t i = 0; i < kDegree; ++i) first[i] = ring->FactorOf((*product)[i][0]);
      ring->Multiply(*product, first);
      ring->Interpolate(*product, 3);
      for (size_t lane = 0; lane < kSideBySide; ++lane) {
        const size_t k = lane * (kDegree - 1) / (kSideBySide - 1);
        uint64_t sum = 0;
        for (size_t i = 0; i < kDegree; ++i) {
          const uint64_t a = (*given)[i][0];
          sum += (i <= k ? a : prime - a) * (*given)[(k - i) % kDegree][lane];
        }
        EXPECT_EQ((*product)[k][lane], sum * 3 % prime) << lane;
      }
    });
  }
}

TEST(Noise, HasTheBinomialsMomentsOnEveryCodePath) {
  test::OnEveryCodePath([] {
    for (const uint32_t pairs : {rlwe::kErrorPairs, simple_pir::kErrorPairs, 32U}) {
      std::vector<int32_t> samples(20000);
      NoiseSource().DrawBinomial(pairs, samples);
      const double deviation = std::sqrt(pairs / 2.0);
      // Both margins are eight standard errors.
      EXPECT_NEAR(RootMeanSquare({samples.begin(), samples.end()}), deviation, 0.04 * deviation);
      EXPECT_NEAR(std::reduce(samples.begin(), samples.end()) / 20000.0, 0, 0.057 * deviation);
    }
  });
}

// A table of random words, and one query to it.
struct RlweRun {
  RlweRun(uint64_t rows, size_t columns)
      : blocks(test::Random(1).Blocks(DivideRoundingUp(rows * kBinsEach * columns, 8))),
        records{AsBytes(blocks).first(rows * kBinsEach * columns * 2), columns * 2},
        table(records, {records.size(), records.record_bytes}, UINT64_MAX, 2),
        message(table.layout().query_bytes()),
        answer(table.layout().answer_bytes()) {}

  void Ask(const rlwe::Selection& selection) {
    query = std::make_unique<rlwe::Query>(table.layout(), selection, message);
    table.Answer(message, answer, 2, [](size_t /*bytes*/) {});
  }

  std::vector<Block> blocks;
  Records records;
  rlwe::Table table;
  Bytes message, answer;
  std::unique_ptr<rlwe::Query> query;
};

TEST(Rlwe, ExpandedAndCompactTablesGiveOneAnswerOnEveryCodePath) {
  constexpr size_t kRows = 5, kColumns = 17;
  RlweRun run(kRows, kColumns);
  ASSERT_EQ(run.table.layout().rows, kRows);
  rlwe::Selection selection;
  selection.fill(kRows - 1);
  run.Ask(selection);
  test::OnEveryCodePath([&] {
    const rlwe::Table half(run.records, run.table.layout(), 2 * sizeof(rlwe::PackedRows), 1);
    ASSERT_EQ(half.expanded_strips(), 1);
    Bytes answer(run.answer.size());
    half.Answer(run.message, answer, 1, [](size_t /*bytes*/) {});
    EXPECT_TRUE(answer == run.answer);
  });

  const auto words = std::make_unique<Polynomials>();
  run.query->Decrypt(run.answer, kSideBySide, *words);
  const ShuffledBatchCode code(kBinsEach, kRows);
  for (uint64_t record = (kRows - 1) * kBinsEach; record < kRows * kBinsEach; ++record) {
    std::array<uint16_t, kSideBySide> expected = {};
    std::memcpy(expected.data(), run.records.at(record), sizeof(expected));
    for (const uint16_t bin : code.BinsOf(record)) {
      ASSERT_TRUE(std::ranges::equal((*words)[bin], expected)) << record;
    }
  }
}

// The kernel takes up to four queries at once, and the rest one by one.
TEST(Rlwe, QueriesInOnePassGetTheAnswersOfLoneOnesOnEveryCodePath) {
  constexpr size_t kQueries = 5;
  RlweRun run(17, kSideBySide);
  ASSERT_EQ(run.table.layout().strips(), 1);
  Bytes messages, expected;
  for (size_t query = 0; query < kQueries; ++query) {
    run.Ask({});
    messages.insert(messages.end(), run.message.begin(), run.message.end());
    expected.insert(expected.end(), run.answer.begin(), run.answer.end());
  }
  test::OnEveryCodePath([&] {
    Bytes answers(expected.size());
    run.table.Answer(messages, answers, 1, [](size_t /*bytes*/) {});
    EXPECT_TRUE(answers == expected);
  });
}

// The bound takes every coefficient of the table, and every rounding error, at its largest. Uniform
// ones have a third of that square, and the encoding's rounding has the variance 1/6 and not 1/4.
TEST(Rlwe, NoiseIsAsTheFormulaSays) {
  constexpr size_t kRows = 18, kColumns = 32;
  RlweRun run(kRows, kColumns);
  rlwe::Selection selection;
  for (size_t slot = 0; slot < kDegree; ++slot) selection[slot] = slot % kRows;
  const auto noise_with = [&](rlwe::Rounding rounding) {
    rlwe::Layout layout = run.table.layout();
    layout.rounding = rounding;
    const rlwe::Table table(run.records, layout, UINT64_MAX, 2);
    const rlwe::Query query(layout, selection, run.message);
    Bytes answer(layout.answer_bytes());
    table.Answer(run.message, answer, 2, [](size_t /*bytes*/) {});
    std::vector<double> noise;
    for (const uint64_t phase : query.Phases(answer, kSideBySide)) {
      noise.push_back(static_cast<int64_t>(phase * kPlainModulus) * 0x1p-64 / kPlainModulus);
    }
    return noise;
  };
  ASSERT_EQ(run.table.layout().rows, kRows);
  // In turn the errors, the rounding of A and that of B are most of the noise.
  for (const rlwe::Rounding rounding : {rlwe::Rounding{32, 32}, {25, 32}, {32, 18}}) {
    const rlwe::NoiseBound bound(kRows, rounding);
    const double expected = std::hypot(bound.deviation, bound.fixed) / std::sqrt(3);
    // A secret's own norm has a standard error of 0.8%.
    EXPECT_NEAR(RootMeanSquare(noise_with(rounding)), expected, 0.07 * expected);
  }
}

TEST(Rlwe, EveryLayoutMeetsBothBounds) {
  for (const uint64_t buckets : {1U, 683U, 150000U, 1222144U, 1222145U, 30000000U}) {
    for (const size_t bytes : {1, 12, 2001}) {
      const rlwe::Layout layout(buckets, bytes);
      EXPECT_GE(layout.rows * kBinsEach * layout.buckets_each, buckets);
      // Written out anew, in units of q and without the two smallest terms.
      const double q = rlwe::kModulus, table = 32768 * std::sqrt(layout.rows * 2048 * 10.75);
      const double mask = q / std::exp2(layout.rounding.mask_bits + 1) * std::sqrt(2048 / 1.5);
      const double room = q / 2 / 65537 - q / std::exp2(layout.rounding.body_bits + 1);
      const double z = room / std::hypot(table, mask);
      EXPECT_LT(1024.0 * layout.columns * 2048 * 2 * std::exp(-z * z / 2), 0x1p-40);
    }
  }
  EXPECT_EQ(rlwe::QueriesFor(0), 0);
  EXPECT_EQ(rlwe::QueriesFor(1024), 1);
  for (const uint64_t reads : {1400, 11041, 500000}) {
    const uint64_t queries = rlwe::QueriesFor(reads);
    EXPECT_LT(queries * BatchCode::FailureBound(DivideRoundingUp(reads, queries), kBinsEach),
              0x1p-40);
  }
  EXPECT_ERROR(rlwe::QueriesFor(1 << 24), UsageError, "too many contacts");
}

TEST(ShuffledBatchCode, PermutesEachRowAndFailsNoOftenerThanTheBound) {
  constexpr uint64_t kBins = 4, kRows = 300, kReads = 7, kTrials = 4000;
  const ShuffledBatchCode code(kBins, kRows);
  for (uint64_t row = 0; row < kRows; ++row) {
    std::set<uint16_t> bins;
    for (uint64_t column = 0; column < kBins; ++column) {
      for (const uint16_t bin : code.BinsOf(row * kBins + column)) bins.insert(bin);
    }
    ASSERT_EQ(bins.size(), kGroups * kBins);
  }
  test::Random random(1);
  uint64_t failures = 0;
  for (uint64_t trial = 0; trial < kTrials; ++trial) {
    std::set<uint32_t> reads;
    while (reads.size() < kReads) reads.insert(random.Between(0, kBins * kRows - 1));
    failures += code.Place(std::vector(reads.begin(), reads.end())) ? 0 : 1;
  }
  EXPECT_GT(failures, 0);
  EXPECT_LT(failures, BatchCode::FailureBound(kReads, kBins) * kTrials);
}

TEST(ByteMatrix, MultipliesAsTheSchoolbookDoesOnEveryCodePath) {
  constexpr size_t kRows = 67, kColumns = 2048 + 70, kVectors = 2;
  const std::vector<Block> random = test::Random(1).Blocks(kRows * kColumns / 16 + 1);
  const ByteView bytes = AsBytes(random);  // Column by column; its start is also the vectors.
  ByteMatrix matrix(kRows, kColumns);
  std::vector<uint32_t> vectors(kVectors * kColumns), expected(kRows * kVectors);
  std::memcpy(vectors.data(), bytes.data(), AsBytes(vectors).size());
  for (size_t column = 0; column < kColumns; ++column) {
    matrix.SetColumn(0, column, bytes.subspan(column * kRows, 64));
    matrix.SetColumn(1, column, bytes.subspan(column * kRows + 64, kRows - 64));
    for (size_t n = 0; n < expected.size(); ++n) {
      expected[n] += static_cast<int8_t>(bytes[column * kRows + n / kVectors]) *
                     vectors[n % kVectors * kColumns + column];
    }
  }
  test::OnEveryCodePath([&] {
    std::vector<uint32_t> sums(expected.size());
    matrix.Multiply({bytes.data(), kColumns, kVectors, sums.data(), kVectors, 1}, 0, 2);
    EXPECT_EQ(sums, expected);
  });
}

// With the unit matrix as the table, the hint is A, and what decryption rounds away is the error.
TEST(SimplePir, AQueryHasErrorsOfDeviation11) {
  constexpr size_t kColumns = 64, kQueries = 64;
  ByteMatrix unit(kColumns, kColumns);
  for (size_t column = 0; column < kColumns; ++column) {
    Bytes entries(kColumns);
    entries[column] = 1;
    unit.SetColumn(0, column, entries);
  }
  const auto hints = simple_pir::MakeHints({&unit, 1}, 1);
  std::vector<uint32_t> words(kQueries * kColumns);
  std::vector<simple_pir::Queries::Wanted> wanted;
  wanted.reserve(kQueries);
  for (uint32_t q = 0; q < kQueries; ++q) wanted.push_back({q, &AsBytes(words)[q * kColumns * 4]});
  const simple_pir::Queries queries(wanted, kColumns, 2);
  std::vector<double> errors;
  for (size_t n = 0; n < words.size(); ++n) {
    const size_t query = n / kColumns, column = n % kColumns;
    const uint32_t phase =
        queries.Phase(query, words[n], &hints[0][column * simple_pir::kDimension]);
    errors.push_back(static_cast<int32_t>(phase - (query == column ? 1U << 24 : 0)));
  }
  EXPECT_NEAR(RootMeanSquare(errors), 11, 1);
}

}  // namespace
}  // namespace upsi
