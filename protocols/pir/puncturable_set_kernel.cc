#include "core/lanes32.h"
#include "pir/puncturable_set.h"

UPSI_KERNEL_BEGIN
namespace {

[[gnu::noinline]] int32_t CountOf(std::span<const uint32_t> members, uint32_t member) {
  constexpr size_t kAtOnce = 4;
  Signed32 equal[kAtOnce] = {};
  size_t i = 0;
  for (; i + kAtOnce * kLanes32 <= members.size(); i += kAtOnce * kLanes32) {
    UPSI_UNROLL for (size_t j = 0; j < kAtOnce; ++j) {
      equal[j] -= Load32(&members[i + j * kLanes32]) == member;
    }
  }
  const Signed32 all = equal[0] + equal[1] + equal[2] + equal[3];
  int32_t found = 0;
  for (size_t lane = 0; lane < kLanes32; ++lane) found += all[lane];
  for (; i < members.size(); ++i) found += members[i] == member ? 1 : 0;
  return found;
}

}  // namespace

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

// Each member sets two bits of one word. Only a member that finds both set, which is rare, is
// compared with the others.
bool AreDistinct(std::span<const uint32_t> members, std::span<uint32_t> seen) {
  constexpr size_t kTile = 64;
  constexpr uint32_t kMixer = 0x9e3779b1;  // The top bits of the product depend on all others.
  std::ranges::fill(seen, 0);
  const auto mask = static_cast<uint32_t>(seen.size() - 1);
  for (size_t first = 0; first < members.size(); first += kTile) {
    const size_t count = std::min(kTile, members.size() - first);
    // Worked out by vectors, which halves the instructions of the loop that cannot use them.
    uint32_t words[kTile], bits[kTile];
    for (size_t i = 0; i < count; ++i) {
      words[i] = members[first + i] / 32 & mask;
      bits[i] = 1U << members[first + i] % 32 | 1U << (members[first + i] * kMixer >> 27);
    }
    UPSI_PRAGMA(GCC unroll 8) for (size_t i = 0; i < count; ++i) {
      const uint32_t before = seen[words[i]], after = before | bits[i];
      seen[words[i]] = after;
      if (after == before) [[unlikely]] {
        if (CountOf(members.first(first + count), members[first + i]) > 1) return false;
      }
    }
  }
  return true;
}

UPSI_KERNEL_END
