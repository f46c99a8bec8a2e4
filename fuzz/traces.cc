// What the link emulator reads: a trace's times, and the packets whose payload it counts.

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "core/error.h"
#include "link/payload_counter.h"
#include "link/trace.h"
#include "target.h"

namespace upsi::fuzz {
namespace {

using std::chrono::nanoseconds;

void ReadTrace(ByteView bytes) {
  std::vector<uint32_t> times(bytes.size() / sizeof(uint32_t));
  std::ranges::copy(bytes.first(AsBytes(times).size()), AsBytes(times).begin());
  try {
    const link::Trace trace(times);
    for (uint64_t slot = 0; slot < 3 * times.size(); ++slot) {
      const nanoseconds time = trace.TimeOf(slot);
      Require(trace.SlotsBefore(time) <= slot, "a slot comes before its time");
      Require(trace.SlotsBefore(time + nanoseconds(1)) > slot, "a slot comes after its time");
    }
    Require(trace.MostSlotsWithin(trace.TimeOf(times.size())) >= times.size(), "a lap lacks slots");
  } catch (const std::invalid_argument& error) {
    throw ProtocolError(error.what());
  }
}

// Each packet has its length before it, in one byte.
void ReadPackets(ByteView bytes) {
  link::PayloadCounter counter(80);
  while (!bytes.empty()) {
    const size_t size = std::min<size_t>(bytes[0], bytes.size() - 1);
    const Bytes packet(bytes.begin() + 1, bytes.begin() + 1 + size);
    counter.See(std::as_bytes(std::span(packet)));
    bytes = bytes.subspan(1 + size);
  }
}

// A SYN to port 80, and four bytes after it.
Bytes Connection() {
  const std::string ip = "4500000000000000400600000000000000000000";
  return FromHex("28" + ip + "03e8005000000007000000005002000000000000" + "2c" + ip +
                     "03e8005000000008000000005010000000000000" + "01020304",
                 "a packet");
}

}  // namespace

std::vector<Parser> LinkParsers() {
  const std::array<uint32_t, 5> times = {0, 3, 3, 10, 250};
  return {{"trace", ReadTrace, {Bytes(AsBytes(times).begin(), AsBytes(times).end())}},
          {"packets", ReadPackets, {Connection()}}};
}

}  // namespace upsi::fuzz
