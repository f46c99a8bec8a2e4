// The two extensions of Kales et al., Appendix A: rlwe-then-download and filter-server.

#include "testing/three_parties.h"

namespace upsi {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

// A lookup's database of 300 values.
struct Served {
  explicit Served(const std::string& name)
      : protocol({.oprf = "naive-hash", .lookup = name}),
        filter(protocol.filter(), values.size(), [&](Filter& empty) { empty.Insert(values, 1); }),
        database(protocol.lookup().NewDatabase(filter)) {
    Meter unused;
    database->Preprocess(unused, 1);
  }

  std::unique_ptr<LookupClient> NewClient() const {
    auto client = protocol.lookup().NewClient(protocol.filter(), values.size());
    test::RunHonestly([&](const Session& s) { database->NewServer()->Setup(s); },
                      [&](const Session& s) { client->Setup(s); });
    return client;
  }

  std::vector<Block> values = test::Random(1).Blocks(300);
  Protocol protocol;
  VersionedFilter filter;
  std::unique_ptr<LookupDatabase> database;
};

TEST(RlweThenDownload, AClientWhoseDownloadBreaksOffGoesOnByRlwe) {
  const Served served("rlwe-then-download");
  const auto client = served.NewClient();
  const auto update = [&](const test::Tamper& tamper) {
    return test::RunParties([&](const Session& s) { served.database->NewServer()->Update(s); },
                            [&](const Session& s) { client->Update(s); }, {.to_client = tamper});
  };
  const auto online_bytes = [&] {
    uint64_t bytes = 0;
    test::RunHonestly([&](const Session& s) { served.database->NewServer()->Online(s); },
                      [&](const Session& s) {
                        EXPECT_THAT(client->Online(s, served.values), Each(true));
                        bytes = s.channel.bytes();
                      });
    return bytes;
  };
  EXPECT_NE(update([](uint64_t at, auto piece) { return at + piece.size() < 500; }).client_error,
            "");
  EXPECT_GT(online_bytes(), 10000);
  EXPECT_EQ(update({}).client_error, "");
  EXPECT_EQ(online_bytes(), Channel::kHeaderBytes + 1);
}

TEST(RlweThenDownload, RefusesAThirdWay) {
  const Served served("rlwe-then-download");
  const test::Outcome outcome =
      test::RunParties([&](const Session& s) { served.database->NewServer()->Online(s); },
                       [](const Session& s) { s.channel.Send(uint8_t{2}); });
  EXPECT_THAT(outcome.server_error, HasSubstr("neither by rlwe nor by download"));
}

class FilterServer : public ::testing::Test {
 protected:
  FilterServer() {
    const auto& lookup = dynamic_cast<const MirroredLookup&>(served_.protocol.lookup());
    second_ = lookup.NewSecondServer(served_.protocol.filter(), served_.values.size());
    test::RunHonestly([&](const Session& s) { lookup.Mirror(served_.filter, s.channel); },
                      [&](const Session& s) { second_->Follow(s.channel); });
  }

  test::ThreeOutcomes Query(LookupClient& client, uint64_t most_lookups,
                            const std::array<test::Tamper, 2>& tampers = {}) {
    return test::RunThree(
        [&](const Session& s) { served_.database->NewServer()->Online(s); },
        [&](const Session& s) {
          second_->Online({s.channel, s.meter, 1, nullptr, most_lookups});
        },
        [&](const Session& s) { EXPECT_THAT(client.Online(s, served_.values), Each(true)); },
        tampers);
  }

  Served served_{"filter-server"};
  std::unique_ptr<SecondLookupServer> second_;
};

TEST_F(FilterServer, GetsTheValuesAndTheFirstServerGetsNothing) {
  std::array<uint64_t, 2> received = {};
  const auto counting = [](uint64_t& count) {
    return [&count](uint64_t /*at*/, std::span<uint8_t> piece) {
      count += piece.size();
      return true;
    };
  };
  test::ExpectNoErrors(
      Query(*served_.NewClient(), 300, {counting(received[0]), counting(received[1])}));
  EXPECT_EQ(received[0], 0);
  EXPECT_EQ(received[1], Channel::kHeaderBytes + 300 * sizeof(Block));
}

TEST_F(FilterServer, OfAnotherFilterIsAnErrorAndNotAWrongResult) {
  const Served other("filter-server");
  EXPECT_THAT(Query(*other.NewClient(), 300).client_error, HasSubstr("the client was set up for"));
}

TEST_F(FilterServer, RefusesMoreValuesThanTheClientsSetHas) {
  EXPECT_THAT(Query(*served_.NewClient(), 299).second_error, HasSubstr("more values"));
}

}  // namespace
}  // namespace upsi
