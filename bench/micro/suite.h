// What the suites of the primitives share. A benchmark is named group/operation, in lower case, and
// checks what it has computed once its clock has stopped.
//
// What an item is, by a benchmark's name:
//
//   aes/, hash/, transpose/, lowmc/   a block
//   garble/, evaluate/                an AND gate
//   ot/, group/                       an OT, for both parties; an exponentiation
//   prf/, filter/                     a server item; one of 2^16 values
//   dpf/, checklist/                  a key, scanned record, hint or answer, on 2^14 records
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>
#include <vector>

#include "core/aes.h"
#include "core/bytes.h"
#include "core/random.h"

namespace upsi::micro {

using benchmark::State;

// Its time is CPU time over all threads, to which a busy neighbour adds little.
void Add(const std::string& name, const std::function<void(State&)>& run);

// Both call Add. They run in main(), when every part has been registered.
void AddPrimitives();
void AddParts();

// What one call of a benchmark's body gets through.
struct Work {
  size_t items;
  size_t bytes;
};

template <class Body>
void Time(State& state, Work work, const Body& body) {
  while (state.KeepRunning()) {
    body();
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * work.items);
  state.SetBytesProcessed(state.iterations() * work.bytes);
}

inline void Check(State& state, bool is_right) {
  if (!is_right) state.SkipWithError("its result is wrong");
}

inline std::vector<Block> RandomBlocks(size_t count) {
  std::vector<Block> blocks(count);
  AesCounter(ExpandAesKey(RandomBlock()), 0, blocks);
  return blocks;
}

inline Work Blocks(size_t count) { return {count, count * sizeof(Block)}; }

}  // namespace upsi::micro
