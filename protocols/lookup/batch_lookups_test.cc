// What psi/two_servers_test.cc does not show of batch-dpf, singlepass and checklist.

#include <numeric>
#include <set>

#include "lookup/partitioned.h"
#include "pir/batch_code.h"
#include "pir/search_budget.h"
#include "testing/census.h"
#include "testing/parts.h"
#include "testing/three_parties.h"

namespace upsi {
namespace {

using ::testing::IsEmpty;

// A lookup on a table of random buckets, with a client that has been through the setup.
class LookupFixture {
 public:
  LookupFixture(const std::string& name, Settings settings, BucketShape shape)
      : part_(test::MakePart<Lookup>(name, std::move(settings))), shape_(shape) {
    bytes_.resize(shape.buckets * shape.bucket_bytes);
    for (uint8_t& byte : bytes_) byte = static_cast<uint8_t>(random_.Between(0, 255));
    server_->SendHints(session_, table());
    channel_.Flush();
    channel_ = tape_.Open();
    reader_ = pir().NewTableReader(session_, shape);
  }

  const TwoServerLookup& pir() const { return dynamic_cast<const TwoServerLookup&>(*part_); }
  uint64_t Fact(const std::string& name) const { return session_.meter.facts.at(name); }
  void set_threads(size_t threads) { session_.threads = threads; }
  Records table() const { return {bytes_, shape_.bucket_bytes}; }

  Both<Bytes> Ask(const std::vector<uint32_t>& buckets) {
    Both<Bytes> queries;
    queries.fill(Bytes(Sizes(buckets).query));
    reader_->Ask(session_, buckets, {queries[0], queries[1]});
    return queries;
  }

  void Answer(uint64_t reads, ByteView queries, Bytes& answers, size_t threads) {
    server_->AnswerAll(table(), reads, queries, answers, meter_, threads, {});
  }

  void ExpectToRead(const std::vector<uint32_t>& buckets) {
    const Both<Bytes> queries = Ask(buckets);
    Both<Bytes> answers;
    answers.fill(Bytes(Sizes(buckets).answer));
    for (const size_t server : {0, 1}) {
      Answer(buckets.size(), queries[server], answers[server], 1 + server);
    }
    Bytes expected;
    for (const uint32_t bucket : buckets) {
      expected.insert(expected.end(), table().at(bucket), table().at(bucket + 1));
    }
    EXPECT_EQ(reader_->Read({answers[0], answers[1]}), expected);
  }

 private:
  TwoServerLookup::Sizes Sizes(const std::vector<uint32_t>& buckets) const {
    return pir().MessageSizes(shape_.buckets, shape_.bucket_bytes, buckets.size());
  }

  std::unique_ptr<Lookup> part_;
  std::unique_ptr<TableServer> server_ = pir().NewTableServer();
  BucketShape shape_;
  test::Random random_{1};
  Bytes bytes_;
  test::Tape tape_;
  Channel channel_ = tape_.Open();
  Meter meter_;
  Session session_ = {channel_, meter_, 1};
  std::unique_ptr<TableReader> reader_;
};

TEST(BatchDpf, ReadsAnyRecordOnEveryCodePath) {
  // The first has so many rows that a key's tree is cut into chunks.
  for (const auto& [record_bytes, buckets] : {std::pair{1U, 140001U}, {128, 9001}, {300, 9001}}) {
    LookupFixture desk("batch-dpf", {{{"record_bytes", uint64_t{record_bytes}}}}, {buckets, 12, 2});
    test::OnEveryCodePath([&, last = buckets - 1] { desk.ExpectToRead({last, 0, last}); });
  }
}

TEST(BatchDpf, AFailureEndsInAnErrorAndLooksAlike) {
  LookupFixture desk("batch-dpf", {{{"bins", uint64_t{2}}, {"record_bytes", uint64_t{1}}}},
                     {600, 12, 2});
  const std::vector<uint32_t> too_many = {0, 1, 2, 3, 4, 5, 6};
  std::array<std::array<test::Census, 3>, 2> census;
  for (int round = 0; round < 150; ++round) {
    size_t kind = 0;
    for (const auto& buckets :
         {too_many, std::vector<uint32_t>(7, 599), {1, 1, 1, 1, 1, 300, 301}}) {
      const Both<Bytes> queries = desk.Ask(buckets);
      for (const size_t server : {0, 1}) census[server][kind].AddBytes(queries[server]);
      ++kind;
    }
  }
  for (auto& [failed, one, three] : census) {
    EXPECT_THAT(failed.FieldsUnlike(one), IsEmpty());
    EXPECT_THAT(one.FieldsUnlike(three), IsEmpty());
  }
  EXPECT_ERROR(desk.ExpectToRead(too_many), ProtocolError, "a query like any other");
}

TEST(BatchDpf, PacksTheFilterUnlessItIsToldOtherwise) {
  const FilterPlan plan =
      Protocol({.oprf = "gc-aes", .lookup = "batch-dpf"}).filter().Plan(1U << 31);
  EXPECT_LE(plan.false_positive_rate, 0x1p-29);
  EXPECT_LT(8 * plan.memory_bytes, uint64_t{34} << 31);
  const Protocol told(
      {.oprf = "gc-aes", .lookup = "batch-dpf", .settings = {{"filter.bucket_size", uint64_t{2}}}});
  EXPECT_EQ(told.filter().Plan(400).shape.buckets, 300);
}

// Overloaded, so that there are failures to count. The bound is for independent bins, and with few
// rows they are furthest from that.
TEST(BatchCode, FailsNoMoreOftenThanItsBound) {
  constexpr uint32_t kBins = 4, kReads = 9, kTrials = 10000;
  const double bound = BatchCode::FailureBound(kReads, kBins);
  ASSERT_LT(bound, 0.1);
  ASSERT_GT(bound * kTrials, 30);
  test::Random random(1);
  double all_failures = 0;
  for (const uint32_t rows : {4, 16, 10000}) {
    double failures = 0;
    for (uint32_t trial = 0; trial < kTrials; ++trial) {
      std::set<uint32_t> reads;
      while (reads.size() < kReads) reads.insert(random.Between(0, rows * kBins - 1));
      const auto bins =
          BatchCode(kBins, rows, random.NextBlock()).Place(std::vector(reads.begin(), reads.end()));
      failures += bins ? 0 : 1;
      ASSERT_TRUE(!bins || std::set(bins->begin(), bins->end()).size() == kReads);
    }
    EXPECT_LT(failures / kTrials, bound) << rows;
    all_failures += failures;
  }
  EXPECT_GT(all_failures, 0);
  EXPECT_NEAR(3 * BatchCode::BinsFor(20000), 1.56 * 20000, 200);
  for (const uint64_t reads : {2U, 2048U, 32769U, 1000000U}) {
    EXPECT_LT(BatchCode::FailureBound(reads, BatchCode::BinsFor(reads)), 0x1p-40);
  }
}

TEST(BatchCode, PlacesAllOfThreeRows) {
  std::vector<uint32_t> records(3 * 50);
  std::iota(records.begin(), records.end(), 0);
  EXPECT_TRUE(BatchCode(50, 3, {1, 2}).Place(records));
}

// With one hint for each bucket in the index, these reads make many rows stale.
TEST(Checklist, SearchesAsManySetsWhateverTheReads) {
  const auto searched = [](Settings settings, uint32_t step) {
    settings.values["index_mib"] = uint64_t{0};
    LookupFixture desk("checklist", settings, {1024, 12, 2});
    std::vector<uint32_t> buckets(200);
    for (uint32_t i = 0; i < buckets.size(); ++i) buckets[i] = i * step;
    desk.ExpectToRead(buckets);
    return desk.Fact("searched_sets");
  };
  EXPECT_EQ(searched({}, 0), searched({}, 5));
  const Settings authors = {{{"coverage", 0.9999}}};
  EXPECT_GT(searched(authors, 5), 1000);
  EXPECT_LT(searched(authors, 5), searched({}, 5));
}

TEST(Checklist, ThreadsDivideTheChanceOfAnOverrun) {
  const SetShape shape(1024);
  const double chance = SearchChance(shape, {1, 1}, 50);
  std::vector<uint32_t> buckets(200);
  for (uint32_t i = 0; i < buckets.size(); ++i) buckets[i] = i * 20;
  for (const auto& [threads, failure] : {std::pair{1U, 0x1p-40}, {2, 0x1p-41}, {4, 0x1p-42}}) {
    LookupFixture desk("checklist", {{{"partitions", uint64_t{4}}, {"index_mib", uint64_t{0}}}},
                       {4096, 12, 2});
    desk.set_threads(threads);
    desk.ExpectToRead(buckets);
    EXPECT_EQ(desk.Fact("searched_sets"),
              threads * SearchBudget(shape, chance * 200 / threads, failure));
  }
}

TEST(SinglePass, HintsOutlastManyBatchesWithRepeats) {
  LookupFixture desk("singlepass", {{{"set_size", uint64_t{5}}}}, {23, 12, 2});
  test::Random random(1);
  for (int batch = 0; batch < 30; ++batch) {
    std::vector<uint32_t> buckets(40);
    for (uint32_t& bucket : buckets) bucket = random.Between(0, 22);
    desk.ExpectToRead(buckets);
  }
  Bytes answers(5 * 12);
  EXPECT_ERROR(desk.Answer(1, Bytes(5 * 4, 1), answers, 1), ProtocolError, "beyond the end");
}

// A read that repeats is the hard case: without the exchanges the second server would see the same
// places twice.
TEST(SinglePass, ARepeatedReadLooksAlike) {
  constexpr size_t kRows = 3, kColumns = 4;
  LookupFixture desk("singlepass", {{{"set_size", uint64_t{kRows}}}}, {kRows * kColumns, 12, 2});
  std::array<test::Census, 2> seen, uniform;
  const auto count = [](test::Census& census, const std::array<uint32_t, 2 * kRows>& places) {
    for (size_t a = 0; a < places.size(); ++a) {
      for (size_t b = 0; b < a; ++b) {
        census.Add(std::to_string(10 * a + b), places[a] * kColumns + places[b]);
      }
    }
  };
  test::Random random(1);
  for (int round = 0; round < 2000; ++round) {
    const Both<Bytes> queries = desk.Ask({5, 5});
    for (const size_t server : {0, 1}) {
      std::array<uint32_t, 2 * kRows> places = {};
      std::ranges::copy(queries[server], AsBytes(places).begin());
      count(seen[server], places);
      for (uint32_t& place : places) place = random.Between(0, kColumns - 1);
      count(uniform[server], places);
    }
  }
  for (const size_t server : {0, 1}) {
    EXPECT_THAT(seen[server].FieldsUnlike(uniform[server]), IsEmpty());
  }
}

}  // namespace
}  // namespace upsi
