#include "garble/lowmc_reduced.h"

#include <algorithm>
#include <numeric>

namespace upsi {
namespace {

using Pass = ReducedLowMc::Pass;
using CombinationBySlot = std::array<uint8_t, kBlockBits>;
constexpr size_t kSboxBits = LowMc::kSboxBits;

// A pass whose sums are up to three rows over the slots, as they are after its additions.
Pass MakePass(std::array<uint8_t, kSboxBits> sources, const CombinationBySlot& combinations,
              std::span<const Block> sums) {
  Pass pass = {.writes = true, .sources = sources, .owed = {}, .group_ends = {}, .steps = {}};
  uint8_t steps = 0;
  for (size_t group = 0; group < pass.group_ends.size(); ++group) {
    for (size_t slot = 0; slot < kBlockBits; ++slot) {
      size_t in_sums = 0;
      for (size_t i = 0; i < sums.size(); ++i) in_sums |= sums[i].Bit(slot) << i;
      if (in_sums == group)
        pass.steps[steps++] = {static_cast<uint8_t>(slot), combinations[slot], 0};
    }
    pass.group_ends[group] = steps;
  }
  return pass;
}

// Adds the passes of a linear layer that S-boxes follow. `state` gives each bit of the cipher's
// state as a row over the slots: on entry after this layer, on return after those S-boxes.
void ReduceLayer(BitMatrix& state, ReducedLowMc& reduced) {
  // The bits above the S-boxes have a basis in which each member is one slot (its pivot) plus some
  // of the slots that are no pivot. There are as many of those as the S-boxes have outputs.
  const size_t sbox_bits = kSboxBits * reduced.sboxes;
  std::vector<Block> basis(state.begin() + sbox_bits, state.end());
  const std::vector<size_t> pivots = RowReduce(basis);
  std::vector<uint8_t> freed;
  for (size_t slot = 0; slot < kBlockBits; ++slot) {
    if (!std::ranges::binary_search(pivots, slot)) freed.push_back(static_cast<uint8_t>(slot));
  }

  for (size_t first = 0; first < sbox_bits; first += kSboxBits) {
    const std::array<uint8_t, kSboxBits> sources = {freed[first], freed[first + 1],
                                                    freed[first + 2]};
    CombinationBySlot combinations = {};
    for (size_t i = 0; i < kSboxBits; ++i) {
      Block targets;
      for (size_t member = 0; member < basis.size(); ++member) {
        const uint64_t is_added = basis[member].Bit(sources[i]);
        targets.AddBit(pivots[member], is_added);
        combinations[pivots[member]] |= is_added << i;
      }
      // The slots change, so the rows over them must change too, to mean the same.
      for (Block& row : state) row.AddBit(sources[i], (row & targets).Parity());
    }
    reduced.passes.push_back(
        MakePass(sources, combinations, std::span(state).subspan(first, kSboxBits)));
  }

  for (size_t i = 0; i < sbox_bits; ++i) {
    state[i] = {};
    state[i].AddBit(freed[i], 1);
    reduced.sbox_slots.push_back(freed[i]);
  }
}

// Leaves the additions of `first` to `second`. In between, the S-boxes write only slots that are
// owed nothing.
void Defer(Pass& first, Pass& second) {
  first.writes = false;
  CombinationBySlot owed = {};
  for (size_t group = 0, step = 0; group < first.group_ends.size(); ++group) {
    for (; step < first.group_ends[group]; ++step) {
      const uint8_t combination = first.steps[step].combination;
      owed[first.steps[step].slot] = combination;
      for (size_t i = 0; i < kSboxBits; ++i) first.owed[i] ^= (group >> i & 1) * combination;
    }
  }
  for (Pass::Step& step : second.steps) step.owed = owed[step.slot];
  for (size_t i = 0; i < kSboxBits; ++i) second.owed[i] = owed[second.sources[i]];
}

}  // namespace

ReducedLowMc Reduce(const LowMc& cipher) {
  ReducedLowMc reduced;
  reduced.sboxes = cipher.sboxes;
  reduced.rounds = cipher.rounds.size();
  reduced.sbox_slots.resize(kSboxBits * cipher.sboxes);
  std::iota(reduced.sbox_slots.begin(), reduced.sbox_slots.end(), 0);

  BitMatrix state = IdentityMatrix();
  for (const LowMc::Round& round : cipher.rounds) {
    state = round.linear * state;
    if (&round != &cipher.rounds.back()) ReduceLayer(state, reduced);
  }
  for (size_t i = 1; i < reduced.passes.size(); i += 2) {
    Defer(reduced.passes[i - 1], reduced.passes[i]);
  }
  for (size_t first = 0; first < kBlockBits; first += kSboxBits) {
    const size_t sums = std::min(kSboxBits, kBlockBits - first);
    reduced.passes.push_back(MakePass({}, {}, std::span(state).subspan(first, sums)));
    reduced.passes.back().writes = false;
  }
  return reduced;
}

Bytes ReducedKeyBits(const LowMc& cipher, Block key) {
  Bytes bits;
  bits.reserve(kSboxBits * cipher.sboxes * cipher.rounds.size() + kBlockBits);
  Block owed = cipher.first_key * key;  // What has yet to be added to the state.
  const auto pay = [&](size_t count) {
    for (size_t i = 0; i < count; ++i) {
      bits.push_back(static_cast<uint8_t>(owed.Bit(i)));
      owed.AddBit(i, owed.Bit(i));
    }
  };
  for (const LowMc::Round& round : cipher.rounds) {
    pay(kSboxBits * cipher.sboxes);
    owed = (round.linear * owed) ^ round.constant ^ (round.key * key);
  }
  pay(kBlockBits);
  return bits;
}

}  // namespace upsi
