// Three meanings of a circuit's gates, for kernels. XOR is ^ in all of them.
//
// Garbling is half-gates with free XOR (Zahur, Rosulek and Evans, EUROCRYPT 2015, Figure 2), under
// the hash of core/tccr.h. Bit 0 of Δ is 1, and bit 0 of a label is its colour. The tweak is
// {number of the copy, 2·gate + half}: no two halves under one Δ share it.
#pragma once

#include "core/tccr_wide.h"
#include "garble/circuit.h"

UPSI_KERNEL_BEGIN

// The tweaks of one half gate, in the copies from `lane` on.
template <size_t N = kSliceLanes>
UPSI_INLINE Lanes<N> Tweak(const Batch& batch, size_t lane, uint64_t half) {
  return CountUp<N>({batch.first_copy + lane, half});
}

// A wire is one bit of 1,024 inputs.
class ClearGates {
 public:
  explicit ClearGates(ByteView key_bits) : key_bit_(key_bits.data()) {}

  UPSI_INLINE static Wide And(const Wide& a, const Wide& b) { return a & b; }
  UPSI_INLINE static Wide Not(const Wide& a) { return a ^ Broadcast(kOnes); }
  UPSI_INLINE Wide AddKeyBit(const Wide& a) { return a ^ Broadcast(kOnes.Times(*key_bit_++)); }

 private:
  static constexpr Block kOnes = {~uint64_t{0}, ~uint64_t{0}};
  const uint8_t* key_bit_;
};

// A wire is its labels for 0. Adding a bit that the garbler knows only swaps their meaning.
class GarblerGates {
 public:
  GarblerGates(const Batch& batch, Block delta, ByteView key_bits, Block* tables)
      : batch_(batch), delta_(delta), key_bit_(key_bits.data()), tables_(tables) {}

  [[gnu::noinline]] Wide And(const Wide& wide_a, const Wide& wide_b) {
    const uint64_t gate = gates_++;
    const size_t copies = batch_.copies;
    Block* table = tables_ + 2 * gate * copies;
    const Slice delta = Broadcast<kSliceLanes>(delta_);
    Wide output = {};
    for (size_t lane = 0; lane < kLanes && lane < copies; lane += kSliceLanes) {
      const Slice a = LoadSlice(wide_a, lane), b = LoadSlice(wide_b, lane);
      const Slice generator_tweak = Tweak(batch_, lane, 2 * gate);
      const Slice evaluator_tweak = Tweak(batch_, lane, 2 * gate + 1);
      Slice h[4] = {a, a ^ delta, b, b ^ delta};
      Tccr(batch_.hash_key, h,
           {generator_tweak, generator_tweak, evaluator_tweak, evaluator_tweak});

      const Slice colour_a = SpreadBit0(a), colour_b = SpreadBit0(b);
      const Slice generator_table = h[0] ^ h[1] ^ (colour_b & delta);
      const Slice evaluator_table = h[2] ^ h[3] ^ a;
      StoreSlice(h[0] ^ (colour_a & generator_table) ^ h[2] ^ (colour_b & (evaluator_table ^ a)),
                 output, lane);
      Store(generator_table, table + lane, copies - lane);
      Store(evaluator_table, table + copies + lane, copies - lane);
    }
    return output;
  }

  UPSI_INLINE Wide Not(const Wide& a) const { return a ^ Broadcast(delta_); }
  UPSI_INLINE Wide AddKeyBit(const Wide& a) { return a ^ Broadcast(delta_.Times(*key_bit_++)); }

  size_t and_gates() const { return gates_; }

 private:
  const Batch& batch_;
  Block delta_;
  const uint8_t* key_bit_;
  Block* tables_;
  uint64_t gates_ = 0;
};

// A wire is its active labels.
class EvaluatorGates {
 public:
  EvaluatorGates(const Batch& batch, const Block* tables) : batch_(batch), tables_(tables) {}

  UPSI_INLINE Wide And(const Wide& a, const Wide& b) {
    return batch_.copies == kLanes ? AndOfAll(a, b) : AndOfSome(a, b);
  }

  UPSI_INLINE static Wide Not(const Wide& a) { return a; }
  UPSI_INLINE static Wide AddKeyBit(const Wide& a) { return a; }

 private:
  // The evaluator has half of the garbler's hashes, so twice the lanes fit the registers.
  static constexpr size_t kLanesAtOnce = std::min(2 * kSliceLanes, kLanes);
  static constexpr size_t kPrefetchedGates = 8;

  [[gnu::noinline]] Wide AndOfAll(const Wide& a, const Wide& b) {
    const uint64_t gate = gates_++;
    // The tables were stored in the base phase, and have left the cache.
    const Block* coming = tables_ + 2 * (gate + kPrefetchedGates) * kLanes;
    UPSI_UNROLL for (size_t i = 0; i < 2 * kLanes; i += 4) __builtin_prefetch(coming + i);
    Wide output;
    UPSI_UNROLL for (size_t lane = 0; lane < kLanes; lane += kLanesAtOnce) {
      AndOfLanes<kLanesAtOnce>(gate, tables_ + 2 * gate * kLanes, lane, a, b, output);
    }
    return output;
  }

  [[gnu::noinline]] Wide AndOfSome(const Wide& a, const Wide& b) {
    const uint64_t gate = gates_++;
    const size_t copies = batch_.copies;
    Block padded[2 * kLanes];
    for (size_t i = 0; i < copies; ++i) {
      padded[i] = tables_[2 * gate * copies + i];
      padded[kLanes + i] = tables_[(2 * gate + 1) * copies + i];
    }
    Wide output = {};
    for (size_t lane = 0; lane < kLanes && lane < copies; lane += kSliceLanes) {
      AndOfLanes<kSliceLanes>(gate, padded, lane, a, b, output);
    }
    return output;
  }

  // `table` has kLanes blocks for each half of the gate.
  template <size_t N>
  UPSI_INLINE void AndOfLanes(uint64_t gate, const Block* table, size_t lane, const Wide& wide_a,
                              const Wide& wide_b, Wide& output) const {
    const Block* labels_a = reinterpret_cast<const Block*>(&wide_a) + lane;
    const Block* labels_b = reinterpret_cast<const Block*>(&wide_b) + lane;
    Lanes<N> h[2] = {Load<N>(labels_a), Load<N>(labels_b)};
    Tccr(batch_.hash_key, h,
         {Tweak<N>(batch_, lane, 2 * gate), Tweak<N>(batch_, lane, 2 * gate + 1)});
    asm volatile("" ::: "memory");  // Loading the rest earlier would spill registers.
    const Lanes<N> generator_table = Load<N>(table + lane);
    const Lanes<N> evaluator_table = Load<N>(table + kLanes + lane);
    const Lanes<N> a = Load<N>(labels_a), b = Load<N>(labels_b);
    Store(h[0] ^ (SpreadBit0(a) & generator_table) ^ h[1] ^ (SpreadBit0(b) & (evaluator_table ^ a)),
          reinterpret_cast<Block*>(&output) + lane);
  }

  const Batch& batch_;
  const Block* tables_;
  uint64_t gates_ = 0;
};

// The 128 wires between the layers of a cipher.
struct State {
  Wide wire[kBlockBits];
};

inline void LoadState(const Wires& wires, State& state) {
  for (size_t i = 0; i < kBlockBits; ++i) state.wire[i] = Load(wires.label[i]);
}

inline void StoreState(const State& state, Wires& wires) {
  for (size_t i = 0; i < kBlockBits; ++i) Store(state.wire[i], wires.label[i]);
}

UPSI_KERNEL_END
