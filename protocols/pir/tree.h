// The tree of Goldreich, Goldwasser and Micali, behind puncturable sets and point functions.
//
// Child b of a node x is π(x ⊕ b) ⊕ x ⊕ b, with π AES under the tree's key. A level holds all left
// children and then all right ones, so bit l of a node's position is its turn at level l.
//
// The key is no secret. One guess at a node can be tested against all trees that share a key, so
// each lookup, or each client with hints, has its own.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "core/aes.h"
#include "core/sha256.h"

namespace upsi {

// One level on the way down many trees of point functions, with a correction for each tree.
struct TreeStep {
  uint64_t turn;
  const Block* corrections;
};

UPSI_DECLARE_KERNELS(void GrowTree(const AesKey& key, std::span<Block> nodes, size_t parents);
                     void DescendTrees(const AesKey& key, std::span<const TreeStep> steps,
                                       std::span<Block> nodes);)

class Tree {
 public:
  explicit Tree(Block key) : key_(ExpandAesKey(key)) {}

  // A key that follows from random seeds, and reveals nothing about them.
  static Block KeyFrom(std::span<const Block> seeds) {
    return Sha256().Add(std::string_view("upsi tree key")).Add(seeds).FinishBlock();
  }

  // Replaces the first `parents` nodes by their left children, and fills the rest of `nodes`, which
  // is at most as long again, with right ones.
  void Grow(std::span<Block> nodes, size_t parents) const {
    UPSI_KERNEL(GrowTree)(key_, nodes, parents);
  }

  // At each step, replaces every node by a child of the node without its bit 0, and corrects that
  // child if the bit was set.
  void Descend(std::span<const TreeStep> steps, std::span<Block> nodes) const {
    UPSI_KERNEL(DescendTrees)(key_, steps, nodes);
  }

  std::array<Block, 2> ChildrenOf(Block node) const {
    std::array<Block, 2> children = {node};
    Grow(children, 1);
    return children;
  }

 private:
  AesKey key_;
};

}  // namespace upsi
