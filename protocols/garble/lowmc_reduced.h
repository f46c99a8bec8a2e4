// LowMC with reduced linear layers, after Dinur, Kales, Promitzer, Ramacher and Rechberger
// (EUROCRYPT 2019). It computes the same cipher.
//
// The bits that no S-box reads may be kept in any basis. So the state lies in 128 slots, in a basis
// that changes from round to round, in which the S-boxes' outputs are slots of their own. A linear
// layer then has only two things to do: add those of the slots that will be overwritten onto the
// others, and sum up the next S-boxes' inputs. With one S-box that is 256 XORs instead of 8,192.
// The last layer sums up all 128 bits of the ciphertext.
//
// Keys and constants are pushed through the linear layers likewise, until they meet an S-box.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/bytes.h"
#include "garble/lowmc.h"

namespace upsi {

struct ReducedLowMc {
  // One walk over all slots. It adds a combination of three source slots onto each, and makes three
  // sums of the results. Slots that go into the same sums stand together, and cost one XOR each.
  //
  // Writing a slot is what takes the time, so every other pass only reads. The next pass makes its
  // additions too.
  struct Pass {
    struct Step {
      uint8_t slot;
      uint8_t addition;  // Bit i adds source i, and bit 3 + i that source of the pass before.
    };
    bool writes;
    std::array<uint8_t, LowMc::kSboxBits> sources;
    // Group n is in sum i if bit i of n's Gray code is set.
    std::array<uint8_t, 8> group_ends;
    std::array<Step, kBlockBits> steps;
  };

  size_t sboxes = 0;
  size_t rounds = 0;
  std::vector<uint8_t> sbox_slots;  // For each S-box of each round, where its three outputs go.
  std::vector<Pass> passes;         // One for each S-box after the first round.
  // The last layer, in two forms: as reading passes, and as each slot's share of the ciphertext.
  std::vector<Pass> output_passes;
  BitMatrix output_columns = {};
};

ReducedLowMc Reduce(const LowMc& cipher);

// One bit for each input of each S-box, then 128 for the ciphertext. Constant-time.
Bytes ReducedKeyBits(const LowMc& cipher, Block key);

}  // namespace upsi
