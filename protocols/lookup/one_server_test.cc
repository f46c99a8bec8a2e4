#include <unistd.h>

#include <set>

#include "filter/pieces.h"
#include "lookup/bucket_lookup.h"
#include "psi/protocol.h"
#include "testing/census.h"
#include "testing/support.h"

namespace upsi {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

// A lookup over a filter of random values, with a client that has been through the setup.
struct OneServer {
  OneServer(const std::string& name, uint64_t items, std::optional<std::string> filter_name = {})
      : protocol({.oprf = "naive-hash",
                  .filter = std::move(filter_name),
                  .lookup = name,
                  .settings = name == "rlwe" ? std::map<std::string, Value>()
                                             : std::map<std::string, Value>{{"lookup.partitions",
                                                                             uint64_t{2}}}}),
        held(test::Random(1).Blocks(items)),
        filter(protocol.filter(), items, [&](Filter& empty) { empty.Insert(held, 1); }),
        database(protocol.lookup().NewDatabase(filter)),
        server(database->NewServer()),
        client(protocol.lookup().NewClient(protocol.filter(), 2 * items)) {
    Meter meter;
    database->Preprocess(meter, 2);
    test::RunHonestly([&](const Session& s) { server->Setup(s); },
                      [&](const Session& s) { client->Setup(s); });
  }

  test::Outcome Ask(const std::vector<Block>& values, const test::Wiring& wiring = {}) {
    found.clear();
    return test::RunParties([&](const Session& s) { server->Online(s); },
                            [&](const Session& s) { found = client->Online(s, values); }, wiring);
  }

  // Asks for some values that the filter holds, and as many that it does not.
  void ExpectIntersection(size_t each) {
    std::vector<Block> values = test::Random(2).Blocks(each);
    values.insert(values.end(), held.end() - std::min(each, held.size()), held.end());
    std::vector<bool> truth(each, false);
    truth.resize(values.size(), true);
    EXPECT_EQ(Ask(values, {.server_threads = 2, .client_threads = 2}).client_error, "");
    EXPECT_EQ(found, truth);
  }

  // The bytes that the client receives.
  uint64_t Update() {
    uint64_t bytes = 0;
    test::RunHonestly([&](const Session& s) { server->Update(s); },
                      [&](const Session& s) {
                        client->Update(s);
                        bytes = s.channel.TakeCounts().received;
                      });
    return bytes;
  }

  Protocol protocol;
  std::vector<Block> held;
  VersionedFilter filter;
  std::unique_ptr<LookupDatabase> database;
  std::unique_ptr<LookupServer> server;
  std::unique_ptr<LookupClient> client;
  std::vector<bool> found;
};

test::Tamper Recording(Bytes& stream) {
  return [&stream](uint64_t /*offset*/, std::span<uint8_t> piece) {
    stream.insert(stream.end(), piece.begin(), piece.end());
    return true;
  };
}

// Overwrites the eight bytes at `at`.
test::Tamper Writing(uint64_t at, uint64_t word) {
  return [=](uint64_t offset, std::span<uint8_t> piece) {
    for (uint64_t i = 0; i < sizeof(word); ++i) {
      if (at + i >= offset && at + i < offset + piece.size())
        piece[at + i - offset] = word >> 8 * i;
    }
    return true;
  };
}

constexpr size_t kValuesAt = Channel::kHeaderBytes + offsetof(PirRequest, values);
constexpr size_t kQueryAt = 2 * Channel::kHeaderBytes + sizeof(PirRequest);

class WithOneServer : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Pir, WithOneServer, ::testing::Values("rlwe", "simplepir"));

TEST_P(WithOneServer, FindsTheIntersectionInEitherFilter) {
  OneServer(GetParam(), 0).ExpectIntersection(3);
  OneServer(GetParam(), 5).ExpectIntersection(0);
  OneServer(GetParam(), 3000, "cuckoo").ExpectIntersection(20);
  OneServer run(GetParam(), 6000);
  run.ExpectIntersection(1);
  run.ExpectIntersection(800);  // More than one query of rlwe.
}

TEST_P(WithOneServer, AStoredClientFollowsAChangeAndPaysNothingWithoutOne) {
  OneServer run(GetParam(), 500);
  const test::Tape tape;
  Channel file = tape.Open();
  run.client->Save(file);
  file.Flush();
  run.client = run.protocol.lookup().NewClient(run.protocol.filter(), 1000);
  file = tape.Open();
  run.client->Load(file);
  EXPECT_LT(run.Update(), 200);
  run.ExpectIntersection(5);

  const std::vector<Block> added = test::Random(3).Blocks(5);
  run.filter.Apply({.inserted = added}, {}, 1);
  run.held.insert(run.held.end(), added.begin(), added.end());
  Meter meter;
  run.database->Preprocess(meter, 1);
  EXPECT_THAT(run.Ask(added).client_error, HasSubstr("the server has version 1"));
  const uint64_t expected = run.protocol.lookup().ExpectedUpdate(run.filter.plan(), 5).to_client;
  EXPECT_NEAR(run.Update(), expected, 150);
  run.ExpectIntersection(5);
}

TEST_P(WithOneServer, TheServerSeesAsMuchAndTheSameDistributionWhateverTheContacts) {
  OneServer run(GetParam(), 300);
  const LookupCost cost = run.protocol.lookup().ExpectedCost(run.filter.plan(), 4);
  const std::array lists = {std::vector<Block>(4, run.held[0]), test::Random(2).Blocks(4)};
  std::array<test::Census, 2> census;
  std::set<Bytes> all;
  size_t pieces = 0;
  std::set<std::pair<size_t, size_t>> sizes;
  constexpr size_t kRounds = 40;
  for (size_t round = 0; round < kRounds; ++round) {
    Bytes up, down;
    run.Ask(lists[round % 2], {.to_client = Recording(down), .to_server = Recording(up)});
    sizes.emplace(up.size(), down.size());
    // Pooled over the places, by their offset within a residue or a word.
    for (size_t at = kQueryAt; at + 12 <= up.size(); at += 12) {
      census[round % 2].AddBytes(ByteView(up).subspan(at, 12));
      all.emplace(&up[at], &up[at] + 12);
      ++pieces;
      if (at > 1500) break;
    }
  }
  ASSERT_EQ(sizes.size(), 1);
  EXPECT_NEAR(sizes.begin()->first, cost.online.to_server, 100);
  EXPECT_NEAR(sizes.begin()->second, cost.online.to_client, 100);
  EXPECT_THAT(census[0].FieldsUnlike(census[1]), IsEmpty());
  EXPECT_EQ(all.size(), pieces) << "a piece of a query came twice";
}

TEST_P(WithOneServer, MalformedMessagesAreRefused) {
  const std::vector<Block> values = test::Random(2).Blocks(4);
  const auto outcome = [&](const test::Wiring& wiring) {
    OneServer run(GetParam(), 100);
    const test::Outcome result = run.Ask(values, wiring);
    EXPECT_THAT(run.found, IsEmpty());
    return result;
  };
  for (const uint64_t claimed : {uint64_t{5000}, PirRequest::kMostValues, ~uint64_t{0}}) {
    EXPECT_THAT(outcome({.to_server = Writing(kValuesAt, claimed)}).server_error,
                HasSubstr("bad query"));
  }
  constexpr size_t kAnswerLengthAt = Channel::kHeaderBytes + sizeof(FilterVersion);
  EXPECT_THAT(outcome({.to_client = Writing(kAnswerLengthAt, uint64_t{1} << 40)}).client_error,
              HasSubstr("bad length"));
  if (GetParam() != "rlwe") return;
  EXPECT_THAT(outcome({.to_server = Writing(kQueryAt, ~uint64_t{0})}).server_error,
              HasSubstr("a residue is out of range"));
}

// A report of rlwe's may be skipped, if the pass has moved on before the client's thread wakes.
TEST_P(WithOneServer, MostAnswersAreFinalBeforeTheScanEnds) {
  const Protocol protocol({.oprf = "naive-hash", .lookup = GetParam()});
  const auto& lookup = dynamic_cast<const BucketLookup&>(protocol.lookup());
  const std::vector<Block> blocks = test::Random(1).Blocks(400);
  const Records table = {AsBytes(blocks), 400};
  const auto server = lookup.NewTableServer();
  Meter meter;
  server->Preprocess(table, {}, meter, 1);
  const BucketLookup::Sizes sizes = lookup.MessageSizes(table.size(), table.record_bytes, 1);
  bool has_flowed = false;
  for (int attempt = 0; attempt < 100 && !has_flowed; ++attempt) {
    Bytes answers(sizes.answer);
    std::vector<Bytes> starts;
    server->AnswerAll(table, 1, Bytes(sizes.query, 7), answers, meter, 1, [&](size_t bytes) {
      starts.emplace_back(answers.begin(), answers.begin() + bytes);
    });
    for (const Bytes& start : starts)
      EXPECT_TRUE(std::equal(start.begin(), start.end(), answers.begin()));
    has_flowed = starts.size() >= 4 && starts.back().size() > answers.size() * 3 / 4;
  }
  EXPECT_TRUE(has_flowed);
}

TEST(Pir, AServerThatScansForLongerThanTheTimeoutIsNotStalled) {
  constexpr size_t kPieces = 8;
  struct SlowServer final : TableServer {
    void AnswerAll(const Records& /*table*/, uint64_t /*reads*/, ByteView /*queries*/,
                   std::span<uint8_t> answers, Meter& /*meter*/, size_t /*threads*/,
                   const AnswersReady& ready) const override {
      for (size_t piece = 1; piece <= kPieces; ++piece) {
        usleep(250'000);
        ready(answers.size() / kPieces * piece);
      }
    }
  };
  const Protocol protocol({.oprf = "naive-hash", .lookup = "rlwe"});
  const auto& lookup = dynamic_cast<const BucketLookup&>(protocol.lookup());
  const Bytes bucket(600);
  const BucketLookup::Sizes sizes = lookup.MessageSizes(1, bucket.size(), 1);
  ASSERT_GT(sizes.answer, kPieces * kPieceBytes);
  test::RunHonestly(
      [&](const Session& s) {
        AnswerClient(lookup, SlowServer(), s, {}, {bucket, bucket.size()}, 1);
      },
      [&](const Session& s) {
        s.channel.Send(PirRequest{{}, 1, sizes.query});
        SendInPieces(s.channel, Bytes(sizes.query));
        FilterVersion version;
        s.channel.Receive(version);
        Bytes answers(sizes.answer);
        ReceiveInPieces(s.channel, answers);
      },
      {.timeout_seconds = 1.5});
}

TEST(Pir, RlweNeedsNoMoreTrafficThanItsDesignAllows) {
  const Protocol protocol({.oprf = "naive-hash", .lookup = "rlwe"});
  for (const auto& [bits, mebibytes] : {std::pair{24, 6.4}, {28, 23.9}}) {
    const FilterPlan plan = protocol.filter().Plan(uint64_t{1} << bits);
    const LookupCost cost = protocol.lookup().ExpectedCost(plan, 1024);
    const Traffic all = cost.setup + cost.online;
    EXPECT_LT(all.to_client + all.to_server, mebibytes * 0x1p20);
  }
}

}  // namespace
}  // namespace upsi
