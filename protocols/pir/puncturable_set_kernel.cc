#include "core/lanes32.h"
#include "pir/puncturable_set.h"

UPSI_KERNEL_BEGIN

void MembersOfLeaves(const Block* leaves, uint32_t shift, uint32_t domain,
                     std::span<uint32_t> members) {
  const uint8_t* __restrict const from = reinterpret_cast<const uint8_t*>(leaves);
  uint32_t* __restrict const to = members.data();
  for (size_t i = 0; i < members.size(); ++i) {
    uint32_t word = 0;
    std::memcpy(&word, from + i * sizeof(word), sizeof(word));
    to[i] = (word + shift) & (domain - 1);
  }
}

bool HasMember(std::span<const uint32_t> members, uint32_t member) {
  constexpr size_t kAtOnce = 4;
  Signed32 equal[kAtOnce] = {};
  size_t i = 0;
  for (; i + kAtOnce * kLanes32 <= members.size(); i += kAtOnce * kLanes32) {
    UPSI_UNROLL for (size_t j = 0; j < kAtOnce; ++j) {
      equal[j] -= Load32(&members[i + j * kLanes32]) == member;
    }
  }
  const Signed32 all = equal[0] | equal[1] | equal[2] | equal[3];
  int32_t found = 0;
  for (size_t lane = 0; lane < kLanes32; ++lane) found |= all[lane];
  for (; i < members.size(); ++i) found |= members[i] == member ? 1 : 0;
  return found != 0;
}

UPSI_KERNEL_END
