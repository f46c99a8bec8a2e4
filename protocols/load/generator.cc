#include "load/generator.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <future>
#include <random>
#include <thread>

#include "core/meter.h"
#include "core/parallel.h"
#include "load/watched_connections.h"

namespace upsi::load {
namespace {

// Enough to keep a server busy over a link with a long round trip.
constexpr size_t kPreparedAtOnce = 32;
// Otherwise a refused client of a closed loop would do nothing but connect.
constexpr double kPauseAfterErrorSeconds = 0.05;
// An arrival that has waited for this long, and for as long as the window, is given up. That bounds
// the time of a run at any rate.
constexpr double kLeastPatienceSeconds = 1;

void SleepFor(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

// For how long this thread could have run, but had no core. 0 if the kernel does not tell.
double SecondsWithoutCore() {
  double running_nanoseconds = 0, waiting_nanoseconds = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_nanoseconds >> waiting_nanoseconds;
  return 1e-9 * waiting_nanoseconds;
}

const char* KindOf(const std::exception& error) {
  if (const auto* refused = dynamic_cast<const service::RefusedError*>(&error)) {
    switch (refused->refusal()) {
      case service::Refusal::kBusy:
        return "refused: busy";
      case service::Refusal::kTooManyItems:
        return "refused: too many items";
      case service::Refusal::kNotAdmitted:
        return "refused: not admitted";
      case service::Refusal::kOverQuota:
        return "refused: over quota";
      case service::Refusal::kBarred:
        return "refused: barred";
      case service::Refusal::kStaleState:
        return "refused: stale state";
      case service::Refusal::kUnsafeProtocol:
        return "refused: unsafe protocol";
    }
  }
  return dynamic_cast<const ProtocolError*>(&error) != nullptr ? "broken off" : "in the generator";
}

// Given their number, the arrivals of a Poisson process are independent and uniform.
std::vector<double> ArrivalTimes(const Plan& plan) {
  std::mt19937_64 random(plan.seed);
  std::uniform_real_distribution<double> uniform(0, plan.seconds);
  std::vector<double> times(plan.arrivals);
  for (double& time : times) time = uniform(random);
  std::sort(times.begin(), times.end());
  return times;
}

}  // namespace

double Percentile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const auto rank = static_cast<size_t>(std::ceil(share * static_cast<double>(values.size())));
  std::sort(values.begin(), values.end());
  return values[std::clamp<size_t>(rank, 1, values.size()) - 1];
}

bool IsReturning(uint64_t number, double share) {
  const auto before = static_cast<double>(number);
  return std::round((before + 1) * share) > std::round(before * share);
}

struct Generator::Window {
  std::vector<double> arrivals;
  double start = 0;
  std::atomic<uint64_t> next = 0;
  ConnectionCount first_server = {};
  ConnectionCount second_server = {};
};

Generator::Generator(Plan plan, service::ClientOptions client, Population& population)
    : plan_(std::move(plan)), options_(std::move(client)), population_(population) {
  if (plan_.returning > 0 && (plan_.stored_clients == 0 || plan_.folder.empty())) {
    throw UsageError("returning clients need stored_clients and a folder");
  }
  if (plan_.returning > 0 && plan_.new_contacts > plan_.contacts) {
    throw UsageError("a returning client cannot have more new contacts than contacts");
  }
}

void Generator::Prepare() {
  if (plan_.stored_clients > 0) std::filesystem::create_directory(plan_.folder);
  const size_t threads = std::min(kPreparedAtOnce, plan_.at_once);
  ParallelFor(threads, plan_.stored_clients, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      Client client = NewClient(plan_.folder + "/" + std::to_string(i));
      service::ClientOptions options = options_;
      options.state = client.state;
      const Answers answers = client.book.Check(DiscoverHashed(options, client.book.items()).found);
      GiveBack(std::move(client));
      const std::scoped_lock lock(mutex_);
      outcome_.answers += answers;
    }
  });
}

Outcome Generator::Run() {
  Window window = {ArrivalTimes(plan_)};
  std::vector<std::future<void>> threads;
  {
    // If a thread cannot be made, the broken promise ends the others.
    std::promise<void> go;
    const std::shared_future<void> started = go.get_future();
    while (threads.size() < plan_.at_once) {
      threads.push_back(std::async(std::launch::async, [this, &window, started] {
        const double before = SecondsWithoutCore();
        started.get();
        RunThread(window);
        const double seconds = SecondsWithoutCore() - before;
        const std::scoped_lock lock(mutex_);
        outcome_.seconds_without_core += seconds;
      }));
    }
    window.start = Now();
    go.set_value();
  }
  for (std::future<void>& thread : threads) thread.get();
  SleepFor(window.start + plan_.seconds - Now());
  outcome_.seconds = Now() - window.start;
  outcome_.most_connections = window.first_server.most_open();
  outcome_.connection_seconds = window.first_server.seconds_open();
  return std::move(outcome_);
}

void Generator::RunThread(Window& window) {
  if (window.arrivals.empty()) {
    // Each client has at least one discovery, however late its thread first runs.
    for (bool goes_on = true; goes_on; goes_on = Now() < window.start + plan_.seconds) {
      if (!Discover(window, window.next++, std::nullopt)) SleepFor(kPauseAfterErrorSeconds);
    }
    return;
  }
  for (uint64_t number = window.next++; number < window.arrivals.size(); number = window.next++) {
    const double arrival = window.start + window.arrivals[number];
    SleepFor(arrival - Now());
    Discover(window, number, arrival);
  }
}

bool Generator::Discover(Window& window, uint64_t number, std::optional<double> arrival) {
  const bool is_returning = IsReturning(number, plan_.returning);
  std::optional<Client> client;
  if (is_returning) client.emplace(TakeReturning());
  const auto fail = [&](const std::string& kind, const std::string& message) {
    if (is_returning) GiveBack(*std::move(client));
    const std::scoped_lock lock(mutex_);
    if (outcome_.errors.empty()) outcome_.first_error = message;
    ++outcome_.errors[kind];
    return false;
  };
  if (arrival) {
    const double delay = Now() - *arrival;
    {
      const std::scoped_lock lock(mutex_);
      outcome_.delays.push_back(delay);
    }
    if (delay > std::max(plan_.seconds, kLeastPatienceSeconds)) {
      return fail("not begun", "an arrival waited too long for the earlier ones");
    }
  }
  Client& own = client ? *client : client.emplace(NewClient(std::nullopt));
  if (is_returning) own.book.Renew(plan_.new_contacts);

  double waited = 0;
  service::ClientOptions options = options_;
  options.state = own.state;
  options.server = Watched(options.server, window.first_server, waited);
  if (options.second_server) {
    options.second_server = Watched(options.second_server, window.second_server, waited);
  }
  const double began = Now();
  service::Discovery discovery;
  try {
    discovery = DiscoverHashed(options, own.book.items());
  } catch (const std::exception& error) {
    return fail(KindOf(error), error.what());
  }
  const double ended = Now();
  const Answers answers = own.book.Check(discovery.found);
  if (is_returning) GiveBack(std::move(own));

  const std::scoped_lock lock(mutex_);
  outcome_.latencies.push_back(ended - arrival.value_or(began));
  outcome_.own_seconds += std::max(ended - began - waited, 0.0);
  outcome_.returning += is_returning ? 1 : 0;
  outcome_.evaluated += discovery.evaluated;
  outcome_.sent += discovery.sent;
  outcome_.received += discovery.received;
  outcome_.answers += answers;
  return true;
}

Generator::Client Generator::NewClient(std::optional<std::string> state) {
  return {AddressBook(population_, plan_.contacts, plan_.seed + ++clients_made_), std::move(state)};
}

Generator::Client Generator::TakeReturning() {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [this] { return !idle_.empty(); });
  Client client = std::move(idle_.front());
  idle_.pop_front();
  return client;
}

void Generator::GiveBack(Client client) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(client));
  returned_.notify_one();
}

}  // namespace upsi::load
