#include <gmock/gmock.h>

#include <set>
#include <thread>

#include "load/generator.h"

namespace upsi::load {
namespace {

std::set<Block> All(const ItemSet& items) {
  std::vector<Block> all(items.size());
  items.Read(0, all);
  return {all.begin(), all.end()};
}

std::vector<bool> Truth(const AddressBook& book, const std::set<Block>& server) {
  std::vector<bool> found;
  for (const Block item : book.items()) found.push_back(server.contains(item));
  return found;
}

TEST(AddressBook, NeverRepeatsAContactAndKnowsWhichTheServerHas) {
  for (const uint64_t server_size : {0, 1, 12, 1000}) {
    const SyntheticSets sets = {7, server_size, 10};
    Population population(sets, sets.Server());
    AddressBook book(population, 10, 1);
    EXPECT_EQ(book.Check(Truth(book, All(*sets.Server()))).members,
              std::min<uint64_t>(server_size, 5));
    std::set<Block> seen;
    for (size_t renewal = 0; renewal <= 20; ++renewal) {
      if (renewal > 0) book.Renew(3);
      seen.insert(book.items().begin(), book.items().end());
      const Answers answers = book.Check(Truth(book, All(*sets.Server())));
      EXPECT_EQ(answers.missed + answers.false_positives, 0);
    }
    EXPECT_EQ(seen.size(), 10 + 20 * 3);
  }
}

TEST(AddressBook, ClientsHaveTheirOwnContacts) {
  const SyntheticSets sets = {7, uint64_t{1} << 30, 100};
  Population population(sets, sets.Server());
  std::set<Block> seen;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const AddressBook book(population, 100, seed);
    seen.insert(book.items().begin(), book.items().end());
  }
  EXPECT_EQ(seen.size(), 1000);
}

TEST(AddressBook, CountsEveryMissAndEachFalsePositiveOnce) {
  const SyntheticSets sets = {7, 1000, 10};
  Population population(sets, sets.Server());
  AddressBook book(population, 10, 1);
  std::vector<bool> found = Truth(book, All(*sets.Server()));
  found[0] = false;
  found[1] = true;
  EXPECT_THAT(book.Check(found), testing::FieldsAre(5, 1, 5, 1));
  EXPECT_THAT(book.Check(found), testing::FieldsAre(5, 1, 0, 0));
  found[3] = true;
  EXPECT_THAT(book.Check(found), testing::FieldsAre(5, 1, 0, 1));
}

TEST(LoadPlan, PercentilesAreByNearestRank) {
  std::vector<double> values;
  for (int i = 200; i > 0; --i) values.push_back(i);
  EXPECT_EQ(Percentile(values, 0.5), 100);
  EXPECT_EQ(Percentile(values, 0.99), 198);
  EXPECT_EQ(Percentile({3, 1, 2}, 0.99), 3);
}

TEST(LoadPlan, EveryStretchHasItsShareOfReturningClients) {
  for (const double share : {0.0, 0.1, 0.5, 0.9, 1.0}) {
    double returning = 0;
    for (uint64_t number = 0; number < 1000; ++number) {
      returning += IsReturning(number, share) ? 1 : 0;
      EXPECT_NEAR(returning, share * static_cast<double>(number + 1), 0.501);
    }
  }
}

// A server that takes 20 ms to refuse each client.
Outcome AgainstABusyServer(const Plan& plan) {
  const SyntheticSets sets = {7, 10, 2};
  Population population(sets, sets.Server());
  const session::Connector refusing = [](const std::string&) -> std::unique_ptr<Transport> {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    throw service::RefusedError(service::Refusal::kBusy, "busy");
  };
  return Generator(plan, {.server = refusing}, population).Run();
}

TEST(Generator, AnOpenLoopKeepsItsScheduleWhenTheServerFallsBehind) {
  const Outcome outcome =
      AgainstABusyServer({.at_once = 1, .arrivals = 10, .seconds = 0.01, .contacts = 2});
  ASSERT_EQ(outcome.delays.size(), 10);
  EXPECT_GE(outcome.delays.back(), 9 * 0.02 - 0.01);
}

TEST(Generator, ArrivalsThatWaitTooLongAreGivenUp) {
  Outcome outcome =
      AgainstABusyServer({.at_once = 1, .arrivals = 10'000, .seconds = 0.01, .contacts = 2});
  EXPECT_LE(outcome.errors["refused: busy"], 52);
  EXPECT_EQ(outcome.errors["refused: busy"] + outcome.errors["not begun"], 10'000);
}

}  // namespace
}  // namespace upsi::load
