// Channels whose other end is the fuzzer.
#pragma once

#include <array>
#include <functional>

#include "net/channel.h"

namespace upsi::fuzz {

// A socket from which these bytes come, and then the end. What is sent goes nowhere. It serves the
// thread that made it, and the bytes must outlive it.
class Playback {
 public:
  explicit Playback(ByteView incoming);
  Playback(const Playback&) = delete;
  Playback& operator=(const Playback&) = delete;
  ~Playback();

  Channel& channel() { return channel_; }

 private:
  Playback(ByteView incoming, Descriptor socket);

  int number_;
  Channel channel_;
};

// Two connected channels. `heard` gets all that each receives, and must outlive them.
std::array<Channel, 2> RecordedPair(const std::array<Bytes*, 2>& heard);

// A file in memory with these bytes.
Channel FileOf(ByteView contents);

// The bytes of the messages that `write` sends.
Bytes Written(const std::function<void(Channel&)>& write);

}  // namespace upsi::fuzz
