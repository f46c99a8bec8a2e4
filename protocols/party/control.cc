#include "party/control.h"

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <nlohmann/json.hpp>
#include <queue>
#include <thread>

#include "core/error.h"
#include "core/meter.h"
#include "party/warm_up.h"

namespace upsi::control {
namespace {

constexpr int kTicksPerSecond = 4;
constexpr double kLongestPauseSeconds = 0.5;

struct Shared {
  std::mutex output;
  std::atomic<double> progress = 0;
  std::atomic<double> last_tick = 0;
  std::atomic<bool> missed_ticks = false;
  std::mutex input;
  std::condition_variable arrived;
  std::queue<std::string> lines;
};

Shared& State() {
  static Shared shared;
  return shared;
}

Json ParseObject(const std::string& line, const std::string& what) {
  Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) throw UsageError(what + " must be a JSON object on one line");
  return json;
}

[[noreturn]] void ReadCommands() {
  for (std::string line; std::getline(std::cin, line);) {
    const std::scoped_lock lock(State().input);
    State().lines.push(line);
    State().arrived.notify_one();
  }
  std::_Exit(1);  // Not Exit: a write that is stuck must not keep the process alive.
}

bool TickIsLate() {
  return Now() - State().last_tick > 1.0 / kTicksPerSecond + kLongestPauseSeconds;
}

[[noreturn]] void ReportProgress() {
  for (uint64_t tick = 1;; ++tick) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1000 / kTicksPerSecond));
    if (TickIsLate()) State().missed_ticks = true;
    State().last_tick = Now();
    if (tick % kTicksPerSecond == 0) Emit("progress", {{"fraction", State().progress.load()}});
  }
}

}  // namespace

Json ReadJob() {
  std::ios::sync_with_stdio(false);  // Or a set file would arrive one character at a time.
  std::cin.tie(nullptr);
  std::string line;
  std::getline(std::cin, line);
  return ParseObject(line, "the job");
}

std::optional<Json> ReadCommand() {
  std::string line;
  if (!std::getline(std::cin, line) || std::cin.eof()) return std::nullopt;
  return ParseObject(line, "a command");
}

void Emit(const std::string& event, Json fields) {
  fields["event"] = event;
  const std::string line = fields.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  const std::scoped_lock lock(State().output);
  std::cout << line << std::flush;
}

void StartWatching() {
  // A blocked SIGCONT still continues the process, and then stays pending for WasStopped to see.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCONT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  State().last_tick = Now();
  std::thread(ReadCommands).detach();
  std::thread(ReportProgress).detach();
}

bool WasStopped() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGCONT) == 1 || TickIsLate() || State().missed_ticks;
}

void SetProgress(double fraction) { State().progress = fraction; }

Json NextCommand() {
  std::unique_lock lock(State().input);
  State().arrived.wait(lock, [] { return !State().lines.empty(); });
  Json command = ParseObject(State().lines.front(), "a command");
  State().lines.pop();
  return command;
}

Json AwaitCommand(const std::string& name) {
  const unsigned last_core = CurrentCore();
  Json command = NextCommand();
  while (Text(command, "command") == "ping") {
    Json pong = {{"last_core", last_core}};
    if (command.contains("warm_up")) pong["warm_up"] = WarmUp(command["warm_up"]);
    pong["now"] = Now();
    Emit("pong", std::move(pong));
    command = NextCommand();
  }
  if (Text(command, "command") != name) {
    throw UsageError("the next command is '" + name + "', not '" + Text(command, "command") + "'");
  }
  const double not_before = command.value("not_before", 0.0);
  std::this_thread::sleep_for(std::chrono::duration<double>(not_before - Now()));
  return command;
}

void Exit(int code) {
  State().output.lock();
  std::_Exit(code);
}

}  // namespace upsi::control
