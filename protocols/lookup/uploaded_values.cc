#include "lookup/uploaded_values.h"

#include <algorithm>

#include "core/buffer.h"
#include "core/error.h"

namespace upsi {
namespace {

// A shorter message, which may be empty, is the last. The answer is one message.
constexpr size_t kValuesPerMessage = 4096;
// As many as the largest set of a client.
constexpr size_t kMostValues = size_t{1} << 24;

}  // namespace

std::vector<bool> UploadValues(Channel& channel, std::span<const Block> values) {
  for (size_t first = 0; first <= values.size(); first += kValuesPerMessage) {
    channel.Send(values.subspan(first, std::min(kValuesPerMessage, values.size() - first)));
  }
  Bytes bits(DivideRoundingUp(values.size(), 8));
  channel.Receive(bits);
  std::vector<bool> found(values.size());
  for (size_t i = 0; i < found.size(); ++i) found[i] = (bits[i / 8] >> i % 8 & 1) != 0;
  return found;
}

void AnswerUpload(const Session& session, const Filter& filter) {
  Buffer<Block> space(kValuesPerMessage);
  Bytes bits;
  for (size_t count = kValuesPerMessage; count == kValuesPerMessage;) {
    const size_t bytes = session.channel.ReceiveUpTo(AsBytes(space)).size();
    if (bytes % sizeof(Block) != 0) throw ProtocolError("the client sent a part of a hash");
    count = bytes / sizeof(Block);
    const uint64_t all = 8 * bits.size() + count;
    if (all > kMostValues) throw ProtocolError("the client sent more than 2^24 hashes");
    if (all > session.most_lookups) {
      throw ProtocolError("bad query: more values than the client's set has");
    }
    const std::vector<bool> found = filter.Contains(space.Slice(0, count));
    for (size_t i = 0; i < count; ++i) {
      if (i % 8 == 0) bits.push_back(0);
      bits.back() |= static_cast<uint8_t>(found[i]) << i % 8;
    }
  }
  session.channel.Send(bits);
  session.channel.Flush();
}

}  // namespace upsi
