#include "ot/all_but_one.h"

#include <bit>

namespace upsi::all_but_one {
namespace {

using BlockPair = std::array<Block, 2>;

// The hash functions of one tree. All are SHA-256, under a salt and a letter.
class Hashes {
 public:
  Hashes(const Digest& transcript, size_t tree)
      : salt_(Sha256()
                  .Add(std::string_view("upsi SoftSpoken tree"))
                  .Add(transcript)
                  .Add(uint64_t{tree})
                  .FinishBlock()) {}

  BlockPair Children(Block node) { return Hash('G', node); }
  BlockPair Tag(Block leaf) { return Hash('t', leaf); }
  Block Seed(Block leaf) { return Hash('s', leaf)[0]; }
  BlockPair OfTags(std::span<const BlockPair> tags) { return Hash('H', tags); }

 private:
  template <class T>
  BlockPair Hash(uint8_t purpose, const T& input) {
    return std::bit_cast<BlockPair>(sha_.Add(salt_).Add(purpose).Add(input).Finish());
  }

  Block salt_;
  Sha256 sha_;
};

void SwapIf(uint64_t bit, Block& a, Block& b) {
  const Block difference = (a ^ b).Times(bit);
  a ^= difference;
  b ^= difference;
}

void AddTo(BlockPair& sum, const BlockPair& term) { sum = {sum[0] ^ term[0], sum[1] ^ term[1]}; }

// Turns the leaves from `first` on into seeds, and fills in their tags. Returns the sum of those.
BlockPair Finish(Hashes& hashes, size_t first, std::span<Block> leaves, std::span<BlockPair> tags) {
  BlockPair sum = {};
  for (size_t x = first; x < leaves.size(); ++x) {
    tags[x] = hashes.Tag(leaves[x]);
    leaves[x] = hashes.Seed(leaves[x]);
    AddTo(sum, tags[x]);
  }
  return sum;
}

}  // namespace

// Level i decides bit i of x, so a node's children lie at its own index and 2^i further on.
Seeds Build(const BaseOtSent& base, size_t k, std::span<Block> message) {
  const size_t leaves = size_t{1} << k;
  Seeds seeds(std::vector<Block>(kBlockBits / k * leaves));
  std::vector<BlockPair> tags(leaves);
  Block* next = message.data();
  const auto append = [&next](const BlockPair& pair) {
    for (const Block block : pair) *next++ = block;
  };
  for (size_t tree = 0; tree < kBlockBits / k; ++tree) {
    Hashes hashes(base.transcript, tree);
    const std::span<const BlockPair> keys = std::span(*base.keys).subspan(tree * k, k);
    const std::span<Block> nodes = std::span(*seeds).subspan(tree * leaves, leaves);
    nodes[0] = keys[0][1];
    nodes[1] = keys[0][0];
    for (size_t i = 1, width = 2; i < k; ++i, width *= 2) {
      BlockPair m = {keys[i][1], keys[i][0]};
      for (size_t x = 0; x < width; ++x) {
        const BlockPair children = hashes.Children(nodes[x]);
        nodes[x] = children[0];
        nodes[width + x] = children[1];
        AddTo(m, children);
      }
      append(m);
    }
    append(Finish(hashes, 0, nodes, tags));
    append(hashes.OfTags(tags));
  }
  return seeds;
}

// Node x lies at y = x ⊕ δ, so the unknown one is at 0 on every level.
Punctured Puncture(const BaseOtReceived& base, Block delta, size_t k,
                   std::span<const Block> message) {
  const size_t leaves = size_t{1} << k;
  Seeds seeds(std::vector<Block>(kBlockBits / k * leaves));
  Secret<std::vector<BlockPair>> tags{std::vector<BlockPair>(leaves)};
  bool consistent = true;
  const Block* next = message.data();
  const auto take = [&next] { return BlockPair{*next++, *next++}; };
  for (size_t tree = 0; tree < kBlockBits / k; ++tree) {
    Hashes hashes(base.transcript, tree);
    const std::span<const Block> keys = std::span(*base.keys).subspan(tree * k, k);
    const std::span<Block> nodes = std::span(*seeds).subspan(tree * leaves, leaves);
    nodes[1] = keys[0];
    for (size_t i = 1, width = 2; i < k; ++i, width *= 2) {
      const uint64_t bit = delta.Bit(tree * k + i);
      BlockPair m = take();
      SwapIf(bit, m[0], m[1]);
      nodes[width] = m[1] ^ keys[i];
      for (size_t y = 1; y < width; ++y) {
        BlockPair children = hashes.Children(nodes[y]);
        SwapIf(bit, children[0], children[1]);
        nodes[y] = children[0];
        nodes[width + y] = children[1];
        nodes[width] ^= children[1];
      }
    }

    (*tags)[0] = take();
    AddTo((*tags)[0], Finish(hashes, 1, nodes, *tags));
    for (size_t i = 0, width = 1; i < k; ++i, width *= 2) {  // Back into the order of x.
      const uint64_t bit = delta.Bit(tree * k + i);
      for (size_t y = 0; y < leaves; ++y) {
        if ((y & width) != 0) continue;
        for (const size_t half : {0, 1}) SwapIf(bit, (*tags)[y][half], (*tags)[y + width][half]);
      }
    }
    const BlockPair ours = hashes.OfTags(*tags), theirs = take();
    consistent &= SecretsEqual(AsBytes(ours), AsBytes(theirs));
  }
  return {std::move(seeds), consistent};
}

}  // namespace upsi::all_but_one
