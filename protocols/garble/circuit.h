#pragma once

#include <array>
#include <span>

#include "core/aes.h"
#include "core/block.h"
#include "core/bytes.h"

namespace upsi {

// The labels on 128 wires, in kLanes copies of a circuit.
struct alignas(64) Wires {
  Block label[kBlockBits][kLanes];
};

// For each copy, the colours of its labels on 128 wires.
using Colours = std::array<Block, kLanes>;

inline Colours ColoursOf(const Wires& wires) {
  Colours colours;
  for (size_t i = 0; i < 64; ++i) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      colours[lane].low |= wires.label[i][lane].Bit(0) << i;
      colours[lane].high |= wires.label[64 + i][lane].Bit(0) << i;
    }
  }
  return colours;
}

// Up to kLanes copies of a circuit that are garbled side by side. Their tables lie gate after gate:
// the generator's half of every copy, then the evaluator's half of every copy.
struct Batch {
  AesKey hash_key;
  uint64_t first_copy;  // With the gate's number it makes the tweak, so it must never repeat.
  size_t copies;
};

// A circuit from 128 input bits to 128 output bits. The garbler's key enters by XOR gates only,
// and so needs neither labels nor a garbled key schedule.
//
// An implementation writes its gates once, as a template over the classes of garble/gates.h.
class Circuit {
 public:
  virtual ~Circuit() = default;

  virtual size_t and_gates() const = 0;

  // The bits, one in each byte, that the circuit adds to its wires, in the order of their use.
  virtual Bytes KeyBits(ByteView key) const = 0;

  // Turns the labels for 0 on the inputs into those on the outputs, and writes two blocks for each
  // AND gate and copy. Returns the AND gates that it met.
  virtual size_t Garble(const Batch& batch, Block delta, ByteView key_bits, Wires& wires,
                        Block* tables) const = 0;

  // Turns the active labels on the inputs into those on the outputs.
  virtual void Evaluate(const Batch& batch, Wires& wires, const Block* tables) const = 0;

  // The colours of those labels, which are all that decoding needs. It may overwrite `wires`.
  virtual Colours EvaluateColours(const Batch& batch, Wires& wires, const Block* tables) const {
    Evaluate(batch, wires, tables);
    return ColoursOf(wires);
  }
};

}  // namespace upsi
