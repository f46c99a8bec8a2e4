#include <array>

#include "filter/bloom_table.h"
#include "testing/filters.h"

namespace upsi {
namespace {

using test::Compress;
using test::Decompress;
using test::Found;
using test::MakeFilter;

std::unique_ptr<FilterScheme> Counting(double rate, uint64_t counter_bits) {
  return MakeFilter("counting-bloom", {{"fpr", rate}, {"counter_bits", counter_bits}});
}

TEST(Bloom, HasTheSizesOfKissEtAl) {
  for (const auto& [rate, kibibytes, hashes] : {std::tuple{1e-3, 1840, 10}, {1e-9, 5521, 30}}) {
    const auto scheme = MakeFilter("bloom", {{"fpr", rate}});
    EXPECT_EQ(Compress(*scheme->New(1 << 20)).size() / 1024, kibibytes);
    EXPECT_EQ(scheme->Plan(1 << 20).derived.at("hashes"), hashes);
  }
}

TEST(Bloom, IsPlannedForTheRateThatIsAsked) {
  for (const double rate : {0.99, 0.7, 0.5, 0.3, 1e-2, 1e-9, 1e-20, 1e-26}) {
    const auto scheme = MakeFilter("bloom", {{"fpr", rate}});
    for (const uint64_t items : {0, 1, 7}) EXPECT_LE(scheme->Plan(items).false_positive_rate, rate);
    for (const uint64_t items : {uint64_t{1} << 20, uint64_t{1} << 36}) {
      const FilterPlan plan = scheme->Plan(items);
      EXPECT_NEAR(plan.false_positive_rate / rate, 0.9995, 0.0005001);
      EXPECT_GT(plan.most_items, items);
      EXPECT_LE(scheme->PlanHolding({items}, plan.most_items).false_positive_rate, 2.0001 * rate);
    }
  }
}

TEST(Bloom, RefusesWhatItCannotBe) {
  EXPECT_ERROR(MakeFilter("bloom", {{"fpr", 1e-33}})->Plan(1 << 20), UsageError, "128 bits");
  EXPECT_ERROR(Counting(0.1, 3), UsageError, "2, 4 or 8, not 3");
}

TEST(Bloom, CanBeSizedForMoreThanTheSet) {
  const auto roomy = MakeFilter("bloom", {{"sized_for", uint64_t{5000}}});
  EXPECT_EQ(roomy->Plan(10).memory_bytes, MakeFilter("bloom")->Plan(5000).memory_bytes);
  EXPECT_LT(roomy->Plan(10).false_positive_rate, 1e-30);
}

TEST(Bloom, EveryBitOfAValueCounts) {
  const auto filter = MakeFilter("bloom")->New(1);
  const Block value = test::Random(1).NextBlock();
  filter->Insert({&value, 1}, 1);
  std::vector<Block> neighbours(kBlockBits, value);
  for (size_t bit = 0; bit < kBlockBits; ++bit) neighbours[bit].AddBit(bit, 1);
  EXPECT_EQ(Found(*filter, neighbours), 0);
  EXPECT_FALSE(filter->Erase(value));
  EXPECT_EQ(Found(*filter, {&value, 1}), 1);
}

TEST(Bloom, IsTheSameOnAnyCodePathAndThreads) {
  const std::vector<Block> values = test::Random(2).Blocks(5001);
  for (const auto& scheme : {MakeFilter("bloom", {{"fpr", 1e-3}}), Counting(1e-3, 2)}) {
    const auto expected = scheme->New(values.size());
    expected->Insert(values, 1);
    test::OnEveryCodePath([&] {
      const auto filter = scheme->New(values.size());
      filter->Insert(values, 3);
      EXPECT_TRUE(Compress(*filter) == Compress(*expected));
      EXPECT_EQ(Found(*Decompress(*scheme, values.size(), Compress(*filter)), values), 5001);
    });
  }
}

// The filters are large enough to be filled by zones. One value is repeated until bins are full.
TEST(Bloom, IsTheSameFromAWholeSetAsFromSmallBatches) {
  std::vector<Block> values = test::Random(5).Blocks(150000);
  values.insert(values.begin() + 100, 80000, Block{1, 2});
  const ValueSource source = {values.size(), [&](uint64_t first, std::span<Block> space) {
                                std::copy_n(&values[first], space.size(), space.begin());
                                return space;
                              }};
  for (const auto& [scheme, items] :
       {std::pair{MakeFilter("bloom", {{"fpr", 0.01}}), 4000000}, {Counting(0.01, 4), 1000000}}) {
    const auto in_batches = scheme->New(items);
    for (size_t first = 0; first < values.size(); first += 1000) {
      in_batches->Insert(std::span(values).subspan(first, 1000), 1);
    }
    const Bytes expected = Compress(*in_batches);
    for (const size_t threads : {1, 3}) {
      const auto filter = scheme->New(items);
      filter->InsertAll(source, threads);
      EXPECT_TRUE(Compress(*filter) == expected) << items << " items, " << threads << " threads";
    }
  }
}

TEST(Bloom, PositionsAre64Bits) {
  const auto scheme = MakeFilter("bloom", {{"update_form", "positions"}});
  const auto filter = scheme->New(1 << 27);  // 2^32.4 cells, of which few pages are touched.
  const Changes changes = {.inserted = test::Random(3).Blocks(1)};
  ASSERT_EQ(scheme->Plan(1 << 27).change_bits, 30 * 33);
  ASSERT_TRUE(filter->ApplyPacked(filter->Pack(changes), changes.counts(), 1));
  EXPECT_EQ(Found(*filter, changes.inserted), 1);
}

TEST(Bloom, AnUpdateTakesTheShorterOfItsTwoForms) {
  const auto bits = [](double rate, const std::string& form) {
    const auto scheme = MakeFilter("bloom", {{"fpr", rate}, {"update_form", form}});
    return scheme->New(1 << 20)->Pack({.inserted = std::vector<Block>(8)}).size();
  };
  EXPECT_EQ(bits(1e-3, "positions"), 10 * 24);
  EXPECT_EQ(bits(1e-3, "shorter"), 128);
  EXPECT_EQ(bits(0.1, "shorter"), 3 * 23);
  EXPECT_EQ(bits(0.1, "value"), 128);
}

TEST(CountingBloom, FullCountersLoseNothingAndGoBackToZero) {
  for (const uint64_t counter_bits : {2, 4, 8}) {
    const auto scheme = Counting(0.01, counter_bits);
    std::vector<Block> values = test::Random(4).Blocks(500);
    values.insert(values.begin() + 100, 300, Block{1, 2});
    const auto built = scheme->New(values.size());
    built->Insert(values, 1);
    ASSERT_GE(built->Facts().at("overflows"), 7);

    const auto copy = Decompress(*scheme, values.size(), Compress(*built));
    for (size_t i = 0; i < 399; ++i) ASSERT_TRUE(copy->Erase(values[i]));
    EXPECT_EQ(Found(*copy, std::span(values).subspan(399)), 401);
    for (size_t i = 399; i < values.size(); ++i) ASSERT_TRUE(copy->Erase(values[i]));
    EXPECT_TRUE(Compress(*copy) == Compress(*scheme->New(values.size())));
  }
}

TEST(CountingBloom, EachKindOfMalformedFilterIsRefused) {
  // One slice of eight counters of two bits, of which the first is full.
  const auto receive = [](uint64_t cells, const std::vector<BloomOverflow>& overflows) {
    const test::Tape tape;
    Channel channel = tape.Open();
    channel.Send(std::array<uint64_t, 4>{1, cells, 2, overflows.size()});
    channel.Send(Bytes{0b1011, 0});
    channel.Send(overflows);
    channel.Flush();
    return Decompress(*Counting(0.5, 2), 1, tape.Contents());
  };
  EXPECT_EQ(receive(8, {{0, 5}})->Facts().at("overflows"), 1);
  EXPECT_ERROR(receive(16, {}), ProtocolError, "not of the agreed shape");
  EXPECT_ERROR(receive(8, std::vector<BloomOverflow>(9)), ProtocolError, "more overflows");
  EXPECT_ERROR(receive(8, {{0, 1}, {0, 1}}), ProtocolError, "full counter");
  for (const BloomOverflow overflow : {BloomOverflow{0, 0}, {1, 1}, {8, 1}}) {
    EXPECT_ERROR(receive(8, {overflow}), ProtocolError, "full counter");
  }
}

}  // namespace
}  // namespace upsi
