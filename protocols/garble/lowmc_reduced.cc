#include "garble/lowmc_reduced.h"

#include <algorithm>
#include <numeric>

namespace upsi {
namespace {

using Pass = ReducedLowMc::Pass;
constexpr size_t kSboxBits = LowMc::kSboxBits;

// A pass, before its slots are put in order.
struct Draft {
  bool writes = false;
  std::array<uint8_t, kSboxBits> sources = {};
  std::array<uint8_t, kBlockBits> additions = {};
  std::array<Block, kSboxBits> sums = {};  // Rows over the slots, as the pass leaves them.
};

Pass Ordered(const Draft& draft) {
  Pass pass = {.writes = draft.writes, .sources = draft.sources, .group_ends = {}, .steps = {}};
  uint8_t steps = 0;
  for (size_t group = 0; group < pass.group_ends.size(); ++group) {
    for (size_t slot = 0; slot < kBlockBits; ++slot) {
      size_t in_sums = 0;
      for (size_t i = 0; i < kSboxBits; ++i) in_sums |= draft.sums[i].Bit(slot) << i;
      if (in_sums == (group ^ group >> 1)) {
        pass.steps[steps++] = {static_cast<uint8_t>(slot), draft.additions[slot]};
      }
    }
    pass.group_ends[group] = steps;
  }
  return pass;
}

// Changes rows over the slots so that they mean the same after the draft's additions, or back.
void FollowAdditions(const Draft& draft, std::span<Block> rows) {
  for (size_t i = 0; i < kSboxBits; ++i) {
    Block targets;
    for (size_t slot = 0; slot < kBlockBits; ++slot) {
      targets.AddBit(slot, draft.additions[slot] >> i & 1);
    }
    for (Block& row : rows) row.AddBit(draft.sources[i], (row & targets).Parity());
  }
}

// Adds the passes of a linear layer that S-boxes follow. `state` gives each bit of the cipher's
// state as a row over the slots: on entry after this layer, on return after those S-boxes.
void ReduceLayer(BitMatrix& state, ReducedLowMc& reduced, std::vector<Draft>& drafts) {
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
    Draft& draft = drafts.emplace_back(Draft{.writes = true});
    for (size_t i = 0; i < kSboxBits; ++i) {
      draft.sources[i] = freed[first + i];
      for (size_t member = 0; member < basis.size(); ++member) {
        draft.additions[pivots[member]] |= basis[member].Bit(draft.sources[i]) << i;
      }
    }
    FollowAdditions(draft, state);
    std::copy_n(&state[first], kSboxBits, draft.sums.begin());
  }

  for (size_t i = 0; i < sbox_bits; ++i) {
    state[i] = {};
    state[i].AddBit(freed[i], 1);
    reduced.sbox_slots.push_back(freed[i]);
  }
}

// Leaves the additions of `first` to `second`. In between, the S-boxes write only slots to which
// nothing is added.
void Defer(Draft& first, Draft& second) {
  first.writes = false;
  FollowAdditions(first, first.sums);
  for (size_t slot = 0; slot < kBlockBits; ++slot) {
    // The sources of `second` lack those additions too.
    uint8_t deferred = first.additions[slot];
    for (size_t i = 0; i < kSboxBits; ++i) {
      deferred ^= (second.additions[slot] >> i & 1) * first.additions[second.sources[i]];
    }
    second.additions[slot] |= deferred << kSboxBits;
  }
}

}  // namespace

ReducedLowMc Reduce(const LowMc& cipher) {
  ReducedLowMc reduced;
  reduced.sboxes = cipher.sboxes;
  reduced.rounds = cipher.rounds.size();
  reduced.sbox_slots.resize(kSboxBits * cipher.sboxes);
  std::iota(reduced.sbox_slots.begin(), reduced.sbox_slots.end(), 0);

  BitMatrix state = IdentityMatrix();
  std::vector<Draft> drafts;
  for (const LowMc::Round& round : cipher.rounds) {
    state = round.linear * state;
    if (&round != &cipher.rounds.back()) ReduceLayer(state, reduced, drafts);
  }
  for (size_t i = 1; i < drafts.size(); i += 2) Defer(drafts[i - 1], drafts[i]);
  for (const Draft& draft : drafts) reduced.passes.push_back(Ordered(draft));

  for (size_t first = 0; first < kBlockBits; first += kSboxBits) {
    Draft draft;
    std::copy_n(&state[first], std::min(kSboxBits, kBlockBits - first), draft.sums.begin());
    reduced.output_passes.push_back(Ordered(draft));
  }
  for (size_t bit = 0; bit < kBlockBits; ++bit) {
    for (size_t slot = 0; slot < kBlockBits; ++slot) {
      reduced.output_columns[slot].AddBit(bit, state[bit].Bit(slot));
    }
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
