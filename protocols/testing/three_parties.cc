#include "testing/three_parties.h"

#include <future>

namespace upsi::test {

ThreeOutcomes RunThree(const Party& first, const Party& second, const Party& client,
                       const std::array<Tamper, 2>& tampers) {
  constexpr double kTimeoutSeconds = 120;
  std::pair<Descriptor, Descriptor> between = SocketPair();
  const auto serving = [](const Party& server, Descriptor& end, const char* other) {
    return [&server, &end, other](const Session& session) {
      Channel channel(std::move(end), other, kTimeoutSeconds);
      server({session.channel, session.meter, session.threads, &channel});
      channel.Flush();
    };
  };
  Outcome with_second;
  const Outcome with_first = RunParties(
      serving(first, between.first, "the second server"),
      [&](const Session& outer) {
        with_second = RunParties(serving(second, between.second, "the first server"),
                                 [&](const Session& inner) {
                                   // Its connection to the first server has to close too if it
                                   // fails.
                                   Channel to_first = std::move(outer.channel);
                                   client({to_first, outer.meter, outer.threads, &inner.channel});
                                   to_first.Flush();
                                 },
                                 {.to_server = tampers[1]});
      },
      {.server_threads = 2, .client_threads = 2, .to_server = tampers[0]});
  return {with_first.server_error, with_second.server_error, with_second.client_error};
}

TwoServers::TwoServers(const Choice& choice, const SyntheticSets& sets) : protocol(choice) {
  protocol.LoadConstants();
  Meter meter;
  database = protocol.driver().Encrypt(protocol, *sets.Server(), meter, {});
  database->Preprocess(meter, 1);
  first = database->NewServer();
  second = AsInterface<const TwoServerDriver>(protocol.driver())
               .NewSecondServer(protocol, sets.server_size);
  client = protocol.driver().NewClient(protocol, sets.server_size);
  Mirror();
  RunHonestly([&](const Session& session) { first->Setup(session); },
              [&](const Session& session) { client->Setup(session); });
}

void TwoServers::Apply(const SetChange& change) {
  Meter meter;
  AsInterface<UpdatableDatabase>(*database).Apply(change, meter, 1);
  database->Preprocess(meter, 1);
}

void TwoServers::Mirror() {
  RunHonestly(
      [&](const Session& session) {
        AsInterface<MirroredDatabase>(*database).Mirror(session.channel);
      },
      [&](const Session& session) { second->Follow(session.channel); });
}

ThreeOutcomes TwoServers::Update() {
  return RunThree(
      [&](const Session& session) { AsInterface<UpdatableServer>(*first).Update(session); },
      [](const Session& /*session*/) {},
      [&](const Session& session) { AsInterface<UpdatableClient>(*client).Update(session); });
}

ThreeOutcomes TwoServers::Query(std::span<const Block> items,
                                const std::array<Tamper, 2>& tampers) {
  found.clear();
  std::vector<Block> values;
  RunHonestly(
      [&](const Session& session) {
        first->Base(session, items.size());
        first->Evaluate(session);
      },
      [&](const Session& session) {
        client->Base(session, items.size());
        values = client->Evaluate(session, items);
      });
  return RunThree([&](const Session& session) { first->Find(session); },
                  [&](const Session& session) { second->Find(session); },
                  [&](const Session& session) { found = client->Find(session, values); }, tampers);
}

void ExpectNoErrors(const ThreeOutcomes& outcomes) {
  EXPECT_EQ(outcomes.first_error + outcomes.second_error + outcomes.client_error, "");
}

}  // namespace upsi::test
