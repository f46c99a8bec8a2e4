#include "line.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <optional>

#include "target.h"

namespace upsi::fuzz {
namespace {

constexpr double kTimeoutSeconds = 120;

// By the number of the socket.
struct Tap {
  std::optional<ByteView> incoming;
  Bytes* heard = nullptr;
};
std::array<Tap, 1024> taps;

}  // namespace

Playback::Playback(ByteView incoming)
    : Playback(incoming, Descriptor(socket(AF_UNIX, SOCK_STREAM, 0))) {}

Playback::Playback(ByteView incoming, Descriptor socket)
    : number_(socket.get()), channel_(std::move(socket), "the fuzzer", kTimeoutSeconds) {
  taps.at(number_) = {.incoming = incoming};
}

Playback::~Playback() { taps[number_] = {}; }

std::array<Channel, 2> RecordedPair(const std::array<Bytes*, 2>& heard) {
  std::array<int, 2> ends = {};
  Require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "no socket");
  for (size_t i = 0; i < 2; ++i) taps.at(ends[i]) = {.incoming = {}, .heard = heard[i]};
  return {Channel(Descriptor(ends[0]), "the peer", kTimeoutSeconds),
          Channel(Descriptor(ends[1]), "the peer", kTimeoutSeconds)};
}

Channel FileOf(ByteView contents) {
  Descriptor file(memfd_create("fuzz", 0));
  Require(pwrite(file.get(), contents.data(), contents.size(), 0) == std::ssize(contents),
          "no file");
  return {std::move(file), "the file", 0};
}

Bytes Written(const std::function<void(Channel&)>& write) {
  const Descriptor file(memfd_create("fuzz", 0));
  Channel channel(Descriptor(dup(file.get())), "the file", 0);
  write(channel);
  Bytes contents(channel.TakeCounts().sent);
  Require(pread(file.get(), contents.data(), contents.size(), 0) == std::ssize(contents),
          "no file");
  return contents;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" ssize_t __real_recv(int socket, void* bytes, size_t size, int flags);
extern "C" ssize_t __real_send(int socket, const void* bytes, size_t size, int flags);

extern "C" ssize_t __wrap_recv(int socket, uint8_t* bytes, size_t size, int flags) {
  Tap& tap = taps.at(socket);
  if (tap.incoming) {
    size = std::min(size, tap.incoming->size());
    std::copy_n(tap.incoming->begin(), size, bytes);
    tap.incoming = tap.incoming->subspan(size);
    return static_cast<ssize_t>(size);
  }
  const ssize_t got = __real_recv(socket, bytes, size, flags);
  if (got > 0 && tap.heard != nullptr) tap.heard->insert(tap.heard->end(), bytes, bytes + got);
  return got;
}

extern "C" ssize_t __wrap_send(int socket, const void* bytes, size_t size, int flags) {
  return taps.at(socket).incoming ? static_cast<ssize_t>(size)
                                  : __real_send(socket, bytes, size, flags);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace upsi::fuzz
