#include <filesystem>
#include <fstream>
#include <set>

#include "testing/support.h"
#include "testing/temporary_folder.h"
#include "workload/database_cache.h"
#include "workload/set_file.h"
#include "workload/synthetic_sets.h"

namespace upsi {
namespace {

namespace fs = std::filesystem;

std::vector<size_t> Intersect(const Protocol& protocol, Database& database, uint64_t server_size,
                              const std::vector<Block>& items) {
  std::vector<size_t> matches;
  test::RunHonestly(
      [&](const Session& session) {
        database.Preprocess(session.meter, 1);
        const auto server = database.NewServer();
        server->Base(session, items.size());
        server->Setup(session);
        server->Evaluate(session);
        server->Find(session);
      },
      [&](const Session& session) {
        const auto client = protocol.driver().NewClient(protocol, server_size);
        client->Base(session, items.size());
        client->Setup(session);
        const std::vector<Block> values = client->Evaluate(session, items);
        EXPECT_EQ(values, protocol.driver().ExpectedValues(protocol, database.Key(),
                                                           client->Witness(), items, 1));
        const std::vector<bool> found = client->Find(session, values);
        for (size_t j = 0; j < found.size(); ++j) {
          if (found[j]) matches.push_back(j);
        }
      });
  return matches;
}

TEST(SyntheticSets, SharedItemsFallIntoEveryLaneAndMoveWithTheSeed) {
  for (const uint64_t size : {1U << 10, 1U << 16, 1U << 20, 10'000'000U}) {
    const SyntheticSets sets = {0, size, 1024}, other_seed = {1, size, 1024};
    std::set<uint64_t> positions, lanes;
    for (uint64_t k = 0; k < sets.SharedCount(); ++k) {
      positions.insert(sets.SharedPosition(k));
      lanes.insert(sets.SharedPosition(k) % 256);
    }
    EXPECT_EQ(positions.size(), 512U);
    EXPECT_EQ(*positions.rbegin(), size - 1);
    EXPECT_EQ(lanes.size(), 256U);
    EXPECT_NE(sets.SharedPosition(1), other_seed.SharedPosition(1));
  }
}

TEST(SyntheticSets, EachSampleHasOtherUnsharedItems) {
  const std::vector<Block> first = SyntheticSets{0, 100, 4}.Client();
  const std::vector<Block> second = SyntheticSets{0, 100, 4, {}, 1}.Client();
  for (size_t j = 0; j < first.size(); ++j) EXPECT_EQ(first[j] == second[j], j % 2 == 0);
}

// The positions of the client's items in the server's set, by looking at all of it.
std::vector<size_t> Truth(const SyntheticSets& sets) {
  std::vector<Block> all(sets.server_size);
  sets.Server()->Read(0, all);
  const std::set<Block> server(all.begin(), all.end());
  EXPECT_EQ(server.size(), sets.server_size);
  const std::vector<Block> client = sets.Client();
  std::vector<size_t> positions;
  for (size_t j = 0; j < client.size(); ++j) {
    if (server.contains(client[j])) positions.push_back(j);
  }
  return positions;
}

class TemporaryFile : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove(path_); }

  std::string path_ = fs::temp_directory_path() / ("upsi-test-" + std::to_string(getpid()));
};

TEST(Psi, FindsTheIntersectionWithEveryOprf) {
  for (const auto& [name, part] : Registry<Oprf>()) {
    Protocol protocol({.oprf = name, .settings = {{"filter.tag_bits", uint64_t{60}}}});
    protocol.LoadConstants();
    for (const SyntheticSets& sets :
         {SyntheticSets{1, name == "gc-aes" ? 9000U : 90U, 11}, {1, 0, 3}, {1, 2, 9}, {1, 5, 0}}) {
      Meter meter;
      const auto database =
          protocol.driver().Encrypt(protocol, *sets.Server(), meter, {.threads = 2});
      EXPECT_EQ(Intersect(protocol, *database, sets.server_size, sets.Client()), Truth(sets))
          << name;
    }
  }
}

TEST(SyntheticSets, ShareTheEvenPositionsAndFollowTheSeed) {
  EXPECT_EQ(Truth({1, 1000, 5}), (std::vector<size_t>{0, 2, 4}));
  EXPECT_EQ(Truth({1, 2, 8}), (std::vector<size_t>{0, 2}));
  const std::vector<Block> client = SyntheticSets{1, 3, 100}.Client();
  EXPECT_EQ(std::set(client.begin(), client.end()).size(), 100);
  EXPECT_EQ((SyntheticSets{1, 3, 100}.Client()), client);
  EXPECT_NE((SyntheticSets{2, 3, 100}.Client()), client);
}

TEST(SyntheticChange, ResultIsTheSetWithExactlyItsChanges) {
  const auto all_of = [](const ItemSet& items) {
    std::vector<Block> all(items.size());
    for (size_t first = 0; first < all.size(); first += 3) {
      items.Read(first, std::span(all).subspan(first, std::min<size_t>(3, all.size() - first)));
    }
    return std::multiset(all.begin(), all.end());
  };
  test::Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const SyntheticSets sets = {1, random.Between(0, 20), random.Between(0, 20)};
    const uint64_t insertions = random.Between(0, 20);
    const uint64_t deletions = random.Between(0, sets.server_size);
    const SetChange change = SyntheticChange(sets, sets.Server(), insertions, deletions);
    std::multiset<Block> expected = all_of(*sets.Server());
    for (const Block item : change.inserted) {
      ASSERT_FALSE(expected.contains(item));
      expected.insert(item);
    }
    for (const Block item : change.erased) ASSERT_EQ(expected.erase(item), 1);
    ASSERT_EQ(expected.size(), sets.server_size + insertions - deletions);
    ASSERT_EQ(all_of(*change.result), expected);
  }
}

TEST_F(TemporaryFile, PaddedDatabaseSurvivesTheCacheAndStaysPrivate) {
  const Protocol protocol({.oprf = "gc-aes", .settings = {{"filter.tag_bits", uint64_t{64}}}});
  const SyntheticSets sets = {1, 20000, 6};
  Meter meter;
  const auto database =
      protocol.driver().Encrypt(protocol, *DistinctItems(sets.Shared()), meter, {.padding = 19997});
  StoreDatabase(*database, "label", path_);
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_GT(fs::file_size(path_), sets.server_size * 8);

  const auto loaded = LoadDatabase(protocol, "label", path_);
  EXPECT_EQ(Intersect(protocol, *loaded, sets.server_size, sets.Client()), Truth(sets));
  EXPECT_ERROR(LoadDatabase(protocol, "other", path_), ProtocolError, "made for another job");
  fs::resize_file(path_, fs::file_size(path_) - 1);
  EXPECT_ERROR(LoadDatabase(protocol, "label", path_), ProtocolError, "cut short");
}

TEST_F(TemporaryFile, LinesAreItemsByteForByte) {
  std::ofstream(path_) << "a\nb\na\nA\na \n";
  const std::vector<Block> items = HashLines(path_);
  ASSERT_EQ(items.size(), 5);
  EXPECT_EQ(items[0], test::BlockFromHex("ca978112ca1bbdcafac231b39a23dc4d"));
  EXPECT_EQ(DistinctItems(items)->size(), 4);
  EXPECT_ERROR(HashLines(path_ + "-absent"), UsageError, "No such file");
  EXPECT_ERROR(HashLines(fs::temp_directory_path()), UsageError, "Is a directory");
}

TEST(DistinctLines, AreTheSameSetFromTheDiskInANewOrderEachTime) {
  const test::TemporaryFolder scratch;
  const std::string path = scratch / "set";
  {
    std::ofstream file(path);
    for (int i = 0; i < 9000; ++i) file << "many times\n" << i % 7001 << '\n';
  }
  const auto read = [&](uint64_t most_in_memory) {
    const auto set = DistinctLines(path, {}, most_in_memory);
    std::vector<Block> items(set->size());
    set->Read(0, std::span(items).first(100));
    set->Read(100, std::span(items).subspan(100));
    return items;
  };
  std::vector<Block> in_memory = read(18000), from_disk = read(5000);
  EXPECT_NE(from_disk, read(5000));
  std::sort(in_memory.begin(), in_memory.end());
  std::sort(from_disk.begin(), from_disk.end());
  EXPECT_EQ(in_memory.size(), 7002);
  EXPECT_TRUE(from_disk == in_memory);
}

TEST(DistinctItems, ComeInANewOrderEachTime) {
  const std::vector<Block> items = test::Random(1).Blocks(100);
  std::vector<Block> first(items.size()), second(items.size());
  DistinctItems(items)->Read(0, first);
  DistinctItems(items)->Read(0, second);
  EXPECT_NE(first, second);
  EXPECT_TRUE(std::ranges::is_permutation(first, items));
}

TEST(Protocol, ThreatModelIsThatOfTheWeakestPart) {
  EXPECT_EQ(Protocol({.oprf = "gc-aes"}).ClientSecurity(), Security::kMalicious);
  const Protocol with_iknp({.oprf = "gc-aes", .ot = "iknp"});
  EXPECT_EQ(with_iknp.ClientSecurity(), Security::kSemiHonest);
  EXPECT_THAT(with_iknp.Caveats(), ::testing::Contains(::testing::HasSubstr("IKNP")));
}

TEST(Protocol, RefusesByNameWhatCannotWork) {
  const auto with = [](const std::string& oprf, const std::string& name, const Value& value) {
    return Protocol({.oprf = oprf, .settings = {{name, value}}});
  };
  EXPECT_ERROR(Protocol({.oprf = "des"}), UsageError, "unknown oprf 'des'");
  EXPECT_ERROR(with("gc-aes", "oprf.rounds", uint64_t{9}), UsageError, "parameter 'oprf.rounds'");
  EXPECT_ERROR(with("gc-lowmc", "oprf.sboxes", uint64_t{43}), UsageError, "from 1 to 42, not 43");
  EXPECT_ERROR(with("gc-aes", "filter.tag_bits", "many"), UsageError, "not 'many'");
  EXPECT_ERROR(with("ecc-nr", "oprf.encrypt", "fast"), UsageError, "constant-time or tables");

  Part<Lookup> demanding = Registry<Lookup>().at("download");
  demanding.info.name = "demanding";
  demanding.info.needs = {"fixed-records"};
  Registry<Lookup>()["demanding"] = demanding;
  EXPECT_ERROR(Protocol({.oprf = "gc-aes", .lookup = "demanding"}), UsageError,
               "lookup demanding needs 'fixed-records', which none of");
  Registry<Lookup>().erase("demanding");
}

}  // namespace
}  // namespace upsi
