// A client and two servers, for the tests of PIR.
#pragma once

#include <memory>
#include <vector>

#include "psi/optional_interfaces.h"
#include "psi/protocol.h"
#include "testing/support.h"
#include "workload/synthetic_sets.h"

namespace upsi::test {

struct ThreeOutcomes {
  std::string first_error;
  std::string second_error;
  std::string client_error;
};

// Runs the three at once, each with a channel to both others. `tampers` see what the client sends
// to the first and to the second server.
ThreeOutcomes RunThree(const Party& first, const Party& second, const Party& client,
                       const std::array<Tamper, 2>& tampers = {});

// A protocol with its database on both servers, and a client that has been through the setup.
class TwoServers {
 public:
  TwoServers(const Choice& choice, const SyntheticSets& sets);

  void Apply(const SetChange& change);
  void Mirror();
  ThreeOutcomes Update();

  // The whole online phase. `found` is left empty if the client fails.
  ThreeOutcomes Query(std::span<const Block> items, const std::array<Tamper, 2>& tampers = {});

  Protocol protocol;
  std::unique_ptr<Database> database;
  std::unique_ptr<PsiServer> first;
  std::unique_ptr<SecondPsiServer> second;
  std::unique_ptr<PsiClient> client;
  std::vector<bool> found;
};

void ExpectNoErrors(const ThreeOutcomes& outcomes);

}  // namespace upsi::test
