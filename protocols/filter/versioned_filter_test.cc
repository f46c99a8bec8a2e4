#include "filter/versioned_filter.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "testing/filters.h"

namespace upsi {
namespace {

using test::FilterForm;
using test::Found;

template <class Side>
Bytes Saved(const Side& side) {
  const test::Tape tape;
  Channel channel = tape.Open();
  side.Save(channel);
  return tape.Contents();
}

// Runs a party whose peer has said `heard`, and returns what the party says.
Bytes Converse(ByteView heard, const test::Party& party) {
  auto [near, far] = test::SocketPair();
  EXPECT_EQ(write(far.get(), heard.data(), heard.size()), heard.size());
  shutdown(far.get(), SHUT_WR);
  Channel channel(std::move(near), "the peer", 60);
  Meter meter;
  party({channel, meter, 1});
  channel.Flush();
  Bytes said(size_t{1} << 16);
  said.resize(std::max<ssize_t>(0, recv(far.get(), said.data(), said.size(), MSG_DONTWAIT)));
  return said;
}

// A server with the set that its filter stands for.
class Updates : public ::testing::TestWithParam<FilterForm> {
 protected:
  void Start(size_t items) {
    set_ = random_.Blocks(items);
    server_ = std::make_unique<VersionedFilter>(*scheme_, items, Fill());
  }

  VersionedFilter::Fill Fill() const {
    return [this](Filter& filter) { filter.Insert(set_, 1); };
  }

  void Change(size_t erased, size_t inserted) {
    Changes changes = {.inserted = random_.Blocks(inserted)};
    while (changes.erased.size() < erased) {
      std::swap(set_[random_.Between(0, set_.size() - 1)], set_.back());
      changes.erased.push_back(set_.back());
      set_.pop_back();
    }
    // Some come back, at once or later, and some are there twice.
    gone_.insert(gone_.end(), changes.erased.begin(), changes.erased.end());
    if (inserted > 2 && !gone_.empty())
      changes.inserted[0] = gone_[random_.Between(0, gone_.size() - 1)];
    set_.insert(set_.end(), changes.inserted.begin(), changes.inserted.end());
    server_->Apply(changes, Fill(), 1);
  }

  void Restart(ByteView saved) {
    Channel channel = test::Tape(saved).Open();
    server_ = std::make_unique<VersionedFilter>(*scheme_, channel);
  }

  FilterCopy Download() const {
    FilterCopy copy(*scheme_, 1 << 20);
    test::RunHonestly([&](const Session& session) { server_->ServeDownload(session); },
                      [&](const Session& session) { copy.Download(session); });
    return copy;
  }

  // Returns the client's facts, and as "bytes" what it received.
  std::map<std::string, uint64_t> Update(FilterCopy& copy) const {
    std::map<std::string, uint64_t> facts;
    test::RunHonestly([&](const Session& session) { server_->ServeUpdate(session); },
                      [&](const Session& session) {
                        copy.Update(session);
                        facts = session.meter.facts;
                        facts["bytes"] = session.channel.TakeCounts().received;
                      });
    return facts;
  }

  Bytes AnswerTo(const FilterCopy& copy) const {
    const FilterVersion held = copy.state().version;
    return Converse(AsBytes(std::array<uint64_t, 3>{sizeof(held), held.number, held.stamp}),
                    [&](const Session& session) { server_->ServeUpdate(session); });
  }

  static void Feed(FilterCopy& copy, ByteView answer) {
    Converse(answer, [&](const Session& session) { copy.Update(session); });
  }

  // Two cuckoo filters can hold the same in different slots, so this compares what they hold.
  void ExpectAsDownloaded(const FilterCopy& copy) {
    const FilterCopy fresh = Download();
    EXPECT_EQ(copy.state().version, fresh.state().version);
    EXPECT_EQ(copy.state().items, set_.size());
    EXPECT_EQ(Found(copy.filter(), set_), set_.size());
    EXPECT_EQ(copy.filter().Contains(gone_), fresh.filter().Contains(gone_));
    if (GetParam().name != "cuckoo") {
      EXPECT_TRUE(Saved(copy) == Saved(fresh));
      return;
    }
    const auto emptied = scheme_->NewOfSize(copy.state().size);
    Channel channel = test::Tape(test::Compress(copy.filter())).Open();
    Meter meter;
    emptied->Receive(channel, meter);
    for (const Block value : set_) ASSERT_TRUE(emptied->Erase(value));
    EXPECT_TRUE(test::Compress(*emptied) == test::Compress(*scheme_->NewOfSize(copy.state().size)));
  }

  size_t IfErasable(size_t count) const { return scheme_->Plan(1).can_erase ? count : 0; }

  test::Random random_{1};
  std::unique_ptr<FilterScheme> scheme_ = test::MakeFilter(GetParam().name, GetParam().values);
  std::vector<Block> set_, gone_;
  std::unique_ptr<VersionedFilter> server_;
};

TEST_P(Updates, ClientsOfAnyAgeFollowALongHistoryAcrossRestarts) {
  Start(0);
  std::vector<FilterCopy> copies;
  while (copies.size() < 3) copies.push_back(Download());
  std::array<int, 2> by_downloads = {};
  for (size_t step = 1; step <= 400 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const size_t erased = random_.Between(0, std::min<size_t>(set_.size(), step < 300 ? 6 : 20));
    Change(step % 10 == 0 ? erased : IfErasable(erased), random_.Between(0, 10));
    if (step % 37 == 0) Restart(Saved(*server_));
    for (size_t i = 0; i < copies.size(); ++i) {
      if (random_.Between(0, std::array{2, 10, 80}[i]) != 0) continue;
      Channel saved = test::Tape(Saved(copies[i])).Open();
      if (step % 2 == 0) copies[i].Load(saved);
      ++by_downloads.at(Update(copies[i]).at("update_downloads"));
      ExpectAsDownloaded(copies[i]);
    }
  }
  EXPECT_GT(by_downloads[0], 50);
  EXPECT_GT(by_downloads[1], 3);
}

TEST_P(Updates, SendOnlyTheNetChangesAtTheirPlannedBits) {
  Start(5000);
  FilterCopy copy = Download();
  EXPECT_EQ(Update(copy).at("bytes"), 56);
  Change(IfErasable(8), 0);
  Change(0, 2);
  const std::vector<Block> passing = random_.Blocks(IfErasable(5));
  server_->Apply({.inserted = passing}, Fill(), 1);
  server_->Apply({.erased = passing}, Fill(), 1);
  const auto facts = Update(copy);
  EXPECT_EQ(facts.at("update_erased"), IfErasable(8));
  EXPECT_EQ(facts.at("update_inserted"), 2);
  EXPECT_EQ(facts.at("bytes"),
            ExpectedUpdateTraffic(scheme_->Plan(5000), IfErasable(8) + 2).to_client + 16);
  ExpectAsDownloaded(copy);
}

TEST_P(Updates, GiveWayToADownloadThatIsCheaper) {
  Start(300);
  FilterCopy copy = Download();
  const size_t unchanged = Saved(*server_).size();
  for (int i = 0; i < 50; ++i) Change(30, 30);
  EXPECT_EQ(Update(copy).at("update_downloads"), 1);
  EXPECT_LT(Saved(*server_).size(), 20 * unchanged);
  ExpectAsDownloaded(copy);
}

TEST_P(Updates, AFilterThatFillsUpIsRebuiltAndLosesNothing) {
  Start(200);
  FilterCopy copy = Download();
  Change(0, scheme_->Plan(200).most_items - 200);
  EXPECT_EQ(server_->state().size.doublings, 0);
  const double full_rate = server_->FalsePositiveRate();

  const Bytes before = Saved(*server_);
  const auto failing = [](Filter& /*filter*/) { throw UsageError("unreadable"); };
  EXPECT_ERROR(server_->Apply({.inserted = {Block{}}}, failing, 1), UsageError, "unreadable");
  EXPECT_TRUE(Saved(*server_) == before);

  Change(0, 1);
  EXPECT_EQ(server_->state().size.doublings, 1);
  EXPECT_LT(server_->FalsePositiveRate(), full_rate);
  Change(0, 5000);
  EXPECT_LE(server_->FalsePositiveRate(), 1.01 * full_rate);
  EXPECT_EQ(Update(copy).at("update_downloads"), 1);
  ExpectAsDownloaded(copy);
}

TEST_P(Updates, AServerThatWentBackToABackupSendsADownload) {
  Start(2000);
  const Bytes backup = Saved(*server_);
  const std::vector<Block> backed_up = set_;
  Change(0, 2);
  FilterCopy copy = Download();
  Restart(backup);
  set_ = backed_up;
  Change(0, 2);
  ASSERT_EQ(copy.state().version.number, server_->state().version.number);
  EXPECT_EQ(Update(copy).at("update_downloads"), 1);
  ExpectAsDownloaded(copy);
}

TEST_P(Updates, OneForAnotherVersionIsRefused) {
  Start(2000);
  FilterCopy old = Download();
  Change(0, 2);
  FilterCopy newer = Download();
  Change(0, 2);
  const Bytes before = Saved(old), answer = AnswerTo(newer);
  EXPECT_ERROR(Feed(old, answer), ProtocolError, "starts from version 1 (");
  EXPECT_TRUE(Saved(old) == before);
  Feed(newer, answer);
  EXPECT_ERROR(Feed(newer, answer), ProtocolError, "the client's filter is at version 2 (");
  ExpectAsDownloaded(newer);

  FilterCopy empty(*scheme_, 1 << 20);
  EXPECT_ERROR(Feed(empty, answer), UsageError, "has no filter");
}

TEST_P(Updates, WhateverIsRefusedLeavesTheClientAsItWas) {
  Start(400);
  FilterCopy copy = Download();
  const Bytes before = Saved(copy);
  Change(IfErasable(3), 2);
  const Bytes answer = AnswerTo(copy);
  ASSERT_LT(answer.size(), 400);

  std::string errors;
  for (size_t bit = 0; bit < 8 * answer.size(); ++bit) {
    Bytes damaged = answer;
    damaged[bit / 8] ^= 1 << (bit % 8);
    try {
      Feed(copy, damaged);  // Another valid update, which only an authenticated channel prevents.
      Channel saved = test::Tape(before).Open();
      copy.Load(saved);
    } catch (const ProtocolError& error) {
      errors += error.what();
      ASSERT_TRUE(Saved(copy) == before) << error.what();
    }
  }
  for (const char* cause : {"starts from", "more than the filter can", "a later version"}) {
    EXPECT_THAT(errors, ::testing::HasSubstr(cause));
  }
  EXPECT_EQ(errors.find("does not hold") != std::string::npos, IfErasable(1) == 1);
  EXPECT_EQ(errors.find("out of range") != std::string::npos,
            scheme_->Plan(400).change_bits != kBlockBits);

  Change(0, 400);
  for (const Bytes& whole : {answer, AnswerTo(copy)}) {
    for (size_t cut = 0; cut < whole.size(); cut += 1 + cut / 100) {
      EXPECT_THROW(Feed(copy, std::span(whole).first(cut)), ProtocolError);
    }
  }
  EXPECT_TRUE(Saved(copy) == before);
}

TEST_P(Updates, AFilterLargerThanTheSetNeedsIsRefused) {
  const auto load = [&](uint64_t largest_set) {
    Channel saved = test::Tape(Saved(*server_)).Open();
    FilterCopy(*scheme_, largest_set).Load(saved);
  };
  Start(100);
  load(100);
  EXPECT_ERROR(load(99), ProtocolError, "too large for a set of 99 items");
  Change(0, scheme_->Plan(100).most_items - 99);
  load(set_.size());
  EXPECT_ERROR(load(set_.size() - 1), ProtocolError, "too large for a set");
}

TEST_P(Updates, TheServerRefusesToEraseWhatItDoesNotHold) {
  Start(100);
  const Bytes before = Saved(*server_);
  for (const size_t count : {IfErasable(50), size_t{101}}) {
    if (count == 0) continue;
    const std::vector<Block> copies(count, set_[0]);
    EXPECT_ERROR(server_->Apply({.erased = copies}, Fill(), 1), UsageError, "not in the server's");
    EXPECT_TRUE(Saved(*server_) == before);
  }
}

TEST_P(Updates, AMalformedStoredServerIsRefused) {
  Start(400);
  Change(0, 2);
  const Bytes intact = Saved(*server_);
  for (size_t cut = 0; cut < intact.size(); cut += 7) {
    EXPECT_THROW(Restart(std::span(intact).first(cut)), ProtocolError);
  }
  const auto with = [&](size_t offset, uint8_t byte) {
    Bytes damaged = intact;
    damaged[Channel::kHeaderBytes + offset] = byte;
    Restart(damaged);
  };
  EXPECT_ERROR(with(offsetof(FilterState, version.number), 9), ProtocolError, "log does not lead");
  EXPECT_ERROR(with(offsetof(FilterState, size.doublings), 1), ProtocolError, "agreed shape");
  EXPECT_ERROR(with(offsetof(FilterState, size.doublings), 60), ProtocolError, "more than 2^42");
  EXPECT_ERROR(with(offsetof(FilterState, items) + 3, 1), ProtocolError, "more items than");
}

INSTANTIATE_TEST_SUITE_P(
    Filters, Updates,
    ::testing::Values(
        FilterForm{"cuckoo", "cuckoo"},
        // Items share tags and buckets, and some are stashed.
        FilterForm{"cuckoo_short_tags",
                   "cuckoo",
                   {{"tag_bits", uint64_t{4}}, {"bucket_size", uint64_t{1}}}},
        FilterForm{"bloom", "bloom"},
        FilterForm{"bloom_positions", "bloom", {{"fpr", 1e-3}, {"update_form", "positions"}}},
        FilterForm{"counting", "counting-bloom", {{"fpr", 1e-4}}},
        FilterForm{"counting_overflows",
                   "counting-bloom",
                   {{"fpr", 0.02}, {"counter_bits", uint64_t{2}}}}),
    ::testing::PrintToStringParamName());

class NoUpdates : public Updates {};

TEST_P(NoUpdates, ACurrentCopyStaysAsItIs) {
  Start(400);
  FilterCopy copy = Download();
  EXPECT_EQ(Update(copy).at("update_downloads"), 0);
  ExpectAsDownloaded(copy);
}

TEST_P(NoUpdates, AnUpdateWithChangesIsRefused) {
  Start(400);
  Change(1, 0);  // Makes room, so that the filter is not simply full.
  FilterCopy copy = Download();
  const FilterVersion held = copy.state().version;
  const std::array<uint64_t, 7> insertion = {48, held.number, held.stamp, held.number + 1, 0, 0, 1};
  EXPECT_ERROR(Feed(copy, AsBytes(insertion)), ProtocolError, "more than the filter can");
  ExpectAsDownloaded(copy);
}

TEST_P(NoUpdates, AStoredServerWithALogIsRefused) {
  Start(400);
  Bytes saved = Saved(*server_);
  saved[saved.size() - sizeof(uint64_t)] = 1;  // The number of steps in the log.
  EXPECT_ERROR(Restart(saved), ProtocolError, "takes no updates");
}

INSTANTIATE_TEST_SUITE_P(Filters, NoUpdates, ::testing::Values(FilterForm{"ribbon", "ribbon"}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace upsi
