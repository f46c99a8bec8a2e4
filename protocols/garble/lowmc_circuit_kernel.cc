// The gates of LowMC, in the form that garble/lowmc_reduced.h explains.

#include <algorithm>
#include <bit>

#include "core/transpose_wide.h"
#include "garble/gates.h"
#include "garble/lowmc_circuit.h"

UPSI_KERNEL_BEGIN
namespace {

constexpr size_t kSboxBits = LowMc::kSboxBits;

using Pass = ReducedLowMc::Pass;

// Hides how an address was computed. GCC otherwise indexes the first register of a Wide and adds
// offsets for the others, and then cannot load or store all of them in pairs on ARM64.
template <class T>
UPSI_INLINE T& At(T* wides, size_t index) {
  T* wide = wides + index;
  asm("" : "+r"(wide));
  return *wide;
}

// All sums of three wires: the method of the four Russians.
struct Combinations {
  Wide of[8] = {};

  UPSI_INLINE void Set(const Wide& a, const Wide& b, const Wide& c) {
    of[1] = a;
    of[2] = b;
    of[3] = a ^ b;
    of[4] = c;
    of[5] = a ^ c;
    of[6] = b ^ c;
    of[7] = a ^ b ^ c;
  }
};

UPSI_INLINE void AddGroups(const Wide (&groups)[8], Wide* sums) {
  sums[0] = groups[1] ^ groups[3] ^ groups[5] ^ groups[7];
  sums[1] = groups[2] ^ groups[3] ^ groups[6] ^ groups[7];
  sums[2] = groups[4] ^ groups[5] ^ groups[6] ^ groups[7];
}

void ReadingPass(const Pass& pass, const State& state, Combinations& owed, Wide* sums) {
  owed.Set(state.wire[pass.sources[0]], state.wire[pass.sources[1]], state.wire[pass.sources[2]]);
  Wide groups[8];
  const Pass::Step* step = pass.steps.data() + pass.group_ends[0];
  for (size_t group = 1; group < 8; ++group) {
    Wide sum = {};
    for (const auto* end = pass.steps.data() + pass.group_ends[group]; step != end; ++step) {
      sum ^= At(state.wire, step->slot);
    }
    groups[group] = sum;
  }
  AddGroups(groups, sums);
  for (size_t i = 0; i < kSboxBits; ++i) sums[i] ^= owed.of[pass.owed[i]];
}

void WritingPass(const Pass& pass, State& state, const Combinations& owed, Wide* sums) {
  Wide own[kSboxBits];
  for (size_t i = 0; i < kSboxBits; ++i)
    own[i] = state.wire[pass.sources[i]] ^ owed.of[pass.owed[i]];
  // All sums of an owed combination and one of this pass, so that a slot takes only one XOR. In the
  // Gray code, each follows from the one before by one XOR.
  Wide additions[8 * 8];
  for (size_t i = 0; i < 8; ++i) {
    Wide sum = owed.of[i];
    UPSI_UNROLL for (size_t n = 0; n < 8; ++n) {
      if (n > 0) sum ^= own[std::countr_zero(n)];
      Store(sum, reinterpret_cast<Block*>(&additions[8 * i + (n ^ n >> 1)]));
    }
  }
  Wide groups[8];
  const Pass::Step* step = pass.steps.data();
  for (size_t group = 0; group < 8; ++group) {
    Wide sum = {};
    for (const auto* end = pass.steps.data() + pass.group_ends[group]; step != end; ++step) {
      Wide& slot = At(state.wire, step->slot);
      const Wide value = slot ^ At(additions, 8 * step->owed + step->combination);
      sum ^= value;
      Store(value, reinterpret_cast<Block*>(&slot));
    }
    groups[group] = sum;
  }
  AddGroups(groups, sums);
}

template <class Gates>
UPSI_INLINE void Sbox(Gates& gates, const Wide* input, const uint8_t* slots, State& state) {
  const Wide c = gates.AddKeyBit(input[0]);
  const Wide b = gates.AddKeyBit(input[1]);
  const Wide a = gates.AddKeyBit(input[2]);
  state.wire[slots[0]] = a ^ b ^ c ^ gates.And(a, b);
  state.wire[slots[1]] = a ^ b ^ gates.And(a, c);
  state.wire[slots[2]] = a ^ gates.And(b, c);
}

template <class Gates>
void Rounds(const ReducedLowMc& cipher, Gates& gates, State& state) {
  Wide sums[kSboxBits * ReducedLowMc::kOutputPasses];
  for (size_t i = 0; i < kSboxBits * cipher.sboxes; ++i) sums[i] = state.wire[i];

  const uint8_t* slots = cipher.sbox_slots.data();
  const Pass* pass = cipher.passes.data();
  Combinations owed;
  for (size_t round = 1; round <= cipher.rounds; ++round) {
    for (size_t j = 0; j < cipher.sboxes; ++j, slots += kSboxBits) {
      Sbox(gates, &sums[kSboxBits * j], slots, state);
    }
    const size_t passes = round < cipher.rounds ? cipher.sboxes : ReducedLowMc::kOutputPasses;
    for (size_t j = 0; j < passes; ++j, ++pass) {
      if (pass->writes) {
        WritingPass(*pass, state, owed, &sums[kSboxBits * j]);
      } else {
        ReadingPass(*pass, state, owed, &sums[kSboxBits * j]);
      }
    }
  }
  for (size_t i = 0; i < kBlockBits; ++i) state.wire[i] = gates.AddKeyBit(sums[i]);
}

}  // namespace

size_t GarbleLowMc(const ReducedLowMc& cipher, const Batch& batch, Block delta, ByteView key_bits,
                   Wires& wires, Block* tables) {
  GarblerGates gates(batch, delta, key_bits, tables);
  State state;
  LoadState(wires, state);
  Rounds(cipher, gates, state);
  StoreState(state, wires);
  return gates.and_gates();
}

void EvaluateLowMc(const ReducedLowMc& cipher, const Batch& batch, Wires& wires,
                   const Block* tables) {
  EvaluatorGates gates(batch, tables);
  State state;
  LoadState(wires, state);
  Rounds(cipher, gates, state);
  StoreState(state, wires);
}

void EncryptLowMc(const ReducedLowMc& cipher, ByteView key_bits, std::span<const Block> input,
                  std::span<Block> output) {
  for (size_t first = 0; first < input.size(); first += kBlockBits * kLanes) {
    const size_t count = std::min(kBlockBits * kLanes, input.size() - first);
    State state = {};
    for (size_t i = 0; i < count; i += kLanes) {
      state.wire[i / kLanes] = Load(&input[first + i], std::min(kLanes, count - i));
    }
    Transpose(state.wire);
    ClearGates gates(key_bits);
    Rounds(cipher, gates, state);
    Transpose(state.wire);
    for (size_t i = 0; i < count; i += kLanes) {
      Store(state.wire[i / kLanes], &output[first + i], std::min(kLanes, count - i));
    }
  }
}

UPSI_KERNEL_END
