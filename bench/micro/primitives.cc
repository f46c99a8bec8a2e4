// The primitives that one party computes alone, on one thread and on data that fits the cache.

#include <algorithm>

#include "core/gf128.h"
#include "core/sha256.h"
#include "core/tccr.h"
#include "core/transpose.h"
#include "garble/aes_circuit.h"
#include "garble/garbler.h"
#include "garble/lowmc_circuit.h"
#include "group/dh_group.h"
#include "group/p256.h"
#include "group/p256_base_table.h"
#include "group/p256_library.h"
#include "group/ristretto255.h"
#include "pir/hint_book.h"
#include "pir/hints.h"
#include "pir/point_function.h"
#include "suite.h"

namespace upsi::micro {
namespace {

constexpr size_t kBlocks = 1024;
constexpr size_t kSboxes = 1, kRounds = 208;

Block PlainAes(Block key, Block input) {
  portable::AesEncrypt(ExpandAesKey(key), {&input, 1}, {&input, 1});
  return input;
}

Block PlainLowMc(Block key, Block input) {
  static const LowMc cipher = LowMc::Generate(kSboxes, kRounds);
  return cipher.Encrypt(key, input);
}

const Circuit& TheAes() {
  static const AesCircuit circuit;
  return circuit;
}

const LowMcCircuit& TheLowMc() {
  static const LowMcCircuit circuit(kSboxes, kRounds);
  return circuit;
}

struct Arrays {
  Block key = RandomBlock();
  AesKey expanded = ExpandAesKey(key);
  std::vector<Block> in = RandomBlocks(kBlocks);
  std::vector<Block> out = RandomBlocks(kBlocks);
};

void AddCore() {
  Add("aes/encrypt", [](State& state) {
    Arrays a;
    Time(state, Blocks(kBlocks), [&] { AesEncrypt(a.expanded, a.in, a.out); });
    Check(state, a.out.back() == PlainAes(a.key, a.in.back()));
  });
  Add("aes/counter", [](State& state) {
    Arrays a;
    Time(state, Blocks(kBlocks), [&] { AesCounter(a.expanded, 0, a.out); });
    Check(state, a.out.back() == PlainAes(a.key, {kBlocks - 1, 0}));
  });
  Add("hash/tccr", [](State& state) {
    Arrays a;
    Time(state, Blocks(kBlocks), [&] { TccrHash(a.expanded, a.in, {}, {}, a.out); });
    const Block once = PlainAes(a.key, a.in.back());
    Check(state, a.out.back() == (PlainAes(a.key, once ^ Block{kBlocks - 1, 0}) ^ once));
  });
  Add("hash/sha256", [](State& state) {
    Arrays a;
    Sha256 hash;
    Time(state, Blocks(kBlocks), [&] {
      for (size_t i = 0; i < kBlocks; ++i) a.out[i] = hash.Add(a.in[i]).FinishBlock();
    });
    std::array<Block, 2> digest;
    SHA256(AsBytes(a.in.back()).data(), sizeof(Block), AsBytes(digest).data());
    Check(state, a.out.back() == digest[0]);
  });
  Add("hash/gf128", [](State& state) {
    Arrays a;
    Block sum;
    Time(state, Blocks(kBlocks), [&] { sum = InnerProduct(a.in, a.out); });
    Check(state, sum == InnerProductInSoftware(a.in, a.out));
  });
  Add("transpose/128", [](State& state) {
    constexpr size_t kStride = kBlocks / kBlockBits;
    Arrays a;
    Time(state, Blocks(kBlocks), [&] { ColumnsToRows(a.in.data(), kStride, a.out); });
    Block first;
    for (size_t j = 0; j < kBlockBits; ++j) first.AddBit(j, a.in[j * kStride].Bit(0));
    Check(state, a.out[0] == first);
  });
  Add("lowmc/encrypt", [](State& state) {
    Arrays a;
    const Bytes key_bits = TheLowMc().KeyBits(AsBytes(a.key));
    Time(state, Blocks(kBlocks), [&] { TheLowMc().Encrypt(key_bits, a.in, a.out); });
    Check(state, a.out.back() == PlainLowMc(a.key, a.in.back()));
  });
}

// An item is an AND gate, and the bytes are the garbled ones. Labels for 0 stand for the input 0.
void Gates(State& state, const Circuit& circuit, Block (*plain)(Block, Block), bool evaluating) {
  const Block key = RandomBlock(), delta = {RandomBlock().low | 1, RandomBlock().high};
  const Batch batch = {ExpandAesKey(RandomBlock()), 0, kLanes};
  const Bytes key_bits = circuit.KeyBits(AsBytes(key));
  const std::vector<Block> labels = RandomBlocks(kLanes * kBlockBits);
  std::vector<Block> garbled(GarbledBlocks(circuit, kLanes)), outputs(kLanes);
  const auto garble = [&] { GarbleBatch(circuit, batch, delta, key_bits, labels, garbled); };
  const auto evaluate = [&] { EvaluateBatch(circuit, batch, garbled, 0, labels, outputs); };
  garble();
  Time(state, {kLanes * circuit.and_gates(), garbled.size() * sizeof(Block)},
       [&] { evaluating ? evaluate() : garble(); });
  evaluate();
  Check(state, outputs.back() == plain(key, {}));
}

void Powers(State& state, const DhGroup& group, bool hashing) {
  const Bytes a = group.RandomExponent(), b = group.RandomExponent();
  const Bytes item = ToBytes(RandomBlock());
  Bytes by_a(group.element_bytes()), by_b(by_a), by_both;
  group.HashAndPower(a, item, by_a);
  const auto hash = [&] { group.HashAndPower(b, item, by_b); };
  const auto power = [&] { group.Power(b, by_both = by_a); };
  hash();
  power();
  Time(state, {1, by_a.size()}, [&] { hashing ? hash() : power(); });
  group.Power(a, by_b);
  Check(state, by_b == by_both);
}

void AddGroups() {
  using Getter = const DhGroup& (*)();
  for (const auto& [name, get] : std::initializer_list<std::pair<std::string, Getter>>{
           {"group/modp2048", []() -> const DhGroup& { return SafePrimeGroup(2048); }},
           {"group/p256", []() -> const DhGroup& { return P256Group(); }},
           {"group/k283", []() -> const DhGroup& { return K283Group(); }}}) {
    Add(name + "/power", [group = get](State& state) { Powers(state, group(), false); });
    Add(name + "/hash_and_power", [group = get](State& state) { Powers(state, group(), true); });
  }
  Add("group/p256/base_table", [](State& state) {
    static const p256::BaseTable table(8, 1);
    std::vector<Uint256> scalars(256);
    std::ranges::generate(scalars, p256::RandomScalar);
    std::vector<p256::Point> points(scalars.size());
    Time(state, {points.size(), AsBytes(points).size()}, [&] { table.Multiply(scalars, points); });
    Check(state, points.back() == p256::Curve().MultiplyBase(scalars.back()));
  });
  Add("group/p256/batch_power", [](State& state) {
    std::vector<Uint256> scalars(64);
    std::ranges::generate(scalars, p256::RandomScalar);
    const std::vector points(scalars.size(), p256::Curve().MultiplyBaseToAffine({{1}}));
    std::vector<p256::Point> products(scalars.size());
    Time(state, {products.size(), AsBytes(products).size()},
         [&] { p256::Vectors().Multiply(scalars, points, products); });
    Check(state, products.back() == p256::Curve().MultiplyBase(scalars.back()));
  });
  Add("group/ristretto255/power", [](State& state) {
    using ristretto255::Multiply, ristretto255::MultiplyBase;
    const auto a = ristretto255::RandomScalar(), b = ristretto255::RandomScalar();
    const ristretto255::Point point = MultiplyBase(a);
    ristretto255::Point product = {};
    Time(state, {1, point.size()}, [&] { product = Multiply(b, point); });
    Check(state, product == Multiply(a, MultiplyBase(b)));
  });
}

// One partition of a cuckoo filter's buckets, and a row to read from it.
struct Table {
  static constexpr size_t kRows = 1 << 14, kBytes = 12, kRow = 1234;

  Records records() const { return {AsBytes(contents), kBytes}; }
  bool Holds(ByteView record) const {
    return std::ranges::equal(record, ByteView(records().at(kRow), kBytes));
  }

  std::vector<Block> contents = RandomBlocks(kRows * kBytes / sizeof(Block));
};

void PointFunctions(State& state, bool scanning) {
  const Table table;
  const PointFunction function(Table::kRows);
  const Tree tree(RandomBlock());
  SystemGenerator random;
  const size_t size = function.key_bytes();
  Bytes keys(2 * size), record(Table::kBytes);
  const auto make = [&] {
    function.MakeKeys(tree, Table::kRow, random,
                      {std::span(keys).first(size), std::span(keys).last(size)});
  };
  const auto scan = [&] {
    Bytes answers(2 * Table::kBytes);
    function.Scan(tree, table.records(), keys, answers);
    for (size_t i = 0; i < record.size(); ++i) record[i] = answers[i] ^ answers[record.size() + i];
  };
  make();
  const Work scanned = {2 * Table::kRows, 2 * Table::kRows * Table::kBytes};
  Time(state, scanning ? scanned : Work{2, keys.size()}, [&] { scanning ? scan() : make(); });
  scan();
  Check(state, table.Holds(record));
}

// The servers' two jobs. An item is a hint, or an answer.
void Checklist(State& state, bool answering) {
  const Table table;
  const SetShape shape(Table::kRows);
  const Block seed = RandomBlock();
  const Tree tree(RandomBlock());
  HintMaker maker(shape, tree);
  Bytes parities;
  const auto hint = [&] {
    parities.assign(shape.hints() * Table::kBytes, 0);
    maker.Make(table.records(), seed, parities);
  };
  hint();
  if (!answering) Time(state, {shape.hints(), parities.size()}, hint);
  HintBook book(shape, tree, seed, parities, {1, 0.5});
  std::array queries = {Bytes(shape.query_bytes()), Bytes(shape.query_bytes())};
  std::array<Bytes, 2> answers;
  book.Ask(Table::kRow, HintBook::Case::kUsual, {queries[0], queries[1]});
  const auto answer = [&] {
    for (const size_t server : {0, 1}) {
      answers[server].assign(2 * Table::kBytes, 0);
      AnswerPunctured(table.records(), shape, tree, queries[server], answers[server]);
    }
  };
  answer();
  if (answering) Time(state, {2, 2 * answers[0].size()}, answer);
  Check(state, table.Holds(book.Read({answers[0], answers[1]})));
}

}  // namespace

void AddPrimitives() {
  AddCore();
  Add("garble/aes", [](State& state) { Gates(state, TheAes(), PlainAes, false); });
  Add("garble/lowmc", [](State& state) { Gates(state, TheLowMc(), PlainLowMc, false); });
  Add("evaluate/aes", [](State& state) { Gates(state, TheAes(), PlainAes, true); });
  Add("evaluate/lowmc", [](State& state) { Gates(state, TheLowMc(), PlainLowMc, true); });
  AddGroups();
  Add("dpf/keys", [](State& state) { PointFunctions(state, false); });
  Add("dpf/scan", [](State& state) { PointFunctions(state, true); });
  Add("checklist/hints", [](State& state) { Checklist(state, false); });
  Add("checklist/answers", [](State& state) { Checklist(state, true); });
}

}  // namespace upsi::micro
