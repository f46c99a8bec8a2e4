// The online phase of PIR-PSI (Demmler, Rindal, Rosulek and Trieu, PoPETs 2018). Both servers hold
// the set in a three-way cuckoo table, which is cut into bins, and read in blocks of b slots.
//
// 1. For each of its values' three slots, the client sends both servers a DPF key for the block.
//    Each bin gets as many keys, and a fresh key for their trees comes first. So the servers have
//    shares v1 and v2 of M slots.
// 2. The client and the second server expand a seed into the lists r, s and p, and a permutation ρ.
//    The client's permutation π sends the place of value i's slot j to 3i + j. The second server's
//    σ shuffles each such triple, which hides from the client which of its three slots held a
//    value.
// 3. The first server gets  ρ(σ(r) ⊕ s) and v2 ⊕ p  from the second,
//                    and    ρ⁻¹π and π(s) ⊕ p       from the client.
//    From these it has  v ⊕ π(σ(r)), and nothing else.
// 4. The client intersects its values i, masked with r[3i + j] for each j, with that list by KKRT.
//
// The table has three hash functions and 1.27 slots of 16 bytes for each item. The client's n =
// 3·contacts reads go into c·n / log2 n bins.
#pragma once

#include <vector>

#include "drivers/kkrt.h"
#include "drivers/three_way_table.h"
#include "pir/point_function.h"

namespace upsi {

struct PirPsiTable {
  double c;    // For n reads there are c · n / log2 n bins.
  uint64_t b;  // Slots in a block.
  ThreeWayShape shape;

  uint64_t blocks() const { return DivideRoundingUp(shape.slots(), b); }
  uint64_t bytes() const { return blocks() * b * sizeof(Block); }
};

// What the three parties agree on for a client with that many values.
struct PirPsiPlan {
  // Throws UsageError if it would take 2^32 slots or more.
  PirPsiPlan(const PirPsiTable& table, uint64_t values);

  uint64_t keys() const { return bins.count() * keys_each; }
  uint64_t query_bytes() const { return sizeof(Block) + keys() * function.key_bytes(); }
  Traffic ExpectedTraffic() const;

  uint64_t reads;
  Partitions bins;
  uint64_t keys_each;
  PointFunction function;
  uint64_t slots;  // M
};

// Three answers for each value, of which one is true if the servers have it.
std::vector<bool> AskPirPsi(const Session& session, const PirPsiTable& table, KkrtClient kkrt,
                            std::span<const Block> values);
void AnswerPirPsiFirst(const Session& session, const PirPsiTable& table, ByteView slots,
                       KkrtServer kkrt);
void AnswerPirPsiSecond(const Session& session, const PirPsiTable& table, ByteView slots);

}  // namespace upsi
