// The random lookups in the client's own filters.

#include "testing/three_parties.h"

namespace upsi {
namespace {

constexpr uint64_t kLookups = 1 << 16;
const SyntheticSets kSets = {1, 3000, 4};

class ClientCheck : public ::testing::Test {
 protected:
  void Start(const std::map<std::string, Value>& settings) {
    protocol_ = std::make_unique<Protocol>(
        Choice{.oprf = "naive-hash", .lookup = "download", .settings = settings});
    database_ = protocol_->driver().Encrypt(*protocol_, *kSets.Server(), meter_, {});
    server_ = database_->NewServer();
    client_ = protocol_->driver().NewClient(*protocol_, kSets.server_size);
    test::RunHonestly([&](const Session& session) { server_->Setup(session); },
                      [&](const Session& session) { client_->Setup(session); });
  }

  Meter meter_;
  std::unique_ptr<Protocol> protocol_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<PsiServer> server_;
  std::unique_ptr<PsiClient> client_;
};

TEST_F(ClientCheck, CoversAllFiltersAfterAnUpdate) {
  Start({{"filter.tag_bits", uint64_t{8}},
         {"psi.updates", uint64_t{300}},
         {"psi.update_method", "additional"}});
  const double before = client_->CheckFilter(0).value_or(FilterCheck{}).rate;
  AsInterface<UpdatableDatabase>(*database_)
      .Apply(SyntheticChange(kSets, kSets.Server(), 300, 0), meter_, 1);
  test::RunHonestly(
      [&](const Session& session) { AsInterface<UpdatableServer>(*server_).Update(session); },
      [&](const Session& session) { AsInterface<UpdatableClient>(*client_).Update(session); });

  const FilterCheck check = client_->CheckFilter(kLookups).value_or(FilterCheck{});
  EXPECT_EQ(check.rate, database_->CheckFilter(0).value_or(FilterCheck{}).rate);
  EXPECT_NEAR(check.rate / before, 2, 0.01);
  EXPECT_EQ(check.lookups, kLookups);
  EXPECT_NEAR(static_cast<double>(check.hits) / kLookups / check.rate, 1, 0.25);
}

// The stored copy says that it has one item, so its 3,000 tags are an excess of about 2^-12.
TEST_F(ClientCheck, SeesExtraTagsInARestoredCopy) {
  Start({{"filter.tag_bits", uint64_t{14}}});
  const test::Tape tape;
  Channel file = tape.Open();
  AsInterface<StorableClient>(*client_).Save(file);
  file.Flush();

  Channel saved = tape.Open();
  FilterState state;
  saved.Receive(state);
  const auto filter = protocol_->filter().NewOfSize(state.size);
  filter->Receive(saved, meter_);
  state.items = 1;
  const test::Tape damaged;
  Channel out = damaged.Open();
  out.Send(state);
  filter->Send(out, meter_);
  Channel in = damaged.Open();
  AsInterface<StorableClient>(*client_).Restore(in);

  const FilterCheck check = client_->CheckFilter(8 * kLookups).value_or(FilterCheck{});
  EXPECT_LT(check.rate * 8 * kLookups, 0.1);
  EXPECT_GT(check.hits, 40);  // The mean is 128.
}

TEST(ClientCheckWithPir, IsAbsent) {
  const test::TwoServers run({.oprf = "naive-hash", .lookup = "dpf"}, kSets);
  EXPECT_FALSE(run.client->CheckFilter(kLookups).has_value());
}

}  // namespace
}  // namespace upsi
