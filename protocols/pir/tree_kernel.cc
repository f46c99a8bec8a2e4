#include "core/simd.h"
#include "pir/tree.h"

UPSI_KERNEL_BEGIN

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

UPSI_KERNEL_END
