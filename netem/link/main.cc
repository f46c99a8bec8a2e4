// upsi-link: a link with a rate and a delay each way, steered by lines of JSON.
//
// As a TCP relay:
//   in   {"mode": "stream", "server_host": "127.0.0.1", "server_port": 40123, LINK}
//   out  {"event": "ready", "port": 40124}
// It listens on loopback, or at "listen_host", and its counts have "rounds" too.
// Between TUN devices, the client's in the network namespace of process `pid`:
//   in   {"mode": "packet", "server_device": "upsi0", "client_device": "upsi"}
//   out  {"event": "ready", "pid": 4711}
//   in   {"command": "shape", "server_port": 40123, LINK,
//         "queue_ms": 160, "jitter_ms": 0, "loss_percent": 0}                as often as wanted
//   out  {"event": "shaped"}
// With "second_port" beside "server_port", and for the relay "second_host", a second server's
// traffic takes the same link. The relay's answer then has a "second_port" too. In both modes:
//   in   {"command": "count"}
//   out  {"event": "count", "to_client": 2097152, "to_server": 16384}    since the last count
//
// LINK is "down_mbit": 42, "up_mbit": 4, "rtt_ms": 80, and perhaps "down_trace" and "up_trace",
// each a list of times in milliseconds.
//
// Signs of life and errors look like those of upsi-party. It exits when its input closes.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <exception>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>

#include "link/relay.h"
#include "link/tunnel.h"

namespace upsi::link {
namespace {

using nlohmann::json;

void Say(const json& event) {
  std::cout << event.dump(-1, ' ', false, json::error_handler_t::replace) << '\n' << std::flush;
}

// Standard input, by lines. std::cin could not tell whether a line waits in its buffer.
class Input {
 public:
  [[nodiscard]] bool has_line() const { return buffer_.find('\n') != std::string::npos; }

  // Nothing once the input has ended.
  std::optional<json> ReadLine() {
    constexpr size_t kMaxLine = 128 << 20;
    std::array<char, 1 << 16> chunk;
    while (!has_line()) {
      if (buffer_.size() > kMaxLine) throw std::invalid_argument("a line is too long");
      const ssize_t size = read(STDIN_FILENO, chunk.data(), chunk.size());
      if (size <= 0) return std::nullopt;
      buffer_.append(chunk.data(), size);
    }
    const size_t end = buffer_.find('\n');
    json message = json::parse(buffer_.substr(0, end), nullptr, /*allow_exceptions=*/false);
    buffer_.erase(0, end + 1);
    if (!message.is_object()) throw std::invalid_argument("a line is no JSON object");
    return message;
  }

 private:
  std::string buffer_;
};

double Number(const json& job, const std::string& key, double min, double max) {
  const json value = job.value(key, json());
  if (!value.is_number() || value.get<double>() < min || value.get<double>() > max) {
    throw std::invalid_argument(key + " must be a number from " + json(min).dump() + " to " +
                                json(max).dump());
  }
  return value.get<double>();
}

std::string Text(const json& job, const std::string& key) {
  const json value = job.value(key, json());
  if (!value.is_string()) throw std::invalid_argument(key + " must be text");
  return value.get<std::string>();
}

std::vector<uint16_t> ServerPorts(const json& job) {
  std::vector<uint16_t> ports = {static_cast<uint16_t>(Number(job, "server_port", 1, 65535))};
  if (job.contains("second_port")) ports.push_back(Number(job, "second_port", 1, 65535));
  return ports;
}

Wire ParseWire(const json& job, const std::string& direction) {
  Wire wire{.bytes_per_second = Number(job, direction + "_mbit", 0.01, 1e6) * 1e6 / 8,
            .delay = Seconds(Number(job, "rtt_ms", 0, 1e4) / 1000 / 2)};
  if (job.contains("queue_ms")) wire.queue = Seconds(Number(job, "queue_ms", 0, 1e5) / 1000);
  if (const auto trace = job.find(direction + "_trace"); trace != job.end()) {
    const auto is_time = [](const json& time) {
      return time.is_number_unsigned() && time.get<uint64_t>() <= UINT32_MAX;
    };
    if (!trace->is_array() || !std::all_of(trace->begin(), trace->end(), is_time)) {
      throw std::invalid_argument(direction + "_trace must be a list of whole milliseconds");
    }
    wire.trace = std::make_shared<Trace>(trace->get<std::vector<uint32_t>>());
  }
  return wire;
}

// Runs a relay or a tunnel up to the next command other than count, or to the end of the input.
template <class Link>
std::optional<json> RunUntilCommand(Link& link, Input& input) {
  while (true) {
    if (!input.has_line() && !link.RunUntil(Clock::now() + std::chrono::seconds(1), STDIN_FILENO)) {
      Say({{"event", "progress"}});
      continue;
    }
    auto command = input.ReadLine();
    if (!command || Text(*command, "command") != "count") return command;
    const Traffic count = link.TakeCount();
    json answer = {
        {"event", "count"}, {"to_client", count.to_client}, {"to_server", count.to_server}};
    if constexpr (requires { link.TakeRounds(); }) answer["rounds"] = link.TakeRounds();
    Say(answer);
  }
}

void ServeStream(const json& job, Input& input) {
  std::vector<Relay::Server> servers;
  for (const uint16_t port : ServerPorts(job)) {
    servers.push_back({Text(job, servers.empty() ? "server_host" : "second_host"), port});
  }
  Relay::Options options{
      .servers = servers, .down = ParseWire(job, "down"), .up = ParseWire(job, "up")};
  if (job.contains("listen_host")) options.listen_host = Text(job, "listen_host");
  Relay relay(options);
  json ready = {{"event", "ready"}, {"port", relay.port()}};
  if (servers.size() > 1) ready["second_port"] = relay.port(1);
  Say(ready);
  if (RunUntilCommand(relay, input)) throw std::invalid_argument("the only command is count");
}

void ServePackets(const json& job, Input& input) {
  Tunnel tunnel(Text(job, "server_device"), Text(job, "client_device"));
  Say({{"event", "ready"}, {"pid", getpid()}});
  while (const auto command = RunUntilCommand(tunnel, input)) {
    if (Text(*command, "command") != "shape") {
      throw std::invalid_argument("the only commands are count and shape");
    }
    tunnel.Shape({.server_ports = ServerPorts(*command),
                  .down = ParseWire(*command, "down"),
                  .up = ParseWire(*command, "up"),
                  .faults = {.jitter = Seconds(Number(*command, "jitter_ms", 0, 1e4) / 1000),
                             .loss = Number(*command, "loss_percent", 0, 100) / 100}});
    Say({{"event", "shaped"}});
  }
}

void Serve() {
  Input input;
  const auto job = input.ReadLine();
  if (!job) return;
  // By default the kernel may wake us 50 us late, which is a tenth of a LAN's round trip.
  prctl(PR_SET_TIMERSLACK, 1000UL);
  // Under a load, a relay has two sockets for each of many clients.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const std::string mode = Text(*job, "mode");
  if (mode != "stream" && mode != "packet") {
    throw std::invalid_argument("mode must be stream or packet");
  }
  (mode == "stream" ? ServeStream : ServePackets)(*job, input);
}

int Run() {
  try {
    Serve();
    return 0;
  } catch (const std::invalid_argument& error) {
    Say({{"event", "error"}, {"kind", "usage"}, {"message", error.what()}});
    return 2;
  } catch (const std::exception& error) {
    Say({{"event", "error"}, {"kind", "failure"}, {"message", error.what()}});
    return 1;
  }
}

}  // namespace
}  // namespace upsi::link

int main() { return upsi::link::Run(); }
