// The servers' work in Checklist: parities of sets.
#pragma once

#include "core/buffer.h"
#include "pir/puncturable_set.h"

namespace upsi {

// Makes the hints of one partition after another, with working memory of about 5 bytes a record.
class HintMaker {
 public:
  HintMaker(SetShape shape, const Tree& tree);

  // XORs the parity of each of the seed's sets onto `parities`.
  void Make(const Records& partition, Block seed, std::span<uint8_t> parities);

  static uint64_t MemoryBytes(SetShape shape);

 private:
  // Adds the current set to the lists. Returns false if another might not fit.
  bool Sort(size_t set);
  // XORs the parities of the sorted sets onto `parities`, and empties the lists.
  void Sweep(const Records& partition, size_t sets, uint8_t* parities);

  SetShape shape_;
  SetExpander sets_;
  Buffer<uint16_t> reads_;       // For each block, a list of the records that are read from it.
  std::vector<uint16_t*> ends_;  // Of each list.
  Buffer<uint32_t> marks_;       // For each block and set, the list's length after that set.
};

// XORs onto each answer the parity of its query's punctured set, and behind that its extra record.
void AnswerPunctured(const Records& partition, SetShape shape, const Tree& tree, ByteView queries,
                     std::span<uint8_t> answers);

}  // namespace upsi
