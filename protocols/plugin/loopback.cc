#include "plugin/loopback.h"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <system_error>

#include "core/random.h"

namespace upsi {
namespace {

struct SocketPair {
  Descriptor party, relay;
};

SocketPair NewSocketPair() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a pair of sockets");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void LimitBuffers(const SocketPair& sockets, int bytes) {
  const int half = bytes / 2;  // Linux doubles it.
  for (const int end : {sockets.party.get(), sockets.relay.get()}) {
    if (setsockopt(end, SOL_SOCKET, SO_SNDBUF, &half, sizeof(half)) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot size a socket's buffer");
    }
  }
}

bool ReadAll(int from, std::span<uint8_t> bytes) {
  return bytes.empty() || recv(from, bytes.data(), bytes.size(), MSG_WAITALL) == std::ssize(bytes);
}

bool WriteAll(int to, ByteView bytes) {
  return bytes.empty() || send(to, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void InjectFault(Fault fault, Bytes& message, uint64_t& length) {
  if (fault == Fault::kFlipABit && length > 0) {
    const uint64_t bit = SystemGenerator().Below(8 * length);
    message[bit / 8] ^= 1 << bit % 8;
  }
  if (fault == Fault::kSetAllBits) std::ranges::fill(message, 0xff);
  if (fault == Fault::kShorten || fault == Fault::kCut) message.resize(length / 2);
  if (fault == Fault::kShorten) length = message.size();
}

// Sends the messages that begin at or after byte `first` of their stream.
void Replay(const std::vector<Bytes>& messages, uint64_t first, int to) {
  uint64_t at = 0;
  for (const Bytes& message : messages) {
    const uint64_t length = message.size();
    if (at >= first && !(WriteAll(to, AsBytes(length)) && WriteAll(to, message))) return;
    at += Channel::kHeaderBytes + length;
  }
}

// Ends the sending, and drops what the peer still sends.
void Drain(int socket) {
  shutdown(socket, SHUT_WR);
  for (Bytes space(size_t{1} << 16); recv(socket, space.data(), space.size(), 0) > 0;) {
  }
}

// Passes on the messages of net/channel.h, and returns them.
std::vector<Bytes> Relay(int from, int to, const Damage* damage,
                         const std::atomic<uint64_t>* replay_from) {
  std::vector<Bytes> messages;
  for (uint64_t length = 0; ReadAll(from, AsBytes(length));) {
    const bool damaged = damage != nullptr && damage->message == messages.size();
    Bytes& message = messages.emplace_back(length);
    if (!ReadAll(from, message)) break;
    if (damaged) InjectFault(damage->fault, message, length);
    if (!WriteAll(to, AsBytes(length)) || !WriteAll(to, message)) break;
    if (damaged && damage->fault == Fault::kCut) break;
  }
  if (replay_from != nullptr) Replay(messages, *replay_from, to);
  shutdown(from, SHUT_RD);
  shutdown(to, SHUT_WR);
  return messages;
}

// Returns the error, or "". The channel closes on return.
std::string RunParty(const std::string& who, Channel channel, size_t threads,
                     const std::function<void(const Session&)>& part) {
  Meter meter;
  try {
    part({channel, meter, threads});
    channel.Flush();
  } catch (const std::exception& error) {
    return "the " + who + " says: " + error.what();
  }
  return "";
}

}  // namespace

LoopbackRun RunLoopback(const OprfUnderTest& subject, const LoopbackScript& script) {
  LoopbackRun run;
  size_t all_items = 0;
  for (const auto& items : script.requests) all_items += items.size();
  const size_t capacity = script.capacity.value_or(all_items);
  SocketPair server = NewSocketPair(), client = NewSocketPair();
  std::atomic<uint64_t> sent_in_base = 0;

  // As in a run, each phase ends with a flush.
  const auto serve = [&](const Session& session) {
    const auto side = subject.oprf.NewServer(script.key, subject.ot);
    side->Base(session, capacity);
    for (size_t i = 0; i < script.requests.size() + (script.replay ? 1 : 0); ++i) {
      session.channel.Flush();
      side->Online(session);
    }
    run.key =
        subject.key_per_client ? side->ClientKey() : Bytes(script.key.begin(), script.key.end());
  };
  const auto ask = [&, socket = client.party.get()](const Session& session) {
    const auto side = subject.oprf.NewClient(subject.ot);
    side->Base(session, capacity);
    sent_in_base = session.channel.TakeCounts().sent;
    for (const auto& items : script.requests) {
      session.channel.Flush();
      for (const Block value : side->Online(session, items)) run.values.push_back(value);
    }
    session.channel.Flush();
    // A server that answers the replay must not fail for want of a receiver.
    if (script.replay) Drain(socket);
  };
  const auto damage = [&](bool to_client) {
    return script.damage && script.damage->to_client == to_client ? &*script.damage : nullptr;
  };

  constexpr auto kAsync = std::launch::async;
  std::future<std::vector<Bytes>> down, up;
  if (script.buffer_bytes) {
    LimitBuffers(client, *script.buffer_bytes);
    server.party = std::move(client.relay);
  } else {
    down = std::async(kAsync, Relay, server.relay.get(), client.relay.get(), damage(true), nullptr);
    up = std::async(kAsync, Relay, client.relay.get(), server.relay.get(), damage(false),
                    script.replay ? &sent_in_base : nullptr);
  }
  auto served = std::async(kAsync, [&] {
    return RunParty("server", {std::move(server.party), "the client", script.timeout_seconds},
                    script.threads, serve);
  });
  const std::string client_error =
      RunParty("client", {std::move(client.party), "the server", script.timeout_seconds},
               script.threads, ask);
  run.error = served.get();
  run.error += (run.error.empty() || client_error.empty() ? "" : "; ") + client_error;
  if (down.valid()) run.to_client = down.get();
  if (up.valid()) run.to_server = up.get();
  return run;
}

}  // namespace upsi
