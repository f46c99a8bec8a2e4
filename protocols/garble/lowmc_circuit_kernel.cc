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

// One running sum goes through all groups. In the Gray code each of the three sums has one or two
// stretches of groups, and so follows from the running sum at their ends.
template <bool kWrites>
UPSI_INLINE void Walk(const Pass& pass, State& state, const Wide* additions, Wide* sums) {
  Wide running = {}, after[8];
  const Pass::Step* step = pass.steps.data() + (kWrites ? 0 : pass.group_ends[0]);
  for (size_t group = 0; group < 8; ++group) {
    for (const auto* end = pass.steps.data() + pass.group_ends[group]; step != end; ++step) {
      Wide& slot = At(state.wire, step->slot);
      if constexpr (kWrites) {
        const Wide value = slot ^ At(additions, step->addition);
        running ^= value;
        Store(value, slot);
      } else {
        running ^= slot;
      }
    }
    Store(running, after[group]);
  }
  Store(after[0] ^ after[2] ^ after[4] ^ after[6], sums[0]);
  Store(after[1] ^ after[5], sums[1]);
  Store(after[3] ^ running, sums[2]);
}

void ReadingPass(const Pass& pass, State& state, Wide* sums) {
  Walk<false>(pass, state, nullptr, sums);
}

// `earlier` has the sources of the pass before.
void WritingPass(const Pass& pass, State& state, const Wide* earlier, Wide* sums) {
  Wide own[kSboxBits];
  UPSI_UNROLL for (size_t i = 0; i < kSboxBits; ++i) Store(At(state.wire, pass.sources[i]), own[i]);
  // All sums of the six sources, so that a slot takes only one XOR: the method of the four
  // Russians. In the Gray code, each follows from the one before by one XOR.
  Wide additions[8 * 8];
  Wide sum = {};
  for (size_t i = 0; i < 8; ++i) {
    Wide* row = &At(additions, 8 * (i ^ i >> 1));
    UPSI_UNROLL for (size_t n = 0; n < 8; ++n) {
      if (n > 0) sum ^= own[std::countr_zero(n)];
      Store(sum, row[n ^ n >> 1]);
    }
    if (i < 7) sum = At(row, 0) ^ At(earlier, std::countr_zero(i + 1));
  }
  Walk<true>(pass, state, additions, sums);
}

template <class Gates>
UPSI_INLINE void Sbox(Gates& gates, const Wide* input, const uint8_t* slots, State& state) {
  const Wide c = gates.AddKeyBit(input[0]);
  const Wide b = gates.AddKeyBit(input[1]);
  const Wide a = gates.AddKeyBit(input[2]);
  Store(a ^ b ^ c ^ gates.And(a, b), At(state.wire, slots[0]));
  Store(a ^ b ^ gates.And(a, c), At(state.wire, slots[1]));
  Store(a ^ gates.And(b, c), At(state.wire, slots[2]));
}

// All but the last linear layer.
template <class Gates>
void Rounds(const ReducedLowMc& cipher, Gates& gates, State& state) {
  Wide sums[kSboxBits * LowMc::kMostSboxes], earlier[kSboxBits] = {};
  std::copy_n(state.wire, kSboxBits * cipher.sboxes, sums);

  const uint8_t* slots = cipher.sbox_slots.data();
  const Pass* pass = cipher.passes.data();
  for (size_t round = 1; round <= cipher.rounds; ++round) {
    for (size_t j = 0; j < cipher.sboxes; ++j, slots += kSboxBits) {
      Sbox(gates, &sums[kSboxBits * j], slots, state);
    }
    for (size_t j = 0; j < cipher.sboxes && round < cipher.rounds; ++j, ++pass) {
      if (pass->writes) {
        WritingPass(*pass, state, earlier, &sums[kSboxBits * j]);
      } else {
        for (size_t i = 0; i < kSboxBits; ++i) Store(At(state.wire, pass->sources[i]), earlier[i]);
        ReadingPass(*pass, state, &sums[kSboxBits * j]);
      }
    }
  }
}

template <class Gates>
void LastLayer(const ReducedLowMc& cipher, Gates& gates, State& state) {
  Wide sums[kSboxBits * DivideRoundingUp(kBlockBits, kSboxBits)];
  for (size_t j = 0; j < cipher.output_passes.size(); ++j) {
    ReadingPass(cipher.output_passes[j], state, &sums[kSboxBits * j]);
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
  LastLayer(cipher, gates, state);
  StoreState(state, wires);
  return gates.and_gates();
}

void EvaluateLowMc(const ReducedLowMc& cipher, const Batch& batch, Wires& wires,
                   const Block* tables) {
  EvaluatorGates gates(batch, tables);
  State state;
  LoadState(wires, state);
  Rounds(cipher, gates, state);
  LastLayer(cipher, gates, state);
  StoreState(state, wires);
}

// The colour of a sum is the sum of the colours, so the last layer needs no labels.
Colours EvaluateLowMcColours(const ReducedLowMc& cipher, const Batch& batch, const Wires& wires,
                             const Block* tables) {
  EvaluatorGates gates(batch, tables);
  State state;
  LoadState(wires, state);
  Rounds(cipher, gates, state);
  Wide sums = {};
  for (size_t slot = 0; slot < kBlockBits; ++slot) {
    sums ^= SpreadBit0(state.wire[slot]) & Broadcast(cipher.output_columns[slot]);
  }
  Colours colours;
  Store(sums, colours.data());
  return colours;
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
    LastLayer(cipher, gates, state);
    Transpose(state.wire);
    for (size_t i = 0; i < count; i += kLanes) {
      Store(state.wire[i / kLanes], &output[first + i], std::min(kLanes, count - i));
    }
  }
}

UPSI_KERNEL_END
