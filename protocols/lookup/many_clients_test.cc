// Many clients at once, each with a thread of its own on one database and one second server.

#include <barrier>

#include "core/parallel.h"
#include "lookup/bucket_lookup.h"
#include "testing/three_parties.h"

namespace upsi {
namespace {

using ::testing::HasSubstr;

constexpr size_t kItems = 20000;

class ManyClients {
 public:
  ManyClients(const std::string& lookup, std::map<std::string, Value> settings)
      : protocol_({.oprf = "naive-hash", .lookup = lookup, .settings = std::move(settings)}),
        filter_(protocol_.filter(), kItems, [&](Filter& filter) { filter.Insert(members_, 1); }),
        database_(protocol_.lookup().NewDatabase(filter_)) {
    Meter unused;
    database_->Preprocess(unused, 1);
    if (const auto* mirrored = dynamic_cast<const MirroredLookup*>(&protocol_.lookup())) {
      second_ = mirrored->NewSecondServer(protocol_.filter(), kItems);
      test::RunHonestly([&](const Session& s) { mirrored->Mirror(filter_, s.channel); },
                        [&](const Session& s) { second_->Follow(s.channel); });
    }
  }

  struct Result {
    test::ThreeOutcomes errors;
    std::array<uint64_t, 2> in_pass = {};  // On each server.
  };

  // A new client's setup and lookup, in which every other contact is a member. It checks the result
  // unless the client fails.
  Result Discover(size_t contacts, std::barrier<>& start, const test::Tamper& tamper = {}) const {
    std::vector<Block> values = test::Random(contacts + 1).Blocks(contacts);
    std::vector<bool> expected(contacts);
    for (size_t i = 0; i < contacts; i += 2) {
      values[i] = members_[contacts + i];
      expected[i] = true;
    }
    const auto server = database_->NewServer();
    const auto client = protocol_.lookup().NewClient(protocol_.filter(), kItems);
    test::RunHonestly([&](const Session& s) { server->Setup(s); },
                      [&](const Session& s) { client->Setup(s); });
    start.arrive_and_wait();
    Result result;
    result.errors = test::RunThree(
        [&](const Session& s) {
          server->Online(s);
          result.in_pass[0] = s.meter.facts[kQueriesInPass];
        },
        [&](const Session& s) {
          if (second_) second_->Online({s.channel, s.meter, /*threads=*/2});
          result.in_pass[1] = s.meter.facts[kQueriesInPass];
        },
        [&](const Session& s) { EXPECT_EQ(client->Online(s, values), expected) << contacts; },
        {tamper, {}});
    return result;
  }

  // The clients have different numbers of contacts. `tamper` gets what the first of them sends.
  std::vector<Result> DiscoverAtOnce(const test::Tamper& tamper = {}) const {
    constexpr std::array kContacts = {5, 1, 2, 9, 30, 31, 100, 200};
    std::barrier start(kContacts.size());
    std::vector<Result> results(kContacts.size());
    ParallelFor(results.size(), results.size(), [&](size_t i, size_t /*end*/) {
      results[i] = Discover(kContacts[i], start, i == 0 ? tamper : test::Tamper());
    });
    return results;
  }

  // Which queries meet is up to the scheduler, so it tries until each server has had `count`.
  void ExpectAPassOf(uint64_t count) const {
    std::array<uint64_t, 2> most = {0, second_ ? 0 : count};
    for (int attempt = 0; attempt < 200 && std::ranges::min(most) < count; ++attempt) {
      for (const Result& result : DiscoverAtOnce()) {
        test::ExpectNoErrors(result.errors);
        for (const size_t i : {0, 1}) most[i] = std::max(most[i], result.in_pass[i]);
      }
    }
    EXPECT_GE(std::ranges::min(most), count);
  }

 private:
  std::vector<Block> members_ = test::Random(0).Blocks(kItems);
  Protocol protocol_;
  VersionedFilter filter_;
  std::unique_ptr<LookupDatabase> database_;
  std::unique_ptr<SecondLookupServer> second_;
};

TEST(ManyClients, EachGetsItsOwnResultFromEveryLookup) {
  for (const auto& [name, part] : Registry<Lookup>()) {
    if (std::ranges::count(part.info.needs, "filter") == 0) continue;
    SCOPED_TRACE(name);
    for (const auto& result : ManyClients(name, {}).DiscoverAtOnce()) {
      test::ExpectNoErrors(result.errors);
    }
  }
}

// Records of one bucket give the small clients many rows, and leave the large ones few.
TEST(ManyClients, ShareAPassOfBatchDpfOnEveryCodePath) {
  const ManyClients clients("batch-dpf", {{"lookup.record_bytes", uint64_t{1}}});
  test::OnEveryCodePath([&] { clients.ExpectAPassOf(2); });
  ManyClients("batch-dpf", {{"lookup.record_bytes", uint64_t{300}}}).ExpectAPassOf(2);
}

TEST(ManyClients, ShareAPassOfRlwe) {
  ManyClients("rlwe", {}).ExpectAPassOf(2);
  ManyClients("rlwe", {{"lookup.expanded_mib", uint64_t{1}}}).ExpectAPassOf(2);
}

TEST(ManyClients, AMalformedQueryFailsAlone) {
  const auto results = ManyClients("rlwe", {}).DiscoverAtOnce([](uint64_t at, auto piece) {
    for (uint8_t& byte : piece) byte = at++ / 100 == 1 ? 0xff : byte;
    return true;
  });
  EXPECT_THAT(results[0].errors.first_error, HasSubstr("a residue is out of range"));
  for (const auto& result : std::span(results).subspan(1)) test::ExpectNoErrors(result.errors);
}

}  // namespace
}  // namespace upsi
