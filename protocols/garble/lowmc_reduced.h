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
  // Writing a slot is what takes the time, so every other pass only reads. It adds to its sums what
  // the slots are owed, and the next pass pays that along with its own additions.
  struct Pass {
    // In a combination, bit i says whether source i is added.
    struct Step {
      uint8_t slot;
      uint8_t combination;
      uint8_t owed;  // A combination of the sources of the pass before.
    };
    bool writes;
    std::array<uint8_t, LowMc::kSboxBits> sources;
    // If it writes, what its sources are owed. If not, the combinations that its sums lack.
    std::array<uint8_t, LowMc::kSboxBits> owed;
    std::array<uint8_t, 8> group_ends;  // Bit i of a group's number says whether it is in sum i.
    std::array<Step, kBlockBits> steps;
  };

  static constexpr size_t kOutputPasses = DivideRoundingUp(kBlockBits, LowMc::kSboxBits);

  size_t sboxes = 0;
  size_t rounds = 0;
  std::vector<uint8_t> sbox_slots;  // For each S-box of each round, where its three outputs go.
  std::vector<Pass> passes;         // One for each S-box after the first round, then the output's.
};

ReducedLowMc Reduce(const LowMc& cipher);

// One bit for each input of each S-box, then 128 for the ciphertext. Constant-time.
Bytes ReducedKeyBits(const LowMc& cipher, Block key);

}  // namespace upsi
