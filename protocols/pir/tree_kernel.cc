#include "core/simd.h"
#include "pir/tree.h"

UPSI_KERNEL_BEGIN
namespace {

// For the trees from `at` on, `lanes` in each of kWides.
template <size_t kWides>
UPSI_INLINE void Descend(const AesKey& key, std::span<const TreeStep> steps, Block* all, size_t at,
                         size_t lanes) {
  const Wide seed_bits = Broadcast({~uint64_t{1}, ~uint64_t{0}});
  Wide nodes[kWides];
  UPSI_UNROLL for (size_t i = 0; i < kWides; ++i) nodes[i] = Load(all + at + i * kLanes, lanes);
  for (const TreeStep& step : steps) {
    // For the next trees. The keys of a shared pass have left the cache since their last use.
    UPSI_UNROLL for (size_t i = 0; i < kWides * kLanes; i += 4) {
      __builtin_prefetch(step.corrections + at + kWides * kLanes + i);
    }
    Wide added[kWides];
    UPSI_UNROLL for (size_t i = 0; i < kWides; ++i) {
      added[i] = Load(step.corrections + at + i * kLanes, lanes) & SpreadBit0(nodes[i]);
      nodes[i] = (nodes[i] & seed_bits) ^ Broadcast({step.turn, 0});
      added[i] ^= nodes[i];
    }
    Encrypt(key, nodes);
    UPSI_UNROLL for (size_t i = 0; i < kWides; ++i) nodes[i] ^= added[i];
  }
  UPSI_UNROLL for (size_t i = 0; i < kWides; ++i) Store(nodes[i], all + at + i * kLanes, lanes);
}

}  // namespace

void GrowTree(const AesKey& key, std::span<Block> nodes, size_t parents) {
  const Wide one = Broadcast({1, 0});
  for (size_t at = 0; at < parents; at += kLanes) {
    const Wide left = Load(&nodes[at], parents - at), right = left ^ one;
    Wide children[2] = {left, right};
    Encrypt(key, children);
    Store(children[0] ^ left, &nodes[at], parents - at);
    if (parents + at < nodes.size()) {
      Store(children[1] ^ right, &nodes[parents + at], nodes.size() - parents - at);
    }
  }
}

void DescendTrees(const AesKey& key, std::span<const TreeStep> steps, std::span<Block> nodes) {
  // Eight registers keep the AES units busy. The portable path pays for each call of OpenSSL.
#if defined(UPSI_PATH_portable)
  constexpr size_t kWides = 8;
#else
  constexpr size_t kWides = 8 / Wide::kRegisters;
#endif
  size_t at = 0;
  for (; at + kWides * kLanes <= nodes.size(); at += kWides * kLanes) {
    Descend<kWides>(key, steps, nodes.data(), at, kLanes);
  }
  for (; at < nodes.size(); at += kLanes) {
    Descend<1>(key, steps, nodes.data(), at, nodes.size() - at);
  }
}

UPSI_KERNEL_END
