#pragma once

#include "core/cpu.h"
#include "garble/circuit.h"

namespace upsi {

UPSI_DECLARE_KERNELS(size_t GarbleAes(const Batch& batch, Block delta, ByteView key_bits,
                                      Wires& wires, Block* tables);
                     void EvaluateAes(const Batch& batch, Wires& wires, const Block* tables);)

// AES-128 (FIPS 197) on a 16-byte key.
class AesCircuit final : public Circuit {
 public:
  size_t and_gates() const override { return kAesRounds * sizeof(Block) * kAndGatesPerSbox; }

  Bytes KeyBits(ByteView key) const override;

  size_t Garble(const Batch& batch, Block delta, ByteView key_bits, Wires& wires,
                Block* tables) const override {
    return UPSI_KERNEL(GarbleAes)(batch, delta, key_bits, wires, tables);
  }

  void Evaluate(const Batch& batch, Wires& wires, const Block* tables) const override {
    UPSI_KERNEL(EvaluateAes)(batch, wires, tables);
  }

 private:
  static constexpr size_t kAndGatesPerSbox = 32;
};

}  // namespace upsi
