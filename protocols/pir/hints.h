// The servers' work in Checklist: parities of sets.
#pragma once

#include "core/buffer.h"
#include "pir/puncturable_set.h"

namespace upsi {

// Makes the hints of one partition after another, with working memory of about 8 bytes a record.
class HintMaker {
 public:
  HintMaker(SetShape shape, const Tree& tree);

  // XORs the parity of each of the seed's sets onto `parities`.
  void Make(const Records& partition, Block seed, std::span<uint8_t> parities);

  static uint64_t MemoryBytes(SetShape shape);

 private:
  void Sort(const Records& partition, uint32_t set, uint8_t* parities);
  void Sweep(const Records& partition, uint8_t* parities);

  SetShape shape_;
  SetExpander sets_;
  uint64_t sets_per_sweep_;
  uint64_t room_;  // In each block's list of reads.
  std::vector<uint32_t> lengths_;
  Buffer<uint32_t> reads_;
};

// XORs onto each answer the parity of its query's punctured set, and behind that its extra record.
void AnswerPunctured(const Records& partition, SetShape shape, const Tree& tree, ByteView queries,
                     std::span<uint8_t> answers);

}  // namespace upsi
