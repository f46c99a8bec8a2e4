#include "drivers/dh_set.h"
#include "psi/optional_interfaces.h"
#include "psi/protocol.h"
#include "testing/support.h"

namespace upsi {
namespace {

using ::testing::HasSubstr;

constexpr uint64_t kLargestSet = 1000;
constexpr size_t kElement = 33;
constexpr size_t kHeader = Channel::kHeaderBytes + sizeof(DhHeader);
constexpr size_t kFirstElement = kHeader + Channel::kHeaderBytes;

test::Tamper Flip(uint64_t position, uint8_t mask) {
  return [=](uint64_t offset, std::span<uint8_t> piece) {
    if (position - offset < piece.size()) piece[position - offset] ^= mask;
    return true;
  };
}

// A server and one client that has run its setup. No filter here errs within a test's lifetime.
class Dh {
 public:
  explicit Dh(const Choice& choice, size_t size = 40) : protocol_(choice) {
    items_ = random_.Blocks(size);
    database_ =
        protocol_.driver().Encrypt(protocol_, *DistinctItems(items_), meter_, {.threads = 2});
    const test::Outcome outcome = Setup();
    EXPECT_EQ(outcome.server_error + outcome.client_error, "");
  }

  test::Outcome Setup(const test::Wiring& wiring = {.client_threads = 3}) {
    return test::RunParties([&](const Session& session) { database_->NewServer()->Setup(session); },
                            [&](const Session& session) { client_->Setup(session); }, wiring);
  }

  std::vector<Block> Expected(std::span<const Block> items, ByteView witness) const {
    return protocol_.driver().ExpectedValues(protocol_, database_->Key(), witness, items, 1);
  }

  // Also notes the bytes that reach the client.
  test::Outcome Update(const test::Tamper& tamper = Flip(0, 0)) {
    update_bytes_ = 0;
    const auto count = [&](uint64_t offset, std::span<uint8_t> piece) {
      update_bytes_ += piece.size();
      return tamper(offset, piece);
    };
    return test::RunParties(
        [&](const Session& session) {
          AsInterface<UpdatableServer>(*database_->NewServer()).Update(session);
        },
        [&](const Session& session) { AsInterface<UpdatableClient>(*client_).Update(session); },
        {.to_client = count});
  }

  void Apply(const SetChange& change) {
    AsInterface<UpdatableDatabase>(*database_).Apply(change, meter_, 1);
  }

  void Change(size_t erased, size_t inserted) {
    SetChange change = {.inserted = random_.Blocks(inserted), .erased = {}};
    while (change.erased.size() < erased) {
      std::swap(items_[random_.Between(0, items_.size() - 1)], items_.back());
      change.erased.push_back(items_.back());
      gone_.push_back(items_.back());
      items_.pop_back();
    }
    items_.insert(items_.end(), change.inserted.begin(), change.inserted.end());
    Apply(change);
  }

  // Asks for all that is in the set, all that has left it, and a stranger.
  void ExpectTheTruth() {
    std::vector<Block> asked = items_;
    asked.insert(asked.end(), gone_.begin(), gone_.end());
    asked.push_back(random_.NextBlock());
    std::vector<bool> truth(items_.size(), true);
    truth.resize(asked.size(), false);
    test::RunHonestly(
        [&](const Session& session) {
          const auto server = database_->NewServer();
          server->Base(session, asked.size());
          server->Evaluate(session);
        },
        [&](const Session& session) {
          client_->Base(session, asked.size());
          const std::vector<Block> values = client_->Evaluate(session, asked);
          EXPECT_EQ(values, Expected(asked, client_->Witness()));
          EXPECT_EQ(client_->Find(session, values), truth);
        });
  }

  Bytes SavedClient() const {
    const test::Tape tape;
    Channel file = tape.Open();
    AsInterface<StorableClient>(*client_).Save(file);
    file.Flush();
    return tape.Contents();
  }

  void RestoreClient(const Bytes& saved) {
    const test::Tape tape(saved);
    Channel file = tape.Open();
    client_ = protocol_.driver().NewClient(protocol_, kLargestSet);
    AsInterface<StorableClient>(*client_).Restore(file);
  }

  void RestartBoth() {
    RestoreClient(SavedClient());
    const test::Tape tape;
    Channel file = tape.Open();
    database_->Save(file);
    Channel saved = tape.Open();
    database_ = protocol_.driver().Load(protocol_, saved);
  }

  Protocol protocol_;
  test::Random random_{1};
  Meter meter_;
  std::vector<Block> items_;
  std::vector<Block> gone_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<PsiClient> client_ = protocol_.driver().NewClient(protocol_, kLargestSet);
  uint64_t update_bytes_ = 0;
};

Choice Cuckoo(const std::string& name = "ecc-dh", std::map<std::string, Value> settings = {}) {
  settings["filter.tag_bits"] = uint64_t{60};
  return {.oprf = name, .settings = settings};
}

TEST(DhPsi, FindsTheIntersectionInEveryGroup) {
  for (const Choice& choice : {Cuckoo("dh"), Cuckoo("dh", {{"oprf.modulus_bits", uint64_t{3072}}}),
                               Cuckoo(), Cuckoo("ecc-dh", {{"oprf.curve", "k283"}})}) {
    for (const size_t size : {0, 9}) Dh(choice, size).ExpectTheTruth();
  }
}

TEST(DhPsi, TwoClientsShareNoValue) {
  Dh dh(Cuckoo(), 1);
  const Bytes other = dh.protocol_.driver().NewClient(dh.protocol_, kLargestSet)->Witness();
  EXPECT_NE(dh.Expected(dh.items_, other), dh.Expected(dh.items_, dh.client_->Witness()));
}

TEST(DhPsi, ClientFollowsRandomHistoriesAcrossRestarts) {
  for (const Choice& choice :
       {Cuckoo(), Choice{.oprf = "ecc-dh", .filter = "bloom", .settings = {{"filter.fpr", 1e-15}}},
        Choice{
            .oprf = "ecc-dh", .filter = "counting-bloom", .settings = {{"filter.fpr", 1e-15}}}}) {
    Dh dh(choice, 12);
    for (int round = 0; round < 30; ++round) {  // The set outgrows its filter several times.
      for (uint64_t missed = dh.random_.Between(0, 3); missed > 0; --missed) {
        dh.Change(dh.random_.Between(0, 1), dh.random_.Between(1, 4));
      }
      if (round % 4 == 0) dh.RestartBoth();
      ASSERT_EQ(dh.Update().client_error, "");
      if (round % 10 == 9) dh.ExpectTheTruth();
    }
  }
}

TEST(DhPsi, AnUpdateCostsAnElementForEachNetChange) {
  Dh dh(Cuckoo());
  const std::vector<Block> passing = dh.random_.Blocks(2);
  dh.Apply({.inserted = passing, .erased = {}});
  dh.Change(1, 2);
  dh.Apply({.inserted = {}, .erased = passing});
  dh.Update();
  EXPECT_EQ(dh.update_bytes_, kHeader + 2 * Channel::kHeaderBytes + 3 * kElement);
  dh.Update();
  EXPECT_EQ(dh.update_bytes_, kHeader);
  EXPECT_ERROR(dh.Apply({.inserted = {}, .erased = passing}), UsageError,
               "not in the server's set");
  EXPECT_ERROR(dh.Apply({.inserted = dh.items_, .erased = {}}), UsageError, "already");
  dh.ExpectTheTruth();
}

TEST(DhPsi, ClientBehindTheLogGetsTheWholeSet) {
  Dh dh(Cuckoo(), 10);
  for (int i = 0; i < 6; ++i) dh.Change(1, 1);
  dh.Update();
  EXPECT_EQ(dh.update_bytes_, kFirstElement + 10 * kElement);
  dh.ExpectTheTruth();
}

TEST(DhPsi, BadSetupsAndUpdatesLeaveTheClientAsItWas) {
  Dh dh(Cuckoo());
  const Bytes before = dh.SavedClient();
  dh.Change(1, 2);
  const auto field = [](size_t offset) { return Channel::kHeaderBytes + offset; };
  const std::pair<test::Tamper, const char*> faults[] = {
      {Flip(field(offsetof(DhHeader, from.stamp)), 1), "starts from another version"},
      {Flip(field(offsetof(DhHeader, to.number)), 1), "does not lead to a later version"},
      {Flip(field(offsetof(DhHeader, counts.inserted) + 5), 1), "more than the filter can"},
      {Flip(kFirstElement, 1), "erases what the filter does not hold"},  // The point's negative.
      {Flip(kFirstElement + 2 * kElement + Channel::kHeaderBytes, 4), "not on the curve"},
  };
  for (const auto& [tamper, error] : faults) {
    EXPECT_THAT(dh.Update(tamper).client_error, HasSubstr(error));
    EXPECT_EQ(dh.SavedClient(), before);
  }
  EXPECT_THAT(dh.Setup({.to_client = Flip(kFirstElement, 4)}).client_error,
              HasSubstr("not on the curve"));
  EXPECT_THAT(
      dh.Setup({.to_client = Flip(field(offsetof(DhHeader, counts.inserted) + 1), 4)}).client_error,
      HasSubstr("at most 1000 were agreed"));
  EXPECT_EQ(dh.SavedClient(), before);
  dh.Update();
  dh.ExpectTheTruth();
}

TEST(DhPsi, StoredClientNeedsAValidKey) {
  Dh dh(Cuckoo());
  Bytes saved = dh.SavedClient();
  EXPECT_EQ(dh.client_->StorageBytes(), saved.size());
  std::fill_n(saved.begin() + Channel::kHeaderBytes, 32, 0);
  EXPECT_ERROR(dh.RestoreClient(saved), ProtocolError, "key is zero");
}

// More than one message, with elements that need no group.
TEST(DhSet, TravelsWholeAndInOrder) {
  for (const uint64_t size : {4096, 8193}) {
    Elements elements;
    for (const Block block : test::Random(size).Blocks(size)) elements.insert(ToBytes(block));
    const test::Tape tape;
    Channel written = tape.Open();
    DhSet(elements).SendAll(written);
    Channel read = tape.Open();
    DhHeader header = {};
    read.Receive(header);
    Bytes received, expected;
    for (const Bytes& message : ReceiveElements(read, header.counts.inserted, sizeof(Block))) {
      received.insert(received.end(), message.begin(), message.end());
    }
    for (const Bytes& element : elements) {
      expected.insert(expected.end(), element.begin(), element.end());
    }
    EXPECT_EQ(received, expected);
  }
}

}  // namespace
}  // namespace upsi
