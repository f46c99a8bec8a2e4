#include "garble/garbler.h"

#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "garble/aes_circuit.h"
#include "garble/gates.h"
#include "garble/lowmc_circuit.h"
#include "testing/support.h"

namespace upsi {
namespace {

using test::BlockFromHex;
using test::OnEveryCodePath;

struct Garbling {
  Garbling(const Circuit& circuit, Block key, size_t copies)
      : batch{ExpandAesKey(random.NextBlock()), 0, copies},
        zero_labels(random.Blocks(copies * kBlockBits)),
        garbled(GarbledBlocks(circuit, copies)) {
    delta.low |= 1;
    EXPECT_EQ(
        GarbleBatch(circuit, batch, delta, circuit.KeyBits(AsBytes(key)), zero_labels, garbled),
        circuit.and_gates());
  }

  std::vector<Block> Evaluate(const Circuit& circuit, const std::vector<Block>& inputs) const {
    std::vector<Block> labels = zero_labels, outputs(inputs.size());
    for (size_t n = 0; n < labels.size(); ++n) {
      labels[n] ^= delta.Times(inputs[n / kBlockBits].Bit(n % kBlockBits));
    }
    EvaluateBatch(circuit, batch, garbled, 0, labels, outputs);
    return outputs;
  }

  test::Random random{1};

  Block delta = random.NextBlock();
  Batch batch;
  std::vector<Block> zero_labels;
  std::vector<Block> garbled;
};

std::vector<Block> ThroughGarbling(const Circuit& circuit, Block key,
                                   const std::vector<Block>& inputs) {
  return Garbling(circuit, key, inputs.size()).Evaluate(circuit, inputs);
}

struct LowMcVector {
  Block key, plaintext, ciphertext;
};

// Outputs of the designers' reference implementation, by S-boxes and rounds.
std::map<std::pair<size_t, size_t>, std::vector<LowMcVector>> LowMcVectors() {
  std::map<std::pair<size_t, size_t>, std::vector<LowMcVector>> vectors;
  std::ifstream file(UPSI_SOURCE_DIR "/testing/lowmc_vectors.csv");
  std::string line;
  std::getline(file, line);
  while (std::getline(file, line)) {
    std::istringstream cells(line);
    const auto next = [&] {
      std::string cell;
      std::getline(cells, cell, ',');
      return cell;
    };
    const auto next_block = [&] {
      Block block = BlockFromHex(next());
      std::ranges::reverse(AsBytes(block));
      return block;
    };
    const size_t sboxes = std::stoul(next()), rounds = std::stoul(next());
    vectors[{sboxes, rounds}].push_back({next_block(), next_block(), next_block()});
  }
  return vectors;
}

TEST(AesCircuit, HasTheGateCountOfThePaper) { EXPECT_EQ(AesCircuit().and_gates(), 5120); }

TEST(AesCircuit, MatchesFips197) {
  OnEveryCodePath([] {
    EXPECT_EQ(ThroughGarbling(AesCircuit(), BlockFromHex("000102030405060708090a0b0c0d0e0f"),
                              {BlockFromHex("00112233445566778899aabbccddeeff")})[0],
              BlockFromHex("69c4e0d86a7b0430d8cdb78070b4c55a"));
    EXPECT_EQ(ThroughGarbling(AesCircuit(), BlockFromHex("2b7e151628aed2a6abf7158809cf4f3c"),
                              {BlockFromHex("3243f6a8885a308d313198a2e0370734")})[0],
              BlockFromHex("3925841d02dc09fbdc118597196a0b32"));
  });
}

TEST(AesCircuit, IsRightForEveryInputOfTheSbox) {
  std::vector<Block> inputs(kLanes), expected(kLanes);
  for (size_t first = 0; first < 256; first += AsBytes(inputs).size()) {
    for (size_t i = 0; i < AsBytes(inputs).size(); ++i) AsBytes(inputs)[i] = first + i;
    AesEncrypt(ExpandAesKey({}), inputs, expected);
    EXPECT_EQ(ThroughGarbling(AesCircuit(), {}, inputs), expected);
  }
}

TEST(LowMc, MatchesTheReferenceInEveryForm) {
  const auto instances = LowMcVectors();
  ASSERT_EQ(instances.size(), 5);
  for (const auto& [instance, vectors] : instances) {
    const LowMc definition = LowMc::Generate(instance.first, instance.second);
    const LowMcCircuit circuit(instance.first, instance.second);
    for (const LowMcVector& vector : vectors) {
      EXPECT_EQ(definition.Encrypt(vector.key, vector.plaintext), vector.ciphertext);
      OnEveryCodePath([&] {
        Block sliced;
        circuit.Encrypt(circuit.KeyBits(AsBytes(vector.key)), {&vector.plaintext, 1}, {&sliced, 1});
        EXPECT_EQ(sliced, vector.ciphertext);
        EXPECT_EQ(ThroughGarbling(circuit, vector.key, {vector.plaintext})[0], vector.ciphertext);
      });
    }
  }
}

TEST(LowMc, ReducedFormIsTheCipherForAnySboxAndRoundCount) {
  test::Random random(2);
  for (size_t sboxes = 1; sboxes <= LowMc::kMostSboxes; ++sboxes) {
    const size_t rounds = 1 + sboxes % 5;
    const LowMc definition = LowMc::Generate(sboxes, rounds);
    const LowMcCircuit circuit(sboxes, rounds);
    const Block key = random.NextBlock();
    const std::vector<Block> inputs = random.Blocks(sboxes == 1 ? 2051 : 3);
    std::vector<Block> expected(inputs.size()), outputs(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) expected[i] = definition.Encrypt(key, inputs[i]);
    OnEveryCodePath([&] {
      circuit.Encrypt(circuit.KeyBits(AsBytes(key)), inputs, outputs);
      EXPECT_TRUE(outputs == expected) << sboxes << " S-boxes, " << rounds << " rounds";
    });
  }
}

TEST(LowMc, GivesTheOutputsLabelsOrOnlyTheirColours) {
  test::Random random(3);
  for (const size_t sboxes : {1, 2, 31}) {
    const LowMcCircuit circuit(sboxes, 6);
    const Block key = random.NextBlock(), delta = {random.NextBlock().low | 1, 7};
    const Block ciphertext = LowMc::Generate(sboxes, 6).Encrypt(key, {});
    const Batch batch = {ExpandAesKey(random.NextBlock()), 0, kLanes};
    std::vector<Block> tables(GarbledBlocks(circuit, kLanes));
    Wires inputs;
    for (auto& wire : inputs.label) std::ranges::copy(random.Blocks(kLanes), wire);
    OnEveryCodePath([&] {
      Wires zero = inputs, active = inputs, again = inputs;
      circuit.Garble(batch, delta, circuit.KeyBits(AsBytes(key)), zero, tables.data());
      circuit.Evaluate(batch, active, tables.data());
      for (size_t i = 0; i < kBlockBits; ++i) {
        EXPECT_EQ(active.label[i][i % kLanes],
                  zero.label[i][i % kLanes] ^ delta.Times(ciphertext.Bit(i)));
      }
      EXPECT_EQ(circuit.EvaluateColours(batch, again, tables.data()), ColoursOf(active));
    });
  }
}

TEST(Garbler, EveryCodePathWritesTheSameBytes) {
  const AesCircuit aes;
  const LowMcCircuit lowmc(2, 9);
  for (const Circuit* circuit : std::vector<const Circuit*>{&aes, &lowmc}) {
    for (const size_t copies : {size_t{3}, kLanes}) {
      std::set<std::vector<Block>> results;
      OnEveryCodePath([&] { results.insert(Garbling(*circuit, {5, 6}, copies).garbled); });
      EXPECT_EQ(results.size(), 1);
    }
  }
}

// Equal labels on both inputs of every gate of every copy: any two halves that shared a tweak would
// show the same hashes, and the two halves of one gate would give away Δ.
TEST(Garbler, NoTwoHalfGatesShareATweak) {
  constexpr size_t kGates = 4;
  const AesKey hash_key = ExpandAesKey({1, 2});
  const Block label = {6, 7}, delta = {9, 10};
  std::set<Block> hashes;
  for (const uint64_t first_copy : {uint64_t{0}, uint64_t{kLanes}}) {
    std::vector<Block> tables(2 * kGates * kLanes);
    const Batch batch = {hash_key, first_copy, kLanes};
    portable::GarblerGates gates(batch, delta, {}, tables.data());
    for (size_t i = 0; i < kGates; ++i) {
      gates.And(portable::Broadcast(label), portable::Broadcast(label));
    }
    // The label's colour is 0, and only the evaluator's half has it added.
    for (size_t i = 0; i < tables.size(); ++i)
      hashes.insert(tables[i] ^ label.Times(i / kLanes % 2));
  }
  EXPECT_EQ(hashes.size(), 4 * kGates * kLanes);
}

}  // namespace
}  // namespace upsi
