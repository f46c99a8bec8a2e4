// Two-server PIR by the distributed point function of Boyle, Gilboa and Ishai (CCS 2016), with 128
// outputs from each leaf. A key gives a bit for each record, and the bits of a pair of keys differ
// at one record only. So that record is the XOR of what the two servers add up.
//
// A key is a root, a correction for each level, one for the leaves, and 4 bytes of control bits.
#pragma once

#include <array>

#include "core/random.h"
#include "pir/records.h"
#include "pir/tree.h"

namespace upsi {

class PointFunction {
 public:
  explicit PointFunction(uint64_t rows);

  size_t key_bytes() const { return (depth_ + 2) * sizeof(Block) + sizeof(uint32_t); }

  void MakeKeys(const Tree& tree, uint64_t row, SystemGenerator& random,
                const std::array<std::span<uint8_t>, 2>& keys) const;

  // A key's bits for all records, 128 to a block. `outputs` has output_blocks().
  size_t output_blocks() const { return size_t{1} << depth_; }
  void Evaluate(const Tree& tree, ByteView key, std::span<Block> outputs) const;

  // For each key, XORs the records that it selects onto its answer. One pass serves 128 keys.
  void Scan(const Tree& tree, const Records& records, ByteView keys,
            std::span<uint8_t> answers) const;

 private:
  void ScanOnce(const Tree& tree, const Records& records, ByteView keys,
                std::span<uint8_t> answers) const;

  // The top of the tree chooses a chunk of records, and the rest a leaf in it.
  size_t depth_;
  size_t top_depth_;
};

}  // namespace upsi
