#include "serve/server.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <future>

#include "serve/follower.h"
#include "service/protocol_text.h"
#include "session/library.h"
#include "state/stored_parameters.h"
#include "state/stored_server.h"
#include "testing/temporary_folder.h"
#include "workload/synthetic_sets.h"

namespace upsi::serve {
namespace {

using service::Refusal;
using service::RefusedError;
using ::testing::HasSubstr;
using ::testing::Property;
using ::testing::Throws;
using ::testing::ThrowsMessage;

constexpr double kTimeoutSeconds = 120;
constexpr const char* kName = "upsi.test";

// The set of size n holds the items with the numbers below n.
std::shared_ptr<const ItemSet> SetOf(uint64_t size) { return SyntheticSets{1, size, 0}.Server(); }

auto Refuses(Refusal refusal) {
  return Throws<RefusedError>(Property(&RefusedError::refusal, refusal));
}

bool Eventually(const std::function<bool()>& holds) {
  for (const double until = Now() + kTimeoutSeconds; !holds() && Now() < until;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return holds();
}

// A client that stops before the run.
struct Caller {
  explicit Caller(const session::Connector& connector) : transport(connector("the server")) {}

  void Ask(uint64_t items, const service::Identity* identity = nullptr) {
    conversation.Ask(offer, {.items = items, .edition = offer.numbers.edition}, identity);
  }
  // Returns once the server has closed the connection.
  void AwaitClosing() const {
    EXPECT_THAT(
        [&] {
          for (uint8_t byte = 0;;) transport->Read(AsBytes(byte));
        },
        ThrowsMessage<ProtocolError>(HasSubstr("closed the connection")));
  }

  std::unique_ptr<Transport> transport;
  service::Conversation conversation{*transport, "the server"};
  service::Offer offer = conversation.ReceiveOffer();
};

// Its connections fail at their first write of more than that many bytes.
session::Connector Vanishing(const session::Connector& connector, size_t most_bytes) {
  struct Limited final : Transport {
    void Write(ByteView bytes) override {
      if (bytes.size() > most_bytes) throw ProtocolError("gone");
      inner->Write(bytes);
    }
    void Read(std::span<uint8_t> bytes) override { inner->Read(bytes); }
    std::unique_ptr<Transport> inner;
    size_t most_bytes = 0;
  };
  return [=](const std::string& peer) {
    auto transport = std::make_unique<Limited>();
    transport->inner = connector(peer);
    transport->most_bytes = most_bytes;
    return transport;
  };
}

class Serving : public ::testing::Test {
 protected:
  Serving() { session::StartLibrary(); }

  void Start(const Choice& choice = {.oprf = "oprf-ristretto255"}) {
    protocol_ = std::make_unique<Protocol>(ServedChoice(choice));
    protocol_->LoadConstants();
    folder_ = std::make_unique<StateFolder>(temporary_ / "server", StoredParametersOf(*protocol_));
    options_.accounts = temporary_ / "clients";
    server_ = std::make_unique<Server>(*protocol_, options_);
    Publish(20);
    server_->Start();
  }

  void StartSecond() {
    second_ = std::make_unique<Server>(*protocol_, ServerOptions());
    follower_ = std::make_unique<Follower>(*protocol_, To(*server_), temporary_ / "second",
                                           second_->editions(), [](const std::string&) {});
    second_->Start();
  }

  void Publish(uint64_t size) {
    Meter meter;
    StoredDatabase database(*protocol_, *folder_);
    database.Hold(SetOf(size), meter, {});
    const auto next = std::make_shared<ServedEdition>();
    next->edition = database.edition();
    next->edition.content->Preprocess(meter, 1);
    server_->editions().Publish(next);
    size_ = size;
  }

  session::Connector To(const Server& server) const {
    return Dial({"127.0.0.1", server.port(), trust_}, kTimeoutSeconds);
  }
  const Server& first() const { return *server_; }

  service::ClientOptions Client(const std::string& name = "") const {
    service::ClientOptions options = {.server = To(*server_), .protocol = expected_};
    if (second_) options.second_server = To(*second_);
    if (!name.empty()) options.state = temporary_ / name;
    return options;
  }

  // Asks for the items with these numbers, and checks the result.
  service::Discovery Discover(const std::vector<uint64_t>& numbers,
                              const std::string& name = "") const {
    const auto all = SetOf(100);
    std::vector<Block> items;
    std::vector<bool> truth;
    for (const uint64_t number : numbers) {
      items.push_back(ItemAt(*all, number));
      truth.push_back(number < size_);
    }
    service::Discovery discovery = service::DiscoverHashed(Client(name), items);
    EXPECT_EQ(discovery.found, truth);
    return discovery;
  }

  bool Counts(const std::string& name, uint64_t count) const {
    return Eventually([&] { return server_->Counts().at(name) == count; });
  }

  test::TemporaryFolder temporary_;
  ServerOptions options_;
  std::optional<Trust> trust_;
  std::optional<std::string> expected_;
  uint64_t size_ = 0;
  std::unique_ptr<Protocol> protocol_;
  std::unique_ptr<StateFolder> folder_;
  std::unique_ptr<Server> server_, second_;
  std::unique_ptr<Follower> follower_;
};

class ServingWithEveryOprf : public Serving, public ::testing::WithParamInterface<const char*> {};

TEST_P(ServingWithEveryOprf, ClientsAtOnceFollowTheSetAndEvaluateEachItemOnce) {
  Start({.oprf = GetParam(), .settings = {{"psi.precomputed", uint64_t{4}}}});
  auto other = std::async(std::launch::async, [&] { Discover({1, 50}); });
  EXPECT_EQ(Discover({3, 21, 3}, "alice").evaluated, 2);
  other.get();
  Publish(22);
  EXPECT_EQ(Discover({3, 21, 22}, "alice").evaluated, 1);
}

INSTANTIATE_TEST_SUITE_P(Oprfs, ServingWithEveryOprf,
                         ::testing::Values("oprf-ristretto255", "gc-lowmc", "ecc-nr", "ecc-dh",
                                           "gold"),
                         [](const auto& info) { return std::to_string(info.index); });

// Clients with the same old filter share one packed update, which must not outlive the next change.
TEST_F(Serving, ClientsWithFiltersOfSeveralAgesCatchUpAtOnce) {
  Start();
  for (const char* name : {"a", "b", "late"}) Discover({1}, name);
  Publish(21);
  for (const char* name : {"c", "d"}) Discover({1}, name);
  Publish(22);
  std::vector<std::future<service::Discovery>> clients;
  for (const char* name : {"a", "b", "c", "d"}) {
    clients.push_back(std::async([&, name] { return Discover({20, 21, 22}, name); }));
  }
  for (auto& client : clients) client.get();
  Publish(23);
  for (const char* name : {"late", "a"}) Discover({20, 21, 22, 23}, name);
}

TEST_F(Serving, AClientWithoutItemsFindsNone) {
  Start();
  Discover({});
  Discover({}, "alice");
}

TEST_F(Serving, AFilterWithoutUpdatesGetsANewKey) {
  Start({.oprf = "oprf-ristretto255", .filter = "ribbon"});
  Discover({3, 21}, "alice");
  Publish(22);
  EXPECT_EQ(Discover({3, 21}, "alice").evaluated, 2);
}

TEST_F(Serving, ASecondServerFollowsTheFirst) {
  Start({.oprf = "oprf-ristretto255", .lookup = "checklist"});
  EXPECT_THAT([&] { Discover({1}); }, ThrowsMessage<UsageError>(HasSubstr("second server")));
  StartSecond();
  Discover({3, 21});
  Discover({3, 21}, "alice");
  Publish(22);
  EXPECT_EQ(Discover({3, 21, 22}, "alice").evaluated, 1);
  EXPECT_FALSE(std::filesystem::exists(temporary_ / "alice/discovery/filter"));  // It has hints.

  service::ClientOptions options = Client();
  options.second_server = options.server;
  EXPECT_THAT([&] { service::Discover(options, {}); },
              ThrowsMessage<UsageError>(HasSubstr("is a first one")));
}

TEST_F(Serving, NobodyElseCanUseAName) {
  Start();
  const service::Identity alice(temporary_ / "alice");
  Caller overheard(To(first())), impostor(To(first()));
  // Her signature for one connection, on another.
  EXPECT_THAT([&] { impostor.conversation.Ask(overheard.offer, {}, &alice); },
              ThrowsMessage<ProtocolError>(HasSubstr("closed the connection")));
  const std::string account = temporary_ / ("clients/" + alice.Name());
  EXPECT_FALSE(std::filesystem::exists(account));
  overheard.Ask(1, &alice);
  EXPECT_TRUE(std::filesystem::exists(account));
}

TEST_F(Serving, AnAccountServesOneConnectionAtATime) {
  Start();
  {
    const service::Identity alice(temporary_ / "alice");
    Caller one(To(first())), two(To(first()));
    one.Ask(1, &alice);
    EXPECT_THAT([&] { two.Ask(1, &alice); }, Refuses(Refusal::kBusy));
    Discover({1}, "bob");
  }
  EXPECT_TRUE(Counts("connections", 0));
  Discover({1}, "alice");
}

TEST_F(Serving, EachClientHasItsOwnQuota) {
  Start({.oprf = "oprf-ristretto255", .settings = {{"psi.query_limit", uint64_t{3}}}});
  Discover({1, 2}, "alice");
  EXPECT_THAT([&] { Discover({1, 2, 3, 4}, "alice"); }, Refuses(Refusal::kOverQuota));
  // A client that names the protocol takes it with any quota.
  expected_ = service::TextOf(Protocol({.oprf = "oprf-ristretto255"}));
  Discover({4, 5, 6}, "bob");
  // Losing all but the name gives no new quota.
  std::filesystem::remove_all(temporary_ / "alice/discovery");
  EXPECT_THAT([&] { Discover({1, 2}, "alice"); }, Refuses(Refusal::kOverQuota));
  Discover({3}, "alice");
  EXPECT_THROW(Discover({1, 2, 3, 4}), ProtocolError);
}

TEST_F(Serving, AClientWhoseBasePhasesFailIsBarred) {
  Start({.oprf = "gc-lowmc"});
  // It fails in its first long message, which is one of the OTs.
  service::ClientOptions options = Client("alice");
  options.server = Vanishing(options.server, 512);
  const std::vector<std::string> items = {"one"};
  for (uint64_t n = 0; n < StoredServer::kMostFailures; ++n) {
    EXPECT_THAT([&] { service::Discover(options, items); },
                ThrowsMessage<ProtocolError>(HasSubstr("gone")));
    ASSERT_TRUE(Counts("connections", 0));
  }
  EXPECT_THAT([&] { Discover({1}, "alice"); }, Refuses(Refusal::kBarred));
  Discover({1}, "bob");
}

TEST_F(Serving, AListAdmitsOnlyItsClients) {
  Start();
  server_->admission().AdmitOnly(Admission::Names{service::NameOfClient(temporary_ / "alice")});
  Discover({1}, "alice");
  EXPECT_THAT([&] { Discover({1}, "bob"); }, Refuses(Refusal::kNotAdmitted));
  EXPECT_THAT([&] { Discover({1}); }, Refuses(Refusal::kNotAdmitted));
}

TEST_F(Serving, AccountsAndItemsAreLimited) {
  options_.limits = {.most_items = 2, .most_accounts = 1};
  Start();
  Discover({1, 2}, "alice");
  EXPECT_THAT([&] { Discover({1, 2, 3}, "alice"); }, Refuses(Refusal::kTooManyItems));
  EXPECT_THAT([&] { Discover({1}, "bob"); }, Refuses(Refusal::kNotAdmitted));
}

TEST_F(Serving, MemoryIsLimitedForOneClientAndForAll) {
  options_.limits = {.client_memory = 2 << 20, .clients_memory = 3 << 20};
  Start();
  EXPECT_THAT([&] { Caller(To(first())).Ask(20'000); }, Refuses(Refusal::kTooManyItems));
  {
    Caller one(To(first())), two(To(first()));
    one.Ask(1);
    two.Ask(1);
    EXPECT_THAT([&] { Discover({1}); }, Refuses(Refusal::kBusy));
  }
  EXPECT_TRUE(Counts("connections", 0));
  Discover({1});
}

TEST_F(Serving, ConnectionsAreLimited) {
  options_.limits.most_connections = 1;
  Start();
  std::list<Caller> callers;
  callers.emplace_back(To(first()));
  EXPECT_THAT([&] { Discover({1}); }, Refuses(Refusal::kBusy));
  ASSERT_TRUE(Counts("connections", 1));
  while (callers.size() <= Limits::kSpareConnections) callers.emplace_back(To(first()));
  EXPECT_THAT([&] { Discover({1}); }, ThrowsMessage<ProtocolError>(HasSubstr("may be full")));
  callers.clear();
  ASSERT_TRUE(Counts("connections", 0));
  Discover({1});
}

TEST_F(Serving, ASilentClientIsCutOff) {
  options_.limits.idle_seconds = 1;
  Start();
  Caller silent(To(first()));
  silent.Ask(1);
  silent.AwaitClosing();
}

TEST_F(Serving, AStalledClientHoldsUpNoUpdateAndLosesItsEditionAfterTwo) {
  options_.limits.idle_seconds = 3600;
  Start();
  const std::weak_ptr<ServedEdition> oldest = server_->editions().Current();
  Caller stalled(To(first()));
  stalled.Ask(1);
  Publish(22);
  Discover({21, 22});
  EXPECT_FALSE(oldest.expired());
  Publish(23);
  stalled.AwaitClosing();
  EXPECT_TRUE(Eventually([&] { return oldest.expired(); }));
}

TEST_F(Serving, AClientRefusesAProtocolThatShowsItsItemsUnlessItNamesIt) {
  Start({.oprf = "naive-hash"});
  EXPECT_THAT([&] { Discover({1}); }, Refuses(Refusal::kUnsafeProtocol));
  expected_ = service::TextOf(Protocol({.oprf = "gc-aes"}));
  EXPECT_THAT([&] { Discover({1}); }, Refuses(Refusal::kUnsafeProtocol));
  expected_ = service::AskTerms(To(first())).protocol;
  Discover({1, 50});
}

TEST_F(Serving, AClientRefusesALookupThatItsParametersWeaken) {
  Start({.oprf = "ecc-nr", .lookup = "batch-dpf", .settings = {{"lookup.bins", uint64_t{1}}}});
  EXPECT_THAT([&] { Discover({1}); }, ThrowsMessage<RefusedError>(HasSubstr("bins set by hand")));
}

TEST_F(Serving, AFailedLookupCostsNoQuotaTwice) {
  Start({.oprf = "oprf-ristretto255",
         .lookup = "dpf",
         .settings = {{"psi.query_limit", uint64_t{2}}}});
  StartSecond();
  // It fails at the query, which is its only long message.
  service::ClientOptions options = Client("alice");
  options.second_server = Vanishing(options.second_server, 200);
  const auto all = SetOf(100);
  const std::vector<Block> items = {ItemAt(*all, 1), ItemAt(*all, 50)};
  EXPECT_THAT([&] { service::DiscoverHashed(options, items); },
              ThrowsMessage<ProtocolError>(HasSubstr("gone")));
  ASSERT_TRUE(Eventually([&] {  // Until the first server has let go of the account.
    const auto counts = server_->Counts();
    return counts.at("failed") + counts.at("discoveries") > 0;
  }));
  EXPECT_EQ(Discover({1, 50}, "alice").evaluated, 0);
}

TEST_F(Serving, AccountsOfAnotherProtocolAreRefusedAtTheStart) {
  Start();
  const Protocol other({.oprf = "gc-aes"});
  EXPECT_THAT([&] { Server(other, options_); },
              ThrowsMessage<UsageError>(HasSubstr("clients/parameters was made")));
}

TEST_F(Serving, AClientRefusesAProtocolThatNeedsTooMuchMemory) {
  Start({.oprf = "gc-aes", .settings = {{"psi.precomputed", uint64_t{1} << 20}}});
  EXPECT_THAT([&] { Discover({1}); }, ThrowsMessage<RefusedError>(HasSubstr("MiB of memory")));
}

TEST_F(Serving, TlsChecksTheCertificateAndItsName) {
  options_.certificate = SelfSignedCertificate(kName);
  trust_ = {options_.certificate->chain, kName};
  Start();
  Discover({1, 50}, "alice");
  trust_ = {options_.certificate->chain, "other.test"};
  EXPECT_THAT([&] { Discover({1}); },
              ThrowsMessage<std::exception>(HasSubstr("hostname mismatch")));
  trust_ = {SelfSignedCertificate(kName).chain, kName};
  EXPECT_THAT([&] { Discover({1}); }, ThrowsMessage<std::exception>(HasSubstr("is not trusted")));
  trust_.reset();
  EXPECT_THAT([&] { Discover({1}); }, ThrowsMessage<ProtocolError>(HasSubstr("TLS")));
}

TEST_F(Serving, PlainConnectionsStayOnLoopback) {
  options_.host = "0.0.0.0";
  EXPECT_THAT([&] { Start(); }, ThrowsMessage<UsageError>(HasSubstr("only on loopback")));
  // Dial only makes the connector, and connects to nothing.
  EXPECT_THAT([] { Dial({"0.0.0.0", 1}, 1); }, ThrowsMessage<UsageError>(HasSubstr("needs TLS")));
}

TEST(ProtocolText, GivesBackTheProtocolAndNothingElse) {
  const Protocol protocol(
      {.oprf = "ecc-nr", .settings = {{"filter.load", 0.5}, {"psi.regions", "de:+49,x:a=b'"}}});
  const std::string text = service::TextOf(protocol);
  EXPECT_EQ(Protocol(service::ChoiceFrom(text)).parameters(), protocol.parameters());
  for (const std::string& other : {text + " oprf.encrypt='tables'", text + " filter.load=0.6",
                                   text.substr(0, text.rfind(' ')), std::string("oprf=new")}) {
    EXPECT_THROW(service::ChoiceFrom(other), ProtocolError) << other;
  }
}

}  // namespace
}  // namespace upsi::serve
