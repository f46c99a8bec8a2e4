// Whole runs as an application would make them: linked to libupsi alone, over its own transport.

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>

#include "lookup/bucket_lookup.h"
#include "session/client.h"
#include "session/library.h"
#include "session/second_server.h"
#include "session/server.h"
#include "testing/support.h"
#include "testing/temporary_folder.h"

namespace upsi::session {
namespace {

using ::testing::ElementsAre;

// One direction of a connection in memory.
struct ByteQueue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<uint8_t> bytes;
  bool closed = false;
};

class MemoryTransport final : public Transport {
 public:
  MemoryTransport(ByteQueue& in, ByteQueue& out) : in_(in), out_(out) {}

  ~MemoryTransport() override {
    const std::scoped_lock lock(out_.mutex);
    out_.closed = true;
    out_.changed.notify_all();
  }

  void Write(ByteView bytes) override {
    const std::scoped_lock lock(out_.mutex);
    out_.bytes.insert(out_.bytes.end(), bytes.begin(), bytes.end());
    out_.changed.notify_all();
  }

  void Read(std::span<uint8_t> bytes) override {
    std::unique_lock lock(in_.mutex);
    in_.changed.wait_for(lock, std::chrono::seconds(60),
                         [&] { return in_.closed || in_.bytes.size() >= bytes.size(); });
    if (in_.bytes.size() < bytes.size()) throw ProtocolError("the peer closed or stalled");
    std::copy_n(in_.bytes.begin(), bytes.size(), bytes.begin());
    in_.bytes.erase(in_.bytes.begin(), in_.bytes.begin() + bytes.size());
  }

 private:
  ByteQueue &in_, &out_;
};

// Up to three connections between two parties.
class MemoryLink {
 public:
  Connector End(size_t side) {
    return [this, side](const std::string& /*peer*/) {
      auto& pair = queues_.at(opened_[side]++);
      return std::make_unique<MemoryTransport>(pair[side], pair[1 - side]);
    };
  }

 private:
  std::array<std::array<ByteQueue, 2>, 3> queues_;
  std::array<size_t, 2> opened_ = {};
};

std::vector<Block> Numbers(uint64_t first, uint64_t end) {
  std::vector<Block> items;
  for (uint64_t n = first; n < end; ++n) items.push_back({n, 0});
  return items;
}

// A one-server lookup whose hint is a copy of the table. The server makes that copy in Preprocess,
// and the client's result is right only if the copy is of the current table.
std::atomic<int> preprocessed_whole = 0, preprocessed_edits = 0;

class CopyServer final : public TableServer {
 public:
  void Preprocess(const Records& table, const EditList& edits, Meter& meter,
                  size_t /*threads*/) override {
    const ScopedTimer timer(meter, "copy");
    ++(edits ? preprocessed_edits : preprocessed_whole);
    copy_.assign(table.bytes.begin(), table.bytes.end());
  }

  void SendHints(const Session& session, const Records& /*table*/) const override {
    session.channel.Send(copy_);
  }

  void AnswerAll(const Records& /*table*/, uint64_t /*reads*/, ByteView /*queries*/,
                 std::span<uint8_t> /*answers*/, Meter& /*meter*/, size_t /*threads*/,
                 const AnswersReady& /*ready*/) const override {}

 private:
  Bytes copy_;
};

class CopyReader final : public TableReader, public StorableHints {
 public:
  CopyReader(const Session& session, BucketShape shape)
      : bytes_(shape.bucket_bytes), copy_(shape.buckets * bytes_) {
    session.channel.Receive(copy_);
  }

  void Ask(const Session& /*session*/, std::span<const uint32_t> buckets,
           const PerServer<std::span<uint8_t>>& queries) override {
    EXPECT_EQ(queries.size(), 1);
    asked_.clear();
    for (const uint32_t bucket : buckets) {
      std::copy_n(&copy_[bucket * bytes_], bytes_, std::back_inserter(asked_));
    }
  }

  Bytes Read(const PerServer<ByteView>& /*answers*/) override { return asked_; }

  void Edit(const std::vector<BucketEdits>& batches, size_t /*threads*/) override {
    for (const BucketEdits& batch : batches) {
      for (size_t i = 0; i < batch.buckets.size(); ++i) {
        XorRecord(&copy_[batch.buckets[i] * bytes_], &batch.differences[i * bytes_], bytes_);
      }
    }
  }

  void SaveHints(Channel& file) const override { file.Send(copy_); }

 private:
  size_t bytes_;
  Bytes copy_, asked_;
};

struct CopyLookup : BucketLookup {
  explicit CopyLookup(const Settings& /*settings*/) {}

  Sizes MessageSizes(uint64_t /*buckets*/, size_t /*bytes*/, uint64_t /*reads*/) const override {
    return {1, 1};
  }
  bool has_hints() const override { return true; }
  std::unique_ptr<TableServer> NewTableServer() const override {
    return std::make_unique<CopyServer>();
  }
  std::unique_ptr<TableReader> NewTableReader(const Session& session,
                                              BucketShape shape) const override {
    return std::make_unique<CopyReader>(session, shape);
  }
};

struct ResentCopyLookup final : CopyLookup {
  using CopyLookup::CopyLookup;
  bool edits_hints() const override { return false; }
};

const Registration<Lookup, ResentCopyLookup> kResentCopy({.name = "resent-copy",
                                                          .summary = "for tests",
                                                          .needs = {"filter", "buckets"}});
const Registration<Lookup, CopyLookup> kCopy({.name = "copy",
                                              .summary = "for tests",
                                              .needs = {"filter", "buckets"}});

// The server has the numbers below 40, and the client 38 to 41. An update adds 41.
class Discovery {
 public:
  explicit Discovery(Choice choice) : protocol(WithLongTags(std::move(choice))) {
    StartLibrary();
    protocol.LoadConstants();
    preprocessed_whole = preprocessed_edits = 0;
  }

  // Returns what the client found. Throws what the client throws.
  std::vector<bool> Run() {
    MemoryLink to_first, to_second, between;
    auto first = std::async(std::launch::async, [&] {
      Server server(protocol, server_options, inputs, to_first.End(0), between.End(0));
      std::vector<Block> changed = Numbers(0, 40);
      changed.push_back({41, 0});
      server.QueueChange({{changed.back()}, {}, DistinctItems(changed)});
      for (server_steps.clear(), copied_in.clear(); !server.done();) {
        server_steps.emplace_back(NameOf(server.next()));
        server.RunNext();
        if (server.meter().timers.contains("copy")) copied_in.push_back(server_steps.back());
      }
      database = server.shared_database();
    });
    auto second = std::async(std::launch::async, [&] {
      if (!protocol.Offers("two-servers")) return;
      SecondServer(protocol, server_options, to_second.End(0), between.End(1)).Run();
    });
    Client client(protocol, client_options, Numbers(38, 42), to_first.End(1), to_second.End(1));
    client.Run();
    first.get();
    second.get();
    facts = client.meter().facts;
    return client.found();
  }

  void KeepStateIn(const test::TemporaryFolder& folder) {
    server_options.state = folder / "server";
    client_options.state = folder / "client";
  }

  Protocol protocol;
  Options server_options = {.server_size = 40, .client_size = 4};
  Options client_options = server_options;
  ServerInputs inputs = {.items = DistinctItems(Numbers(0, 40))};
  std::shared_ptr<Database> database;
  std::vector<std::string> server_steps, copied_in;
  std::map<std::string, uint64_t> facts;  // The client's.

 private:
  static Choice WithLongTags(Choice choice) {
    if (choice.oprf != "pir-psi") choice.settings["filter.tag_bits"] = uint64_t{60};
    return choice;
  }
};

const std::vector<bool> kBefore = {true, true, false, false}, kAfter = {true, true, false, true};

Choice WithUpdate(const std::string& lookup, const std::string& method = "in-place") {
  return {.oprf = "oprf-ristretto255",
          .lookup = lookup,
          .settings = {{"psi.updates", uint64_t{1}}, {"psi.update_method", method}}};
}

TEST(Session, FindsTheIntersectionWithEveryDriverStreamedOrNot) {
  for (const Choice& choice : {Choice{.oprf = "gc-aes"}, Choice{.oprf = "gc-aes", .lookup = "dpf"},
                               Choice{.oprf = "ecc-dh"}, Choice{.oprf = "pir-psi"}}) {
    for (const bool streamed : {false, true}) {
      Discovery run(choice);
      run.server_options.streamed = run.client_options.streamed = streamed;
      EXPECT_EQ(run.Run(), kBefore) << choice.oprf;
    }
  }
}

TEST(Session, FollowsAChangeByEitherMethod) {
  for (const char* method : {"in-place", "additional"}) {
    for (const char* lookup : {"download", "copy", "checklist"}) {
      EXPECT_EQ(Discovery(WithUpdate(lookup, method)).Run(), kAfter) << lookup << ", " << method;
    }
  }
}

TEST(Session, RunsTheStepsInTheDocumentedOrder) {
  Discovery two_servers(WithUpdate("dpf"));
  two_servers.Run();
  EXPECT_THAT(two_servers.server_steps,
              ElementsAre("server_setup", "mirror", "connect", "base", "setup", "online", "change",
                          "mirror", "update", "recheck"));
  const test::TemporaryFolder folder;
  Discovery stored({.oprf = "oprf-ristretto255"});
  stored.KeepStateIn(folder);
  stored.Run();
  EXPECT_THAT(stored.server_steps, ElementsAre("load", "server_setup", "connect", "base", "setup",
                                               "update", "online", "store"));
}

TEST(Session, HandshakeComparesTheCallersContext) {
  Discovery run({.oprf = "naive-hash"});
  run.server_options.context = run.client_options.context = {1, 2};
  EXPECT_EQ(run.Run(), kBefore);
  run.client_options.context = {1, 3};
  EXPECT_ERROR(run.Run(), ProtocolError, "the server has other parts, parameters or sets");
}

TEST(Session, EnforcesTheQueryLimitWithoutStoredState) {
  const auto with_limit = [](uint64_t limit) {
    return Discovery({.oprf = "ecc-dh", .settings = {{"psi.query_limit", limit}}}).Run();
  };
  EXPECT_EQ(with_limit(4), kBefore);
  EXPECT_ERROR(with_limit(3), ProtocolError, "closed");
}

TEST(Session, NamesAFeatureThatTheDriverLacks) {
  Discovery run({.oprf = "pir-psi"});
  run.Run();
  EXPECT_ERROR(AsInterface<UpdatableDatabase>(*run.database), UsageError, "not support updates");
}

TEST(Preprocessing, RunsOnceForAllClientsAndAgainForALoadedDatabase) {
  Discovery run({.oprf = "oprf-ristretto255", .lookup = "copy"});
  EXPECT_EQ(run.Run(), kBefore);
  EXPECT_THAT(run.copied_in, ElementsAre("server_setup"));
  run.inputs.load_database = [&] { return run.database; };
  EXPECT_EQ(run.Run(), kBefore);
  EXPECT_EQ(preprocessed_whole + preprocessed_edits, 1);

  run.inputs.load_database = [&] {
    ByteQueue saved;
    Channel file(std::make_unique<MemoryTransport>(saved, saved), "the cache");
    run.database->Save(file);
    return run.protocol.driver().Load(run.protocol, file);
  };
  EXPECT_EQ(run.Run(), kBefore);
  EXPECT_THAT(run.copied_in, ElementsAre("server_setup"));
  EXPECT_EQ(preprocessed_whole, 2);
}

TEST(Preprocessing, RunsAgainAfterAChangeAndGetsItsEdits) {
  Discovery run(WithUpdate("copy"));
  EXPECT_EQ(run.Run(), kAfter);
  EXPECT_THAT(run.copied_in, ElementsAre("server_setup", "change"));
  EXPECT_EQ(preprocessed_whole, 1);
  EXPECT_EQ(preprocessed_edits, 1);
  EXPECT_EQ(run.facts.at("update_downloads"), 0);
}

TEST(Preprocessing, GivesTheNewHintToAClientThatCannotEditItsOwn) {
  Discovery run(WithUpdate("resent-copy"));
  EXPECT_EQ(run.Run(), kAfter);
  EXPECT_EQ(run.facts.at("update_downloads"), 1);
}

TEST(Preprocessing, RunsOnceInTheServerSetupOfAStoredDatabase) {
  const test::TemporaryFolder folder;
  Discovery run({.oprf = "oprf-ristretto255", .lookup = "copy"});
  run.KeepStateIn(folder);
  for (const uint64_t size : {40, 40, 41, 41}) {
    preprocessed_whole = 0;
    run.inputs.items = DistinctItems(Numbers(0, size));
    EXPECT_THAT(run.Run(), ElementsAre(true, true, size == 41, false));
    EXPECT_THAT(run.copied_in, ElementsAre("server_setup"));
    EXPECT_EQ(preprocessed_whole, 1);
  }
}

}  // namespace
}  // namespace upsi::session
