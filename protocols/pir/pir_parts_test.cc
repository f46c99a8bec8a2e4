// The pieces of the PIR lookups, without a network.

#include <set>

#include "pir/hint_book.h"
#include "pir/hints.h"
#include "pir/point_function.h"
#include "pir/search_budget.h"
#include "testing/census.h"
#include "testing/support.h"

namespace upsi {
namespace {

using Case = HintBook::Case;
using test::Census;

const Tree kTree({5, 6});

Bytes RandomBytes(size_t size, uint64_t seed = 1) {
  const std::vector<Block> blocks = test::Random(seed).Blocks(size / sizeof(Block) + 1);
  return {AsBytes(blocks).begin(), AsBytes(blocks).begin() + static_cast<ptrdiff_t>(size)};
}

Bytes RecordOf(const Records& table, uint64_t row) {
  return {table.at(row), table.at(row) + table.record_bytes};
}

TEST(Partitions, GetThePapersNumbersOfQueries) {
  EXPECT_EQ(Partitions(1 << 27, 32).QueriesEach(2048), 132);
  EXPECT_EQ(Partitions(1 << 30, 64).QueriesEach(2048), 84);
  EXPECT_EQ(Partitions(1 << 27, 32).QueriesEach(2), 2);
  EXPECT_EQ(Partitions(1 << 27, 32).QueriesEach(0), 0);
  EXPECT_EQ(Partitions(1 << 22, 1).QueriesEach(2048), 2048);
  EXPECT_ERROR(Partitions(uint64_t{1} << 32, 64), UsageError, "less than 2^32");
}

TEST(Partitions, CoverEveryRecordOnce) {
  for (const uint64_t wanted : {1, 3, 7, 100, 1000}) {
    const Partitions partitions(100, wanted);
    EXPECT_EQ(partitions.First(partitions.count()), 100);
    for (uint64_t record = 0; record < 100; ++record) {
      const uint64_t p = partitions.Holding(record);
      ASSERT_LE(partitions.First(p), record);
      ASSERT_LT(record, partitions.First(p + 1));
      ASSERT_LT(record - partitions.First(p), partitions.rows());
    }
  }
}

TEST(PointFunction, SharesAddUpToTheRecordOnEveryCodePath) {
  SystemGenerator random;
  for (const auto& [rows, bytes, count] :
       {std::array<size_t, 3>{1, 12, 1}, {129, 16, 9}, {300, 6, 130}, {20000, 12, 3}}) {
    const Bytes contents = RandomBytes(rows * bytes);
    const Records table = {contents, bytes};
    const PointFunction function(rows);
    const size_t size = function.key_bytes();
    std::array keys = {Bytes(count * size), Bytes(count * size)};
    Bytes expected;
    for (size_t q = 0; q < count; ++q) {
      const uint64_t row = q == 0 ? rows - 1 : random.Below(rows);
      function.MakeKeys(
          kTree, row, random,
          {std::span(keys[0]).subspan(q * size), std::span(keys[1]).subspan(q * size)});
      std::ranges::copy(RecordOf(table, row), std::back_inserter(expected));
    }
    Bytes first_share(expected.size());
    function.Scan(kTree, table, keys[0], first_share);
    test::OnEveryCodePath([&] {
      Bytes sum = first_share;
      function.Scan(kTree, table, keys[1], sum);
      EXPECT_EQ(sum, expected);
    });
  }
}

TEST(PuncturableSet, HasDistinctMembersAndLosesExactlyOne) {
  SystemGenerator random;
  for (const uint64_t rows : {1, 32, 1000, 1 << 21}) {
    const SetShape shape(rows);
    SetExpander sets(shape, kTree), server(shape, kTree);
    Bytes query(shape.query_bytes());
    for (int trial = 0; trial < 20; ++trial) {
      const uint32_t member = random.Below(shape.domain);
      const uint32_t hole = trial == 0 ? shape.size - 1 : random.Below(shape.size);
      const SetKey key = sets.Through(member, hole, random);
      const std::vector<uint32_t> members(sets.members().begin(), sets.members().end());
      ASSERT_EQ(std::set(members.begin(), members.end()).size(), shape.size);
      ASSERT_EQ(sets.PositionOf(member), hole);

      sets.Puncture(key, hole, 0, query);
      EXPECT_EQ(server.ExpandPunctured(query).extra, members[0]);
      std::vector<uint32_t> seen(server.members().begin(), server.members().end());
      ASSERT_EQ(seen[hole], key.shift);  // A word of zeros.
      seen[hole] = member;
      ASSERT_EQ(seen, members);
    }
    std::ranges::fill(query, 0xff);
    EXPECT_ERROR(server.ExpandPunctured(query), ProtocolError, "out of range");
  }
}

TEST(Hints, HaveThePapersSizes) {
  EXPECT_EQ(32 * SetShape(1 << 22).hints() * 12, 66 << 20);
  EXPECT_EQ(64 * SetShape(1 << 24).hints() * 12, 264 << 20);
  EXPECT_EQ((HintBook::Indexing{1, 0.9999}.Hints(SetShape(1 << 22))), 18863);
}

TEST(Hints, AreTheParitiesOfTheirSets) {
  for (const auto& [rows, bytes] : {std::array<size_t, 2>{3, 6},
                                    {1000, 16},
                                    {20000, 12},
                                    {16385, 16},
                                    {16385, 6},
                                    {16400, 24},
                                    {40000, 2}}) {
    const Bytes contents = RandomBytes(rows * bytes);
    const Records table = {contents, bytes};
    const SetShape shape(rows);
    Bytes parities(shape.hints() * bytes);
    HintMaker(shape, kTree).Make(table, {1, 2}, parities);
    SetExpander sets(shape, kTree);
    for (uint64_t hint = shape.hints() - 1; hint < shape.hints(); hint -= 37) {
      sets.Numbered(ExpandAesKey({1, 2}), hint);
      Bytes parity(bytes);
      for (const uint32_t member : sets.members()) {
        if (member < rows) XorRecord(parity.data(), table.at(member), bytes);
      }
      ASSERT_EQ(parity, RecordOf({parities, bytes}, hint)) << rows << " rows, hint " << hint;
    }
  }
}

// One partition, with both servers played in place.
struct Partition {
  static constexpr size_t kBytes = 12;

  explicit Partition(uint64_t rows, HintBook::Indexing indexing = {4, 0.9999})
      : contents(RandomBytes(rows * kBytes)),
        shape(rows),
        book(shape, kTree, kSeed, Parities(), indexing) {}

  Records table() const { return {contents, kBytes}; }

  Bytes Parities() const {
    Bytes parities(shape.hints() * kBytes);
    HintMaker(shape, kTree).Make(table(), kSeed, parities);
    return parities;
  }

  // Adds to the batch, and returns the pair of queries.
  std::array<Bytes, 2> Ask(uint32_t row, Case which) {
    std::array pair = {Bytes(shape.query_bytes()), Bytes(shape.query_bytes())};
    book.Ask(row, which, {pair[0], pair[1]});
    for (const size_t server : {0, 1})
      std::ranges::copy(pair[server], std::back_inserter(batch[server]));
    std::ranges::copy(RecordOf(table(), row), std::back_inserter(expected));
    return pair;
  }

  void ExpectRightRecords() {
    std::array answers = {Bytes(2 * expected.size()), Bytes(2 * expected.size())};
    for (const size_t server : {0, 1})
      AnswerPunctured(table(), shape, kTree, batch[server], answers[server]);
    EXPECT_EQ(book.Read({answers[0], answers[1]}), std::exchange(expected, {}));
    batch = {};
  }

  static constexpr Block kSeed = {3, 4};
  Bytes contents;
  SetShape shape;
  HintBook book;
  std::array<Bytes, 2> batch;
  Bytes expected;
};

struct Seen {
  SetShape::QueryHead head;
  std::set<uint32_t> members;
};

Seen ServerSees(SetShape shape, ByteView query) {
  SetExpander sets(shape, kTree);
  Seen seen = {sets.ExpandPunctured(query), {}};
  for (uint32_t i = 0; i < shape.size; ++i) {
    if (i != seen.head.hole) seen.members.insert(sets.members()[i]);
  }
  return seen;
}

TEST(HintBook, EachCaseReadsTheRecordAndShowsItToTheRightServer) {
  Partition partition(200);
  for (uint32_t row = 0; row < 200; ++row) {
    for (const Case which : {Case::kUsual, Case::kRareA, Case::kRareB}) {
      const auto pair = partition.Ask(row, which);
      const Seen offline = ServerSees(partition.shape, pair[HintBook::kOffline]);
      const Seen online = ServerSees(partition.shape, pair[HintBook::kOnline]);
      ASSERT_EQ(offline.members.contains(row), which == Case::kRareA);
      ASSERT_EQ(online.members.contains(row), which == Case::kRareB);
      ASSERT_TRUE(offline.members.contains(offline.head.extra));
      ASSERT_TRUE(online.members.contains(online.head.extra));
    }
  }
  partition.ExpectRightRecords();
}

TEST(HintBook, DrawsEachRareCaseAsOftenAsASetHoldsARecord) {
  Partition partition(64);
  std::map<Case, double> drawn;
  for (int i = 0; i < 64000; ++i) ++drawn[partition.book.DrawCase()];
  // 7 of 64, within eight standard deviations.
  EXPECT_NEAR(drawn[Case::kRareA], 7000, 630);
  EXPECT_NEAR(drawn[Case::kRareB], 7000, 630);
}

TEST(HintBook, NeverShowsAServerASetTwiceEvenInOneBatch) {
  Partition partition(1 << 12);
  std::array<std::set<Bytes>, 2> shown;
  for (int q = 0; q < 300; ++q) {
    const auto pair = partition.Ask(q % 3, Case::kUsual);
    for (const size_t server : {0, 1}) {
      const Seen seen = ServerSees(partition.shape, pair[server]);
      std::vector<uint32_t> whole(seen.members.begin(), seen.members.end());
      whole.insert(std::ranges::lower_bound(whole, q % 3), q % 3);
      ASSERT_TRUE(shown[server].emplace(AsBytes(whole).begin(), AsBytes(whole).end()).second);
    }
  }
  partition.ExpectRightRecords();
}

// The offline server's view gives the renewed set, so the test can keep all sets by itself.
TEST(HintBook, TakesTheFirstHintThroughARecordWhateverItsIndex) {
  for (const HintBook::Indexing indexing :
       {HintBook::Indexing{1, 0.9999}, {2, 0.5}, {4, 0.0}, {8, 0.9999}, {2, 1}, {8, 1}}) {
    Partition partition(256, indexing);
    SetExpander expander(partition.shape, kTree);
    std::vector<std::set<uint32_t>> sets;
    while (sets.size() < partition.shape.hints()) {
      expander.Numbered(ExpandAesKey(Partition::kSeed), sets.size());
      sets.emplace_back(expander.members().begin(), expander.members().end());
    }
    test::Random random(1);
    for (int q = 0; q < 600; ++q) {
      const uint32_t row = random.Between(0, 255);
      auto& first = *std::ranges::find_if(sets, [&](const auto& set) { return set.contains(row); });
      const auto pair = partition.Ask(row, Case::kUsual);
      first.erase(row);
      ASSERT_EQ(ServerSees(partition.shape, pair[HintBook::kOnline]).members, first) << q;
      first = ServerSees(partition.shape, pair[HintBook::kOffline]).members;
      first.insert(row);
      if (q % 50 == 49) partition.ExpectRightRecords();
    }
  }
}

TEST(HintBook, FullCoverageLeavesNoRecordToSearch) {
  for (const double coverage : {0.99, 1.0}) {
    Partition partition(1 << 12, {1, coverage});
    for (uint32_t row = 0; row < 1 << 12; ++row) partition.book.FirstThrough(row);
    EXPECT_EQ(partition.book.TakeSearched() == 0, coverage == 1);
  }
}

// All records are probed, and a probe renews no hint.
TEST(SearchChance, IsAboveTheShareOfStaleRowsAsAnIndexAges) {
  constexpr uint32_t kRows = 1 << 12;
  for (const uint64_t depth : {1, 2, 4, 8}) {
    Partition partition(kRows, {depth, 1});
    test::Random random(depth);
    double stale = 0;
    for (uint32_t reads = 1; reads <= 4096; ++reads) {
      partition.Ask(random.Between(0, kRows - 1), Case::kUsual);
      if (reads != 64 && reads != 512 && reads != 4096) continue;
      partition.book.TakeSearched();
      stale = 0;
      for (uint32_t row = 0; row < kRows; ++row) {
        partition.book.FirstThrough(row);
        stale += partition.book.TakeSearched() > 0 ? 1 : 0;
      }
      // The 5 allow for chance where less than one stale row is expected.
      EXPECT_LT(stale, kRows * SearchChance(partition.shape, {depth, 1}, reads) + 5)
          << "depth " << depth << " after " << reads << " reads";
    }
    EXPECT_GT(stale, 0) << depth;
  }
}

// Each pair is a mean, and the exact quantile at 2^-40 in units of n/s sets.
TEST(SearchBudget, IsJustAboveTheExactQuantile) {
  const SetShape shape(1 << 22);
  EXPECT_EQ(SearchBudget(shape, 0x1p-41, 0x1p-40), 0);
  EXPECT_GT(SearchBudget(shape, 0x1p-41, 0x1p-42), 0);
  for (const auto& [searches, units] : {std::pair{1e-6, 13.9}, {1.0, 34.7}, {100.0, 223.9}}) {
    EXPECT_GT(SearchBudget(shape, searches, 0x1p-40), 2048 * units);
    EXPECT_LT(SearchBudget(shape, searches, 0x1p-40), 2048 * units * 1.35);
  }
}

TEST(Tree, DependsOnItsKey) {
  EXPECT_NE(Tree({5, 7}).ChildrenOf({1, 2}), kTree.ChildrenOf({1, 2}));
}

TEST(HintBook, FollowsEditsToUsedAndUnusedHints) {
  Partition partition(300, {2, 0.9});
  for (uint64_t round = 0; round < 4; ++round) {
    const std::vector<uint32_t> rows = {0, 63, 64, 65, static_cast<uint32_t>(100 + round), 299};
    const Bytes differences = RandomBytes(rows.size() * Partition::kBytes, round);
    for (size_t i = 0; i < rows.size(); ++i) {
      XorRecord(&partition.contents[rows[i] * Partition::kBytes],
                &differences[i * Partition::kBytes], Partition::kBytes);
    }
    partition.book.Edit(rows, differences);
    for (uint32_t row = 0; row < 300; ++row) partition.Ask(row, partition.book.DrawCase());
    partition.ExpectRightRecords();
  }
}

TEST(HintBook, NoServerCanTellDummiesFromQueriesButSkewedOnesShow) {
  constexpr uint32_t kRow = 5;
  Partition partition(64);
  const auto census = [&](size_t server, const std::function<std::array<Bytes, 2>()>& ask) {
    Census counted;
    for (int q = 0; q < 2000; ++q) {
      const Bytes query = ask()[server];
      const Seen seen = ServerSees(partition.shape, query);
      counted.AddBytes(query);
      counted.Add("has the row", seen.members.contains(kRow) ? 1 : 0);
      counted.Add("has the extra", seen.members.contains(seen.head.extra) ? 1 : 0);
      counted.Add("least member", *seen.members.begin());
    }
    return counted;
  };
  const auto dummy = [&] {
    std::array pair = {Bytes(partition.shape.query_bytes()), Bytes(partition.shape.query_bytes())};
    partition.book.AskNothing({pair[0], pair[1]});
    return pair;
  };
  // As in DISCO's code, where the shifts of one kind come from a smaller range.
  const auto skewed = [&] {
    auto pair = dummy();
    for (Bytes& query : pair) query[offsetof(SetShape::QueryHead, shift)] %= 32;
    return pair;
  };
  for (const size_t server : {0, 1}) {
    Census real = census(server, [&] { return partition.Ask(kRow, partition.book.DrawCase()); });
    Census usual = census(server, [&] { return partition.Ask(kRow, Case::kUsual); });
    EXPECT_THAT(census(server, dummy).FieldsUnlike(real), ::testing::IsEmpty());
    EXPECT_THAT(census(server, skewed).FieldsUnlike(real),
                ::testing::Contains("high half of byte 4"));
    EXPECT_THAT(census(server, dummy).FieldsUnlike(usual), ::testing::Contains("has the row"));
  }
}

TEST(PointFunction, NoServerCanTellDummiesFromQueriesButSkewedOnesShow) {
  const PointFunction function(1000);
  SystemGenerator random;
  const auto census = [&](size_t server, uint64_t row, uint8_t mask) {
    Census counted;
    std::array keys = {Bytes(function.key_bytes()), Bytes(function.key_bytes())};
    for (int q = 0; q < 1000; ++q) {
      function.MakeKeys(kTree, row, random, {keys[0], keys[1]});
      keys[server][function.key_bytes() - 4] &= mask;
      counted.AddBytes(keys[server]);
    }
    return counted;
  };
  for (const size_t server : {0, 1}) {
    Census real = census(server, 999, 0xff);
    EXPECT_THAT(census(server, 0, 0xff).FieldsUnlike(real), ::testing::IsEmpty());
    EXPECT_THAT(census(server, 0, 0xfe).FieldsUnlike(real), ::testing::SizeIs(1));
  }
}

}  // namespace
}  // namespace upsi
