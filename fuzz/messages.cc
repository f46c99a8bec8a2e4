// Every message of every protocol. An honest run is recorded. Then one party plays one step again,
// and hears the fuzzer's bytes in the place of one message.

#include <future>
#include <iostream>

#include "choices.h"
#include "line.h"
#include "psi/optional_interfaces.h"
#include "target.h"
#include "workload/synthetic_sets.h"

namespace upsi::fuzz {
namespace {

constexpr uint64_t kServerSize = 24, kClientSize = 2, kUpdates = 2;
// The fuzzer's bytes lie over the start of a longer message, and leave the rest.
constexpr size_t kLongestInput = 4096;
// Of a step's messages of one length, so many are fuzzed.
constexpr size_t kAlike = 2;

enum Role : uint8_t { kClient, kServer, kSecondServer, kRoles };
enum Step : uint8_t { kMirror, kSetup, kMirrorChange, kUpdate, kBase, kEvaluate, kFind, kSteps };

// What a party hears in one step, on the two channels of its Session.
using Heard = std::array<Bytes, 2>;

struct Party {
  std::unique_ptr<PsiClient> client;
  std::unique_ptr<PsiServer> server;
  std::unique_ptr<SecondPsiServer> second;
};

class Run {
 public:
  explicit Run(Choice choice) {
    if (Protocol(choice).Offers("update") && !choice.settings.contains("psi.regions")) {
      choice.settings["psi.updates"] = kUpdates;
    }
    protocol_ = std::make_unique<Protocol>(choice);
    protocol_->LoadConstants();
    const SyntheticSets sets = {1, kServerSize, kClientSize, protocol_->options().regions};
    items_ = sets.Client();
    Meter meter;
    const std::shared_ptr<const ItemSet> set = sets.Server();
    database_ = protocol_->driver().Encrypt(*protocol_, *set, meter, {});
    database_->Preprocess(meter, 1);
    std::array<Party, kRoles> parties = {New(kClient), New(kServer), New(kSecondServer)};
    for (uint8_t step = 0; step < kSteps; ++step) {
      if (step == kMirrorChange && updates()) {
        AsInterface<UpdatableDatabase>(*database_)
            .Apply(SyntheticChange(sets, set, kUpdates, 0), meter, 1);
        database_->Preprocess(meter, 1);
      }
      Record(Step{step}, parties);
    }
  }

  const Heard& heard(Step step, Role role) const { return heard_[step][role]; }
  std::string Describe() const { return protocol_->Describe({"oprf", "lookup", "ot", "psi"}); }

  // The server's database has changed since its first steps, and an additional filter changes them.
  bool CanReplay(Step step, Role role) const {
    return role != kServer || step > kSetup || !protocol_->options().adds_filters;
  }

  // A new party goes through the steps that this one builds on, and then through this one.
  void Replay(Step step, Role role, const Heard& heard) {
    Party party = New(role);
    const bool has_two = protocol_->Offers("two-servers");
    if (step == kEvaluate && !saved_[role].empty()) {
      Channel file = FileOf(saved_[role]);
      Precomputed(party).Restore(file, kClientSize, 0);
    }
    for (uint8_t before = 0; before < step; ++before) {
      const bool is_oprf = before == kBase || before == kEvaluate;
      const bool is_needed = step == kEvaluate ? !is_oprf || saved_[role].empty()
                             : step == kBase   ? false
                                               : !is_oprf || (has_two && !protocol_->has_filter());
      if (is_needed && CanReplay(Step{before}, role))
        Play(Step{before}, role, party, heard_[before][role]);
    }
    Play(step, role, party, heard);
  }

 private:
  bool updates() const { return protocol_->options().updates > 0; }

  static Precomputation& Precomputed(Party& party) {
    return party.client ? AsInterface<StorableClient>(*party.client).precomputation()
                        : AsInterface<StorableServer>(*party.server).precomputation();
  }

  Party New(Role role) const {
    Reseed(role);
    const Driver& driver = protocol_->driver();
    return {
        role == kClient ? driver.NewClient(*protocol_, kServerSize) : nullptr,
        role == kServer ? database_->NewServer() : nullptr,
        role == kSecondServer && protocol_->Offers("two-servers")
            ? AsInterface<const TwoServerDriver>(driver).NewSecondServer(*protocol_, kServerSize)
            : nullptr};
  }

  void Record(Step step, std::array<Party, kRoles>& parties) {
    auto& [client, server, second] = heard_[step];
    auto first_line = RecordedPair({client.data(), server.data()});
    auto second_line = RecordedPair({&client[1], second.data()});
    auto between = RecordedPair({&server[1], &second[1]});
    const auto start = [&](Role role, Channel& main, Channel& other) {
      // A party that fails hangs up, so that the others do not wait for it.
      return std::async(std::launch::async, [&, role] {
        Channel own_main = std::move(main), own_other = std::move(other);
        try {
          Act(step, role, parties[role], own_main, own_other);
        } catch (const std::exception& error) {
          std::cerr << Describe() << ", step " << int{step} << ": " << error.what() << '\n';
          throw;
        }
      });
    };
    std::array acting = {start(kClient, first_line[0], second_line[0]),
                         start(kServer, first_line[1], between[0]),
                         start(kSecondServer, second_line[1], between[1])};
    for (std::future<void>& each : acting) each.get();
    if (step != kBase || !protocol_->Offers("stored-state")) return;
    for (const Role role : {kClient, kServer}) {
      saved_[role] = Written([&](Channel& file) { Precomputed(parties[role]).Save(file); });
    }
  }

  void Play(Step step, Role role, Party& party, const Heard& heard) {
    Playback main(heard[0]), other(heard[1]);
    Act(step, role, party, main.channel(), other.channel());
  }

  void Act(Step step, Role role, Party& party, Channel& main, Channel& other) {
    if ((step == kMirrorChange || step == kUpdate) && !updates()) return;
    Reseed(kRoles * (step + 1) + role);
    Meter meter;
    const Session session = {main, meter, 1, &other};
    if (step == kMirror || step == kMirrorChange) {
      if (party.server && protocol_->Offers("two-servers")) {
        AsInterface<MirroredDatabase>(*database_).Mirror(other);
      }
      if (party.second) party.second->Follow(other);
    } else if (party.client) {
      ActAsClient(step, *party.client, session);
    } else if (party.server) {
      if (step == kSetup) party.server->Setup(session);
      if (step == kUpdate) AsInterface<UpdatableServer>(*party.server).Update(session);
      if (step == kBase) party.server->Base(session, kClientSize);
      if (step == kEvaluate) party.server->Evaluate(session);
      if (step == kFind) party.server->Find(session);
    } else if (party.second && step == kFind) {
      party.second->Find(session);
    }
    main.Flush();
    other.Flush();
  }

  void ActAsClient(Step step, PsiClient& client, const Session& session) {
    if (step == kSetup) client.Setup(session);
    if (step == kUpdate) AsInterface<UpdatableClient>(client).Update(session);
    if (step == kBase) client.Base(session, kClientSize);
    if (step == kFind) client.Find(session, values_);
    if (step != kEvaluate) return;
    std::vector<Block> values = client.Evaluate(session, items_);
    if (values_.empty()) values_ = std::move(values);
  }

  std::unique_ptr<Protocol> protocol_;
  std::unique_ptr<Database> database_;
  std::vector<Block> items_, values_;
  std::array<std::array<Heard, kRoles>, kSteps> heard_;
  std::array<Bytes, kRoles> saved_;  // What the base phase left, which is faster than playing it.
};

void AddParsers(const std::shared_ptr<Run>& run, Step step, Role role, size_t channel,
                std::vector<Parser>& parsers) {
  if (!run->CanReplay(step, role)) return;
  const Bytes& stream = run->heard(step, role)[channel];
  std::map<uint64_t, size_t> seen;
  for (size_t at = 0; at < stream.size();) {
    uint64_t length = 0;
    std::memcpy(&length, &stream[at], sizeof(length));
    const size_t size = std::min(Channel::kHeaderBytes + length, kLongestInput);
    const auto replay = [=](ByteView bytes) {
      Heard heard = run->heard(step, role);
      const auto place =
          heard[channel].erase(heard[channel].begin() + at, heard[channel].begin() + at + size);
      heard[channel].insert(place, bytes.begin(), bytes.end());
      run->Replay(step, role, heard);
    };
    if (seen[length]++ < kAlike) {
      parsers.push_back({run->Describe() + ", step " + std::to_string(step) + ", role " +
                             std::to_string(role) + ", byte " + std::to_string(at),
                         replay,
                         {Bytes(&stream[at], &stream[at] + size)}});
    }
    at += Channel::kHeaderBytes + length;
  }
}

}  // namespace

std::vector<Parser> Parsers() {
  std::vector<Parser> parsers;
  for (const Choice& choice : Choices()) {
    const auto run = std::make_shared<Run>(choice);
    for (uint8_t step = 0; step < kSteps; ++step) {
      for (uint8_t role = 0; role < kRoles; ++role) {
        for (const size_t channel : {0, 1})
          AddParsers(run, Step{step}, Role{role}, channel, parsers);
      }
    }
  }
  return parsers;
}

}  // namespace upsi::fuzz
