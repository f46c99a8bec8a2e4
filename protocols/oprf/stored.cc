#include "oprf/stored.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace upsi {
namespace {

// No size that follows from such a capacity overflows.
constexpr size_t kLargestCapacity = size_t{1} << 32;

std::string Heading(const std::string& owner, size_t capacity) {
  return owner + ", for " + std::to_string(capacity) + " items";
}

}  // namespace

void SaveHeading(Channel& file, const std::string& owner, size_t capacity) {
  file.Send(Heading(owner, capacity));
}

void CheckHeading(Channel& file, const std::string& owner, size_t capacity, size_t spent) {
  if (spent > capacity || capacity > kLargestCapacity) {
    throw ProtocolError("no precomputation has " + std::to_string(spent) + " of " +
                        std::to_string(capacity) + " evaluations spent");
  }
  const std::string expected = Heading(owner, capacity);
  std::array<uint8_t, 256> space = {};
  if (!std::ranges::equal(file.ReceiveUpTo(space), AsBytes(expected))) {
    throw ProtocolError("the stored precomputation is not that of " + expected);
  }
}

Buffer<Block> RestoreBlocks(Channel& file, size_t count) {
  file.ExpectInFile(count, sizeof(Block));
  Buffer<Block> blocks(count);
  file.Receive(blocks);
  return blocks;
}

// The first round key is the key itself.
void SaveAesKey(Channel& file, const AesKey& key) { file.Send(key.round_keys[0]); }

Secret<AesKey> RestoreAesKey(Channel& file) {
  Secret<Block> key;
  file.Receive(*key);
  return Secret(ExpandAesKey(*key));
}

}  // namespace upsi
