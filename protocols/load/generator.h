// Drives a long-running server from simulated clients, each on a thread of its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "load/address_book.h"
#include "service/client.h"

namespace upsi::load {

struct Plan {
  // The most discoveries that are under way at once.
  size_t at_once = 1;
  // With 0 the loop is closed: each of the `at_once` clients begins a discovery when its last has
  // ended. Otherwise it is open, and this many arrive at random times, as in a Poisson process.
  uint64_t arrivals = 0;
  // Discoveries begin within this time. All that began run to their end.
  double seconds = 1;
  size_t contacts = 0;
  // The share of the discoveries that are a returning client's, and its new contacts in each.
  double returning = 0;
  size_t new_contacts = 0;
  // The returning clients, who take turns, and a folder for their state, which the caller removes.
  size_t stored_clients = 0;
  std::string folder = {};
  uint64_t seed = 0;
};

struct Outcome {
  // From the start until the last discovery had ended, and at least Plan::seconds.
  double seconds = 0;
  // For each discovery that succeeded, from its arrival to its result.
  std::vector<double> latencies;
  // For each arrival, how long it waited for a thread or a stored client.
  std::vector<double> delays;
  // Summed over the threads: the time in which they could have run, but had no core.
  double seconds_without_core = 0;

  // Of the discoveries that succeeded.
  uint64_t returning = 0;
  uint64_t evaluated = 0;
  uint64_t sent = 0;
  uint64_t received = 0;
  double own_seconds = 0;  // What the clients did not spend on connecting, reading and writing.

  std::map<std::string, uint64_t> errors;  // By kind.
  std::string first_error;
  // To the first server.
  uint64_t most_connections = 0;
  double connection_seconds = 0;
  // Those of Prepare too.
  Answers answers;
};

// The least value that `share` of the values do not exceed, or 0 if there are none.
double Percentile(std::vector<double> values, double share);

// Whether the discovery with this number is a returning client's. They are evenly spread.
bool IsReturning(uint64_t number, double share);

class Generator {
 public:
  // `client` is for all clients, and has no state. The population must outlive the generator.
  // Throws UsageError if the plan contradicts itself.
  Generator(Plan plan, service::ClientOptions client, Population& population);

  // The first discovery of each returning client. Throws what a discovery throws.
  void Prepare();

  // Call it once. A discovery that fails is counted, and the others go on.
  Outcome Run();

 private:
  struct Client {
    AddressBook book;
    std::optional<std::string> state;
  };
  struct Window;

  void RunThread(Window& window);
  // Returns whether it succeeded.
  bool Discover(Window& window, uint64_t number, std::optional<double> arrival);
  Client NewClient(std::optional<std::string> state);
  Client TakeReturning();
  void GiveBack(Client client);

  Plan plan_;
  service::ClientOptions options_;
  Population& population_;
  std::atomic<uint64_t> clients_made_ = 0;

  std::mutex mutex_;  // For all below.
  std::condition_variable returned_;
  std::deque<Client> idle_;
  Outcome outcome_;
};

}  // namespace upsi::load
