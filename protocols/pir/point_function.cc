#include "pir/point_function.h"

#include <bit>
#include <vector>

#include "core/transpose.h"

namespace upsi {
namespace {

// The bits of 128 keys for a chunk fit the second cache.
constexpr size_t kChunkDepth = 6;
constexpr size_t kMostDepth = 23;

// Bit 0 of a node is its control bit, and the other 127 are its seed.
Block SeedOf(Block node) { return {node.low & ~uint64_t{1}, node.high}; }

struct Key {
  // The root, then each level's correction for a left child, then the correction of the outputs.
  std::array<Block, kMostDepth + 2> blocks;
  uint32_t right_controls = 0;

  static Key Parse(ByteView bytes) {
    Key key;
    std::ranges::copy(bytes.first(bytes.size() - sizeof(uint32_t)), AsBytes(key.blocks).begin());
    std::ranges::copy(bytes.last(sizeof(uint32_t)), AsBytes(key.right_controls).begin());
    return key;
  }

  Block Correction(size_t level, uint64_t turn) const {
    const Block left = blocks[1 + level];
    return turn == 0 ? left : SeedOf(left) ^ Block { right_controls >> level & 1, 0 };
  }
};

// Expands nodes[0], which is at `level`, until `nodes` is full. `controls` is working memory.
void Expand(const Tree& tree, const Key& key, size_t level, std::span<Block> nodes,
            std::span<uint8_t> controls) {
  for (size_t parents = 1; parents < nodes.size(); parents *= 2, ++level) {
    for (size_t i = 0; i < parents; ++i) {
      controls[i] = nodes[i].low & 1;
      nodes[i] = SeedOf(nodes[i]);
    }
    tree.Grow(nodes.first(2 * parents), parents);
    const Block left = key.Correction(level, 0), right = key.Correction(level, 1);
    for (size_t i = 0; i < parents; ++i) {
      nodes[i] ^= left.Times(controls[i]);
      nodes[parents + i] ^= right.Times(controls[i]);
    }
  }
}

void ToOutputs(const Tree& tree, Block correction, std::span<Block> leaves,
               std::span<uint8_t> controls) {
  for (size_t i = 0; i < leaves.size(); ++i) {
    controls[i] = leaves[i].low & 1;
    leaves[i] = SeedOf(leaves[i]);
  }
  tree.Grow(leaves, leaves.size());
  for (size_t i = 0; i < leaves.size(); ++i) leaves[i] ^= correction.Times(controls[i]);
}

// Eight keys share 256 sums, and a record goes into the one that their bits name. So it costs one
// XOR for all eight.
class Sums {
 public:
  Sums(size_t keys, size_t record_bytes)
      : groups_(DivideRoundingUp(keys, 8)), bytes_(record_bytes), sums_(groups_ * 256 * bytes_) {}

  void Add(const uint8_t* records, std::span<const Block> bits) {
    WithRecordBytes(bytes_, [&](auto fixed) {
      const size_t bytes = fixed == 0 ? bytes_ : fixed;
      for (size_t group = 0, groups = groups_; group < groups; ++group) {
        uint8_t* const sums = Sum(group, 0);
        const uint8_t* const choices = AsBytes(bits).data() + group;
        for (size_t row = 0; row < bits.size(); ++row) {
          XorRecord<fixed>(sums + choices[row * sizeof(Block)] * bytes, records + row * bytes,
                           bytes);
        }
      }
    });
  }

  // The upper half of the sums is what the last key selected. Folding it away leaves seven keys.
  void Finish(std::span<uint8_t> answers) {
    for (size_t key = 8 * groups_; key-- > 0;) {
      const size_t group = key / 8, half = size_t{1} << key % 8;
      XorRecord(Sum(group, 0), Sum(group, half), half * bytes_);
      for (size_t i = half; i < 2 * half && key * bytes_ < answers.size(); ++i) {
        XorRecord(&answers[key * bytes_], Sum(group, i), bytes_);
      }
    }
  }

 private:
  uint8_t* Sum(size_t group, size_t choice) { return &sums_[(group * 256 + choice) * bytes_]; }

  size_t groups_;
  size_t bytes_;
  Bytes sums_;
};

}  // namespace

PointFunction::PointFunction(uint64_t rows)
    : depth_(std::bit_width(DivideRoundingUp(rows, kBlockBits) - 1)),
      top_depth_(depth_ - std::min(depth_, kChunkDepth)) {}

uint64_t PointFunction::PathTo(uint64_t leaf) const {
  const uint64_t chunk_leaves = uint64_t{1} << (depth_ - top_depth_);
  return leaf / chunk_leaves | leaf % chunk_leaves << top_depth_;
}

void PointFunction::MakeKeys(const Tree& tree, uint64_t row, SystemGenerator& random,
                             const std::array<std::span<uint8_t>, 2>& keys) const {
  const uint64_t path = PathTo(row / kBlockBits);
  const std::array roots = {SeedOf(random.NextBlock()), SeedOf(random.NextBlock()) ^ Block{1, 0}};
  std::array<Block, 2> nodes = roots;
  Key key;
  for (size_t level = 0; level < depth_; ++level) {
    const uint64_t turn = path >> level & 1;
    const std::array children = {tree.ChildrenOf(SeedOf(nodes[0])),
                                 tree.ChildrenOf(SeedOf(nodes[1]))};
    const std::array apart = {children[0][0] ^ children[1][0], children[0][1] ^ children[1][1]};
    // Off the path the two nodes become equal. On it their control bits stay different.
    key.blocks[1 + level] = SeedOf(apart[1 - turn]) ^ Block { apart[0].Bit(0) ^ turn ^ 1, 0 };
    key.right_controls |= static_cast<uint32_t>(apart[1].Bit(0) ^ turn) << level;
    for (const size_t party : {0, 1}) {
      nodes[party] = children[party][turn] ^ key.Correction(level, turn).Times(nodes[party].Bit(0));
    }
  }
  key.blocks[1 + depth_] =
      tree.ChildrenOf(SeedOf(nodes[0]))[0] ^ tree.ChildrenOf(SeedOf(nodes[1]))[0];
  key.blocks[1 + depth_].AddBit(row % kBlockBits, 1);
  const size_t block_bytes = key_bytes() - sizeof(uint32_t);
  for (const size_t party : {0, 1}) {
    key.blocks[0] = roots[party];
    std::memcpy(keys[party].data(), key.blocks.data(), block_bytes);
    std::memcpy(&keys[party][block_bytes], &key.right_controls, sizeof(uint32_t));
  }
}

PointFunction::Keys::Keys(const PointFunction& function, const Tree& tree, ByteView keys)
    : function_(function),
      tree_(tree),
      size_(keys.size() / function.key_bytes()),
      blocks_((2 * function.depth_ + 2) * size_) {
  const size_t bytes = function.key_bytes(), depth = function.depth_;
  for (size_t i = 0; i < size_; ++i) {
    const Key key = Key::Parse(keys.subspan(i * bytes, bytes));
    blocks_[i] = key.blocks[0];
    for (size_t n = 0; n < 2 * depth; ++n) {
      blocks_[(1 + n) * size_ + i] = key.Correction(n / 2, n % 2);
    }
    blocks_[(1 + 2 * depth) * size_ + i] = key.blocks[1 + depth];
  }
}

void PointFunction::Keys::Evaluate(uint64_t leaf, std::span<Block> outputs) const {
  // Beyond the path's last bit the turn is 0, and the outputs are a leaf's left child.
  const uint64_t path = function_.PathTo(leaf);
  std::array<TreeStep, kMostDepth + 1> steps = {};
  for (size_t level = 0; level <= function_.depth_; ++level) {
    const uint64_t turn = path >> level & 1;
    steps[level] = {turn, &blocks_[(1 + 2 * level + turn) * size_]};
  }
  std::copy_n(blocks_.begin(), size_, outputs.begin());
  tree_.Descend(std::span(steps).first(function_.depth_ + 1), outputs);
}

void PointFunction::Scan(const Tree& tree, const Records& records, ByteView keys,
                         std::span<uint8_t> answers) const {
  const size_t count = keys.size() / key_bytes();
  for (size_t first = 0; first < count; first += kBlockBits) {
    const size_t some = std::min(kBlockBits, count - first);
    ScanOnce(tree, records, keys.subspan(first * key_bytes(), some * key_bytes()),
             answers.subspan(first * records.record_bytes, some * records.record_bytes));
  }
}

void PointFunction::ScanOnce(const Tree& tree, const Records& records, ByteView keys,
                             std::span<uint8_t> answers) const {
  const size_t chunks = size_t{1} << top_depth_, leaves = size_t{1} << (depth_ - top_depth_);
  std::vector<Key> parsed(keys.size() / key_bytes());
  std::vector<Block> tops(parsed.size() * chunks);
  Bytes controls(std::max(chunks, leaves));
  for (size_t i = 0; i < parsed.size(); ++i) {
    parsed[i] = Key::Parse(keys.subspan(i * key_bytes(), key_bytes()));
    tops[i * chunks] = parsed[i].blocks[0];
    Expand(tree, parsed[i], 0, std::span(tops).subspan(i * chunks, chunks), controls);
  }

  const size_t stride = leaves + 4;  // A power of two would put all columns into one cache set.
  std::vector<Block> columns(kBlockBits * stride), bits(kBlockBits * leaves);
  Sums sums(parsed.size(), records.record_bytes);
  for (size_t chunk = 0, first = 0; first < records.size(); ++chunk, first += bits.size()) {
    for (size_t i = 0; i < parsed.size(); ++i) {
      const std::span<Block> column = std::span(columns).subspan(i * stride, leaves);
      column[0] = tops[i * chunks + chunk];
      Expand(tree, parsed[i], top_depth_, column, controls);
      ToOutputs(tree, parsed[i].blocks[1 + depth_], column, controls);
    }
    ColumnsToRows(columns.data(), stride, bits);
    sums.Add(records.at(first),
             std::span(bits).first(std::min<uint64_t>(bits.size(), records.size() - first)));
  }
  sums.Finish(answers);
}

}  // namespace upsi
