#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <map>
#include <sstream>

#include "core/sha256.h"
#include "state/stored_client.h"
#include "state/stored_parameters.h"
#include "state/stored_server.h"
#include "testing/support.h"
#include "testing/temporary_folder.h"
#include "workload/synthetic_sets.h"

namespace upsi {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

std::string Contents(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

// The digest of each.
std::map<std::string, std::string> Files(const std::string& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    files[entry.path().filename()] = ToHex(Sha256().Add(Contents(entry.path())).Finish());
  }
  return files;
}

void WriteNumber(const StateFolder& folder, uint64_t number) {
  folder.Write("number", [&](Channel& file) { file.Send(number); });
}

uint64_t ReadNumber(const StateFolder& folder, const std::string& name = "number") {
  uint64_t number = 0;
  EXPECT_TRUE(folder.Read(name, [&](Channel& file) { file.Receive(number); }));
  return number;
}

TEST(StateFolder, RefusesByNameAFileWithAnyByteChangedOrMissing) {
  const test::TemporaryFolder scratch;
  const StateFolder folder(scratch / "state", {{"key", {"value"}}});
  WriteNumber(folder, 7);
  const std::string path = scratch / "state/number", good = Contents(path);
  for (size_t i = 0; i < good.size(); ++i) {
    std::string changed = good;
    changed[i] ^= 1;
    for (const std::string& bad : {changed, good.substr(0, i), good + good.substr(i)}) {
      std::ofstream(path) << bad;
      EXPECT_ERROR(ReadNumber(folder), UsageError, path + " is damaged");
    }
  }
  std::ofstream(path) << good;
  EXPECT_EQ(ReadNumber(folder), 7);
  fs::copy_file(path, scratch / "state/other");
  EXPECT_ERROR(ReadNumber(folder, "other"), UsageError, "was made with file=number");
}

TEST(StateFolder, IsPrivateHeldOnceAndUnharmedByAFailedWrite) {
  const test::TemporaryFolder scratch;
  const std::string path = scratch / "state";
  const StateFolder folder(path, {});
  EXPECT_ERROR(StateFolder(path, {}), BusyError, "another run is using the state in " + path);
  WriteNumber(folder, 7);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(path + "/number").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);

  const auto before = Files(path);
  const auto fail_midway = [](Channel& file) {
    file.Send(Bytes(100000));
    throw ProtocolError("no space");
  };
  EXPECT_ERROR(folder.Write("number", fail_midway), std::runtime_error, "no space");
  EXPECT_EQ(Files(path), before);
}

TEST(StateFolder, LeavesAloneWhatItDidNotWrite) {
  const test::TemporaryFolder scratch;
  const std::string path = scratch / "state";
  fs::create_directory(path);
  const fs::perms mode = fs::perms::owner_all | fs::perms::group_read | fs::perms::group_exec;
  fs::permissions(path, mode);
  std::ofstream(path + "/.unfinished") << "a draft";
  EXPECT_ERROR(StateFolder(path, {}), UsageError, path + "/.unfinished is not one of upsi's");
  EXPECT_EQ(Contents(path + "/.unfinished"), "a draft");

  std::ofstream(path + "/.unfinished") << std::string(100, '\0');  // As a killed party leaves it.
  const StateFolder folder(path, {});
  WriteNumber(folder, 7);
  std::ofstream(path + "/text") << "the user's notes";
  std::ofstream(path + "/empty") << "";
  fs::create_symlink("number", path + "/link");
  const auto before = Files(path);
  for (const std::string name : {"text", "empty", "link"}) {
    const std::string refusal = name + " is not one of upsi's";
    EXPECT_ERROR(folder.Write(name, [](Channel& /*file*/) {}), UsageError, refusal);
    EXPECT_ERROR(folder.Remove(name), UsageError, refusal);
  }
  EXPECT_EQ(Files(path), before);
  EXPECT_TRUE(fs::is_symlink(path + "/link"));
  EXPECT_EQ(fs::status(path).permissions(), mode);
}

// The limit on a file's size makes the same writes fail as a full disk does.
TEST(StateFolder, NamesTheFileThatItHasNoRoomFor) {
  const test::TemporaryFolder scratch;
  const StateFolder folder(scratch / "state", {});
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const rlimit small = {1000, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  std::string message;
  try {
    folder.Write("large", [](Channel& file) { file.Send(Bytes(2000)); });
  } catch (const std::exception& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::ignore = std::signal(SIGXFSZ, handler);
  EXPECT_EQ(message, "cannot write " + folder.path() + "/large: File too large");
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(StateFolder, TakesANewParameterOnlyAtItsDefault) {
  const test::TemporaryFolder scratch;
  const auto with = [&](const StoredParameters& parameters) {
    return StateFolder(scratch / "state", parameters);
  };
  WriteNumber(with({{"a", {"1"}}}), 7);
  EXPECT_EQ(ReadNumber(with({{"a", {"1"}}, {"b", {"2", true}}})), 7);
  EXPECT_ERROR(ReadNumber(with({{"a", {"1"}}, {"b", {"3"}}})), UsageError, "made without b");
  EXPECT_ERROR(ReadNumber(with({{"a", {"2", true}}})), UsageError, "a=1, and this run has a=2");
  EXPECT_ERROR(ReadNumber(with({})), UsageError, "a=1, and this run has no a");
  EXPECT_EQ(ReadNumber(with({{"a", {.value = "2", .is_ignored = true}}})), 7);
}

TEST(Account, RefusesCountsThatNoFileCanHold) {
  const test::TemporaryFolder scratch;
  const StateFolder folder(scratch / "state", {});
  folder.Write("account",
               [](Channel& file) { file.Send(AccountState{.capacity = uint64_t{1} << 60}); });
  EXPECT_ERROR(Account(folder, ""), UsageError, "no base phase is that large");
  WriteNumber(folder, uint64_t{1} << 60);
  EXPECT_ERROR(folder.Read("number", ReadBlocks), UsageError, "is cut short");
}

TEST(StoredDatabase, RefusesAnItemOfARegionThatDoesNotExist) {
  const test::TemporaryFolder scratch;
  const Protocol protocol(
      {.oprf = "oprf-ristretto255", .settings = {{"psi.regions", "us:25%,de:50%"}}});
  const StateFolder folder(scratch / "state", StoredParametersOf(protocol));
  folder.Write("database", [](Channel& file) {
    file.Send(kNoId);
    file.Send(kNoId);
    WriteBlocks(file, std::vector<Block>{{1, uint64_t{3} << 56}});
  });
  EXPECT_ERROR(StoredDatabase(protocol, folder), UsageError, "is damaged: an item is in a region");
}

// Parties that are made anew from their files for each visit.
class StoredParties : public ::testing::Test {
 protected:
  StoredParties() { protocol_.LoadConstants(); }

  test::Outcome Serve(const test::Party& client, const test::Wiring& wiring = {}) {
    return test::RunParties(
        [&](const Session& session) {
          const StateFolder folder(server_path_, StoredParametersOf(protocol_));
          StoredDatabase database(protocol_, folder);
          database.Hold(SyntheticSets{1, server_size_, 0}.Server(), session.meter, {});
          StoredServer server(protocol_, folder, database.edition(), "alice");
          server.Base(session, items_.size());
          server.Setup(session);
          server.Update(session);
          server.Evaluate(session);
          server.server().Find(session);
          session.channel.Flush();
          server.Store();
        },
        client, wiring);
  }

  // A client with the first `count` items, which are all the server's.
  test::Outcome Visit(size_t count, const test::Wiring& wiring = {}) {
    const auto visit = [&](const Session& session) {
      const std::span<const Block> items = std::span(items_).first(count);
      StoredClient client(protocol_, client_path_, server_size_, {items.begin(), items.end()});
      client.Base(session);
      client.Setup(session);
      client.Update(session);
      EXPECT_EQ(client.client().Find(session, client.Evaluate(session)),
                std::vector<bool>(count, true));
      client.Store();
      facts_ = session.meter.facts;
    };
    return Serve(visit, wiring);
  }

  void VisitHonestly(size_t count) {
    const test::Outcome outcome = Visit(count);
    EXPECT_EQ(outcome.server_error + outcome.client_error, "");
  }

  AccountState ServerAccount() const {
    const StateFolder folder(server_path_, StoredParametersOf(protocol_));
    return Account(folder, "alice.").state();
  }

  // Spoils the byte at `offset` behind the server's reply and the length of its next message.
  static test::Wiring Spoiling(uint64_t offset) {
    const uint64_t spoilt = kReplyBytes + Channel::kHeaderBytes + offset;
    return {.to_client = [spoilt](uint64_t at, std::span<uint8_t> piece) {
      for (uint8_t& byte : piece) byte ^= at++ == spoilt ? 0xffU : 0U;
      return true;
    }};
  }

  static constexpr uint64_t kReplyBytes = Channel::kHeaderBytes + sizeof(Reply);

  test::TemporaryFolder scratch_;
  std::string server_path_ = scratch_ / "server";
  std::string client_path_ = scratch_ / "client";
  Protocol protocol_{
      {.oprf = "ecc-nr",
       .settings = {{"psi.precomputed", uint64_t{6}}, {"psi.query_limit", uint64_t{8}}}}};
  uint64_t server_size_ = 30;
  std::vector<Block> items_ = [] {
    std::vector<Block> items(20);
    SyntheticSets{1, items.size(), 0}.Server()->Read(0, items);
    return items;
  }();
  std::map<std::string, uint64_t> facts_;
};

TEST_F(StoredParties, ServerHasMarkedEvaluationsAsSpentWhenItsAnswerStarts) {
  VisitHonestly(2);
  const std::string account = server_path_ + "/alice.account", before = Contents(account);
  std::string at_answer = before;
  const auto cut_answer = [&](uint64_t at, std::span<uint8_t> piece) {
    if (at + piece.size() <= kReplyBytes) return true;
    at_answer = Contents(account);
    return false;
  };
  EXPECT_NE(Visit(5, {.to_client = cut_answer}).client_error, "");
  EXPECT_NE(at_answer, before);
  EXPECT_EQ(Contents(account), at_answer);
  EXPECT_EQ(ServerAccount().spent, 5);

  // The lost answer's evaluations are not used again, and one alone is left.
  VisitHonestly(5);
  EXPECT_EQ(facts_["base_phases"], 1);
  EXPECT_EQ(ServerAccount().queries, 8);
}

TEST_F(StoredParties, ClientWhoseRequestWasLostGetsANewBasePhase) {
  VisitHonestly(2);
  const auto cut_request = [](uint64_t at, std::span<uint8_t> piece) {
    return at + piece.size() <= Channel::kHeaderBytes + sizeof(Greeting);
  };
  EXPECT_NE(Visit(3, {.to_server = cut_request}).client_error, "");
  VisitHonestly(3);
  EXPECT_EQ(facts_["base_phases"], 1);
  EXPECT_EQ(ServerAccount().queries, 3);
}

TEST_F(StoredParties, ServerStoresNoBasePhaseForAClientThatAnnouncesMoreThanItAsks) {
  const test::Outcome outcome = Serve([&](const Session& session) {
    const auto client = protocol_.driver().NewClient(protocol_, server_size_);
    Reply reply;
    session.channel.Send(Greeting{.state = {}, .wanted = 8});
    session.channel.Receive(reply);
    client->Base(session, reply.state.capacity);
    client->Setup(session);
    client->Evaluate(session, std::span(items_).first(1));
  });
  EXPECT_THAT(outcome.server_error, HasSubstr("fewer items than it announced"));
  EXPECT_FALSE(fs::exists(server_path_ + "/alice.precomputation"));
}

// The server chooses the id.
TEST_F(StoredParties, ABasePhaseWithTheIdOfTheLastOneReplacesItsFile) {
  struct Number final : Precomputation {
    void Save(Channel& file) const override { file.Send(value); }
    void Restore(Channel& file, size_t /*capacity*/, size_t /*spent*/) override {
      file.Receive(value);
    }
    uint64_t value = 0;
  };
  const StateFolder folder(client_path_, {});
  for (uint64_t visit = 0; visit < 3; ++visit) {
    Account account(folder, "");
    Number precomputation;
    account.Restore(/*database=*/1, precomputation);
    EXPECT_EQ(precomputation.value, visit);
    account.NoteBasePhase(/*base=*/7, /*capacity=*/2);
    precomputation.value = visit + 1;
    account.Spend(1);
    account.Store(precomputation);
  }
}

TEST_F(StoredParties, QuotaHoldsAClientThatAnnouncesLessThanItAsks) {
  VisitHonestly(6);
  const test::Outcome outcome = Serve([&](const Session& session) {
    const auto client = protocol_.driver().NewClient(protocol_, server_size_);
    Reply reply;
    session.channel.Send(Greeting{.state = {}, .wanted = 1});
    session.channel.Receive(reply);
    client->Base(session, reply.state.capacity);
    client->Setup(session);
    client->Evaluate(session, std::span(items_).last(3));
  });
  EXPECT_THAT(outcome.server_error, HasSubstr("asks for 3 items, but has 2 left"));
  EXPECT_THAT(outcome.client_error, HasSubstr("closed the connection"));
  EXPECT_EQ(ServerAccount().queries, 6);
}

TEST_F(StoredParties, ClientIsBarredAfterTooManyFailedBasePhases) {
  const auto break_off = [](const Session& session) {
    Reply reply;
    session.channel.Send(Greeting{.state = {}, .wanted = 1});
    session.channel.Receive(reply);
    EXPECT_EQ(reply.decision, Decision::kNewBasePhase);
  };
  for (uint64_t n = 1; n < StoredServer::kMostFailures; ++n) Serve(break_off);
  VisitHonestly(1);  // A success wipes out no failure.
  Serve(break_off);
  EXPECT_THAT(Visit(2).client_error, HasSubstr("Remove " + server_path_ + "/alice.failures "));
  fs::remove(server_path_ + "/alice.failures");
  VisitHonestly(2);
}

TEST_F(StoredParties, UpdateThatDoesNotFitLeavesTheClientAsItWas) {
  VisitHonestly(2);
  const auto before = Files(client_path_);
  ++server_size_;
  const test::Outcome outcome = Visit(3, Spoiling(0));
  EXPECT_THAT(outcome.client_error, HasSubstr("bad update: it starts from"));
  EXPECT_EQ(Files(client_path_), before);
  VisitHonestly(3);
  EXPECT_EQ(facts_["update_inserted"], 1);
  EXPECT_EQ(facts_["base_phases"], 0);
}

TEST_F(StoredParties, InvalidElementChangesOnlyTheAccountAndCostsABasePhase) {
  VisitHonestly(2);
  auto before = Files(client_path_);
  // An answer is a scalar for each bit of the item, and then a point.
  constexpr uint64_t kPointOffset = kBlockBits * 32 + Channel::kHeaderBytes;
  EXPECT_THAT(Visit(3, Spoiling(kPointOffset)).client_error, HasSubstr("point"));
  auto after = Files(client_path_);
  EXPECT_NE(after.extract("account").mapped(), before.extract("account").mapped());
  EXPECT_EQ(after, before);
  VisitHonestly(3);
  EXPECT_EQ(facts_["base_phases"], 1);
  EXPECT_EQ(ServerAccount().queries, 4);
}

// A dishonest client claims whatever the server's restored account says.
TEST_F(StoredParties, ServerWithARestoredAccountDoesNotResume) {
  VisitHonestly(2);
  const AccountState earlier = ServerAccount();
  const std::string account = server_path_ + "/alice.account", seal = server_path_ + "/alice.seal";
  const std::string old_account = Contents(account), old_seal = Contents(seal);
  VisitHonestly(3);
  EXPECT_EQ(facts_["base_phases"], 0);
  std::ofstream(account) << old_account;
  std::ofstream(seal) << old_seal;
  Reply reply;
  Serve([&](const Session& session) {
    session.channel.Send(Greeting{.state = earlier, .wanted = 1});
    session.channel.Receive(reply);
  });
  EXPECT_EQ(reply.decision, Decision::kNewBasePhase);
  EXPECT_NE(reply.state.base, earlier.base);
}

TEST_F(StoredParties, CaveatsSayWhatStateReveals) {
  EXPECT_THAT(CaveatsWithState(protocol_), ::testing::Contains(HasSubstr("returning client")));
}

}  // namespace
}  // namespace upsi
