#include "garble/garbler.h"

#include <algorithm>

namespace upsi {
namespace {

void PlaceLabels(std::span<const Block> labels, size_t first_lane, Wires& wires) {
  for (size_t i = 0; i < labels.size(); ++i) {
    wires.label[i % kBlockBits][first_lane + i / kBlockBits] = labels[i];
  }
}

}  // namespace

size_t GarbleBatch(const Circuit& circuit, const Batch& batch, Block delta, ByteView key_bits,
                   std::span<const Block> zero_labels, std::span<Block> garbled) {
  Wires wires;
  PlaceLabels(zero_labels, 0, wires);
  const size_t and_gates = circuit.Garble(batch, delta, key_bits, wires, garbled.data());
  std::copy_n(ColoursOf(wires).begin(), batch.copies, garbled.last(batch.copies).begin());
  return and_gates;
}

void EvaluateBatch(const Circuit& circuit, const Batch& batch, std::span<const Block> garbled,
                   size_t skip, std::span<const Block> labels, std::span<Block> outputs) {
  Wires wires;
  PlaceLabels(labels, skip, wires);
  const Colours colours = circuit.EvaluateColours(batch, wires, garbled.data());
  const std::span<const Block> decoding = garbled.last(batch.copies);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = colours[skip + i] ^ decoding[skip + i];
}

}  // namespace upsi
