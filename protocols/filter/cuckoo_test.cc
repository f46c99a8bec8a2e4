#include <cmath>

#include "core/part.h"
#include "filter/cuckoo_table.h"
#include "testing/filters.h"

namespace upsi {
namespace {

using test::Compress;
using test::Decompress;
using test::Found;

std::unique_ptr<FilterScheme> Scheme(uint64_t tag_bits = 32, uint64_t bucket_size = 3,
                                     uint64_t buckets = 0,
                                     const std::string& compression = "bitmap") {
  return Registry<FilterScheme>().at("cuckoo").make({{{"tag_bits", tag_bits},
                                                      {"bucket_size", bucket_size},
                                                      {"buckets", buckets},
                                                      {"compression", compression}}});
}

TEST(Cuckoo, AnyShapeKeepsEveryItemThroughTheCodecAndThroughDeletion) {
  for (uint64_t seed = 0; seed < 192; ++seed) {
    SCOPED_TRACE(seed);
    test::Random random(seed);
    const uint64_t bucket_size = random.Between(1, 9), items = random.Between(0, 700);
    const uint64_t buckets = seed % 3 == 0 ? DivideRoundingUp(items, bucket_size) : 0;
    const auto scheme =
        Scheme(1 + seed % 64, bucket_size, buckets, seed % 5 == 0 ? "none" : "bitmap");
    const std::vector<Block> values = random.Blocks(items);
    const auto built = scheme->New(items);
    const size_t split = random.Between(0, items);
    built->Insert(std::span(values).first(split), 1);
    built->Insert(std::span(values).subspan(split), 1);
    ASSERT_EQ(Found(*built, values), items);

    const Bytes compressed = Compress(*built);
    const auto copy = Decompress(*scheme, items, compressed);
    ASSERT_TRUE(Compress(*copy) == compressed);

    // Short tags make many items share tag and buckets. Had any been merged, one would go missing.
    for (size_t i = 0; i < split; ++i) ASSERT_TRUE(copy->Erase(values[i]));
    ASSERT_EQ(Found(*copy, std::span(values).subspan(split)), items - split);
    for (size_t i = split; i < items; ++i) ASSERT_TRUE(copy->Erase(values[i]));
    ASSERT_EQ(Found(*copy, values), 0);
    ASSERT_FALSE(copy->Erase(random.NextBlock()));
  }
}

TEST(Cuckoo, ThreadsLoseNothingAndTheStashStaysEmpty) {
  const std::vector<Block> values = test::Random(1).Blocks(150001);
  for (const uint64_t tag_bits : {32, 42}) {
    const auto scheme = Scheme(tag_bits);
    const auto filter = scheme->New(values.size());
    filter->Insert(values, 3);
    EXPECT_EQ(filter->Facts().at("stashed"), 0);
    EXPECT_EQ(Found(*Decompress(*scheme, values.size(), Compress(*filter)), values), values.size());
  }
}

// Every fifth piece is a value short, as where a region is picked out. Returns those that it gave.
std::vector<Block> Load(Filter& filter, const std::vector<Block>& values, size_t threads) {
  std::vector<uint8_t> given(values.size());
  const auto make = [&](uint64_t first, std::span<Block> space) {
    if (first % 5 == 1) space = space.first(space.size() - 1);
    std::copy_n(&values[first], space.size(), space.begin());
    for (size_t i = 0; i < space.size(); ++i) EXPECT_EQ(given[first + i]++, 0);
    return space;
  };
  filter.InsertAll({values.size(), make}, threads);
  std::vector<Block> loaded;
  for (size_t i = 0; i < values.size(); ++i) {
    if (given[i] != 0) loaded.push_back(values[i]);
  }
  return loaded;
}

TEST(Cuckoo, LoadingKeepsEachValueOnce) {
  struct Case {
    uint64_t items, tag_bits, bucket_size, buckets, threads, most_stashed;
  };
  for (const Case& each : std::vector<Case>{{0, 32, 3, 0, 2, 0},
                                            {1, 32, 3, 0, 4, 0},
                                            {300001, 32, 3, 0, 1, 0},
                                            {300001, 42, 3, 0, 3, 0},
                                            {150000, 16, 4, 40000, 2, 0},
                                            {5000, 32, 1024, 0, 2, 0},
                                            {12000, 32, 1, 12000, 2, 3000}}) {
    SCOPED_TRACE(each.items + each.tag_bits);
    const auto filter = Scheme(each.tag_bits, each.bucket_size, each.buckets)->New(each.items);
    const auto loaded = Load(*filter, test::Random(3).Blocks(each.items), each.threads);
    EXPECT_GE(loaded.size() + 64, each.items);
    EXPECT_LE(filter->Facts().at("stashed"), each.most_stashed);
    for (const Block value : loaded) ASSERT_TRUE(filter->Erase(value));
    EXPECT_EQ(std::ranges::count(filter->buckets().bytes, 0), filter->buckets().bytes.size());
  }
}

TEST(Cuckoo, LoadingEndsWhenAllValuesWantOneZone) {
  std::vector<Block> values = test::Random(4).Blocks(100000);
  for (Block& value : values) value.low >>= 3;
  const auto filter = Scheme(32, 3, 1 << 18)->New(values.size());
  const auto loaded = Load(*filter, values, 2);
  EXPECT_EQ(Found(*filter, loaded), loaded.size());
}

TEST(Cuckoo, WhatFindsNoSlotIsStashedNotLost) {
  const std::vector<Block> values = test::Random(2).Blocks(3000);
  const auto filter = Scheme(32, 3, 1000)->New(values.size());
  filter->Insert(values, 1);
  EXPECT_GT(filter->Facts().at("stashed"), 0);
  EXPECT_LT(filter->Facts().at("stashed"), 200);  // Buckets of three fill to about 96%.
  EXPECT_EQ(Found(*filter, values), values.size());
}

TEST(Cuckoo, DuplicatesAreHarmless) {
  std::vector<Block> values = test::Random(3).Blocks(500);
  values.insert(values.begin() + 250, 100, Block{1, 2});
  const auto filter = Scheme()->New(values.size());
  filter->Insert(values, 1);
  EXPECT_EQ(Found(*filter, values), values.size());
}

TEST(Cuckoo, TakesOneBitASlotAndOneTagAnItem) {
  const std::vector<Block> values = test::Random(4).Blocks(1 << 16);
  const auto filter = Scheme()->New(values.size());
  filter->Insert(values, 1);
  const uint64_t payload = values.size() * 67 / 2 / 8;  // 33.5 bits an item.
  EXPECT_EQ(Scheme()->Plan(values.size()).compressed_bytes, payload);
  EXPECT_EQ(Compress(*filter).size(), payload + 32 + 3 * Channel::kHeaderBytes);
  EXPECT_EQ(filter->Facts().at("filter_bytes"), 6 * values.size());
}

TEST(Cuckoo, WithoutCompressionEverySlotTakesATag) {
  const auto scheme = Scheme(13, 4, 1000, "none");
  EXPECT_EQ(scheme->Plan(10).compressed_bytes, 6500);
  EXPECT_EQ(Compress(*scheme->New(10)).size(), 6500 + 32 + 2 * Channel::kHeaderBytes);
}

TEST(Cuckoo, AChangeTakes59BitsAt2To28Items) {
  const auto filter = Scheme()->New(1 << 28);  // Its pages are never touched.
  EXPECT_EQ(filter->Pack({.inserted = test::Random(5).Blocks(800)}).size(), 5900);
  EXPECT_EQ(Scheme()->Plan(1 << 28).change_bits, 59);
}

TEST(Cuckoo, EachKindOfMalformedFilterIsRefused) {
  // Two buckets of three 8-bit tags, for five items.
  const auto receive = [](uint64_t buckets, const Bytes& table,
                          const std::vector<CuckooEntry>& stash) {
    const test::Tape tape;
    Channel channel = tape.Open();
    channel.Send(std::array<uint64_t, 4>{8, 3, buckets, stash.size()});
    channel.Send(table);
    channel.Send(stash);
    channel.Flush();
    return Decompress(*Scheme(8, 3, 2), 5, tape.Contents());
  };
  EXPECT_EQ(receive(2, {0b001001, 7, 9}, {{1, 255}})->Facts().at("stashed"), 1);
  EXPECT_ERROR(receive(3, {0}, {}), ProtocolError, "not of the agreed shape");
  EXPECT_ERROR(receive(2, {}, {}), ProtocolError, "bitmap does not match");
  EXPECT_ERROR(receive(2, {0b001001, 7}, {}), ProtocolError, "bitmap does not match");
  EXPECT_ERROR(receive(2, {0b000001, 7, 9}, {}), ProtocolError, "bitmap does not match");
  EXPECT_ERROR(receive(2, Bytes(8, 0xff), {}), ProtocolError, "bad length");
  EXPECT_ERROR(receive(2, {0b001001, 7, 0}, {}), ProtocolError, "a tag is zero");
  EXPECT_ERROR(receive(2, {0b1000001, 7, 9}, {}), ProtocolError, "outside the table");
  EXPECT_ERROR(receive(2, {0}, std::vector<CuckooEntry>(6, {1, 1})), ProtocolError, "more stashed");
  for (const CuckooEntry entry : {CuckooEntry{2, 1}, {1, 0}, {1, 256}}) {
    EXPECT_ERROR(receive(2, {0}, {entry}), ProtocolError, "out of range");
  }
}

TEST(Cuckoo, AnyFlippedBitIsRefusedOrHarmlessAndAnyCutIsRefused) {
  test::Random random(6);
  for (const uint64_t tag_bits : {5, 32, 42}) {
    const auto scheme = Scheme(tag_bits, 3, 5);
    const auto filter = scheme->New(15);
    filter->Insert(random.Blocks(8), 1);
    filter->Insert(std::vector<Block>(7), 1);
    const Bytes intact = Compress(*filter);
    ASSERT_GT(filter->Facts().at("stashed"), 0);

    for (size_t bit = 0; bit < 8 * intact.size(); ++bit) {
      Bytes damaged = intact;
      damaged[bit / 8] ^= 1 << (bit % 8);
      try {
        EXPECT_LE(Compress(*Decompress(*scheme, 15, damaged)).size(), intact.size());
      } catch (const ProtocolError& error) {
        EXPECT_THAT(error.what(), ::testing::StartsWith("bad "));
      }
    }
    for (size_t cut = 1; cut < intact.size(); ++cut) {
      EXPECT_THROW(Decompress(*scheme, 15, std::span(intact).first(cut)), ProtocolError);
    }
  }
}

TEST(Cuckoo, IndexesAre64Bits) {
  const uint64_t items = uint64_t{1} << 36;
  EXPECT_EQ(Scheme()->Plan(items).memory_bytes, 6 * items);
  const CuckooShape shape = {32, 3, items / 2 + 1};
  uint64_t highest = 0;
  for (const Block value : test::Random(7).Blocks(1000)) {
    const CuckooEntry entry = shape.EntryOf(value), other = shape.Other(entry);
    ASSERT_LT(std::max(entry, other).bucket, shape.buckets);
    ASSERT_EQ(shape.Other(other), entry);
    highest = std::max(highest, std::min(entry, other).bucket);
  }
  EXPECT_GT(highest, uint64_t{1} << 34);
}

TEST(Cuckoo, TooFewSlotsAreRefused) {
  EXPECT_ERROR(Scheme(32, 3, 10)->Plan(31), UsageError, "30 slots, too few for 31 items");
}

}  // namespace
}  // namespace upsi
