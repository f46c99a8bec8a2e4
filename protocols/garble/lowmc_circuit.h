#pragma once

#include <span>

#include "core/cpu.h"
#include "garble/circuit.h"
#include "garble/lowmc_reduced.h"

namespace upsi {

UPSI_DECLARE_KERNELS(size_t GarbleLowMc(const ReducedLowMc& cipher, const Batch& batch, Block delta,
                                        ByteView key_bits, Wires& wires, Block* tables);
                     void EvaluateLowMc(const ReducedLowMc& cipher, const Batch& batch,
                                        Wires& wires, const Block* tables);
                     Colours EvaluateLowMcColours(const ReducedLowMc& cipher, const Batch& batch,
                                                  const Wires& wires, const Block* tables);
                     void EncryptLowMc(const ReducedLowMc& cipher, ByteView key_bits,
                                       std::span<const Block> input, std::span<Block> output);)

// LowMC on a 16-byte key, which is a Block as it lies in memory.
class LowMcCircuit final : public Circuit {
 public:
  static constexpr size_t kAndGatesPerSbox = 3;

  LowMcCircuit(size_t sboxes, size_t rounds)
      : cipher_(LowMc::Generate(sboxes, rounds)), reduced_(Reduce(cipher_)) {}

  size_t and_gates() const override { return kAndGatesPerSbox * reduced_.sboxes * reduced_.rounds; }

  Bytes KeyBits(ByteView key) const override {
    return ReducedKeyBits(cipher_, ToBlock(key, "a LowMC key"));
  }

  size_t Garble(const Batch& batch, Block delta, ByteView key_bits, Wires& wires,
                Block* tables) const override {
    return UPSI_KERNEL(GarbleLowMc)(reduced_, batch, delta, key_bits, wires, tables);
  }

  void Evaluate(const Batch& batch, Wires& wires, const Block* tables) const override {
    UPSI_KERNEL(EvaluateLowMc)(reduced_, batch, wires, tables);
  }

  Colours EvaluateColours(const Batch& batch, Wires& wires, const Block* tables) const override {
    return UPSI_KERNEL(EvaluateLowMcColours)(reduced_, batch, wires, tables);
  }

  // The same gates in the clear, bit-sliced over 1,024 blocks at a time, in constant time. The
  // spans have one size, and may be the same.
  void Encrypt(ByteView key_bits, std::span<const Block> input, std::span<Block> output) const {
    UPSI_KERNEL(EncryptLowMc)(reduced_, key_bits, input, output);
  }

 private:
  LowMc cipher_;
  ReducedLowMc reduced_;
};

}  // namespace upsi
