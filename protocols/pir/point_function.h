// Two-server PIR by the distributed point function of Boyle, Gilboa and Ishai (CCS 2016), with 128
// outputs from each leaf. A key gives a bit for each record, and the bits of a pair of keys differ
// at one record only. So that record is the XOR of what the two servers add up.
//
// A key is a root, a correction for each level, one for the leaves, and 4 bytes of control bits.
#pragma once

#include <array>
#include <vector>

#include "core/random.h"
#include "pir/records.h"
#include "pir/tree.h"

namespace upsi {

class PointFunction {
 public:
  class Keys;

  explicit PointFunction(uint64_t rows);

  size_t key_bytes() const { return (depth_ + 2) * sizeof(Block) + sizeof(uint32_t); }

  void MakeKeys(const Tree& tree, uint64_t row, SystemGenerator& random,
                const std::array<std::span<uint8_t>, 2>& keys) const;

  // For each key, XORs the records that it selects onto its answer. One pass serves 128 keys.
  void Scan(const Tree& tree, const Records& records, ByteView keys,
            std::span<uint8_t> answers) const;

 private:
  void ScanOnce(const Tree& tree, const Records& records, ByteView keys,
                std::span<uint8_t> answers) const;

  // Bit l is the turn at level l.
  uint64_t PathTo(uint64_t leaf) const;

  // The top of the tree chooses a chunk of records, and the rest a leaf in it.
  size_t depth_;
  size_t top_depth_;
};

// Keys of one function, arranged so that all of them are evaluated side by side, 128 records at a
// time. That takes more AES than expanding each tree, and no memory for the other records' bits.
class PointFunction::Keys {
 public:
  Keys(const PointFunction& function, const Tree& tree, ByteView keys);

  size_t size() const { return size_; }

  // Each key's bits for the records from 128·`leaf` on. `outputs` has size() blocks.
  void Evaluate(uint64_t leaf, std::span<Block> outputs) const;

 private:
  PointFunction function_;
  Tree tree_;
  size_t size_;
  // Runs of size() blocks: the roots, each level's corrections for the left and for the right, and
  // the corrections of the outputs.
  std::vector<Block> blocks_;
};

}  // namespace upsi
