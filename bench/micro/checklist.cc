// Checklist on one partition of 2^22 buckets and one thread: what the paper has 32 of at 2^28
// items.

#include <benchmark/benchmark.h>

#include "core/meter.h"
#include "pir/hint_book.h"
#include "pir/hints.h"

namespace upsi {
namespace {

constexpr uint64_t kRows = uint64_t{1} << 22;
constexpr size_t kBytes = 12;
constexpr double kCoverage = 0.9999;  // DISCO's.

struct Partition {
  Partition() : contents(kRows * kBytes) { FillRandom(contents); }

  Records table() const { return {contents, kBytes}; }

  Bytes Parities() const {
    Bytes parities(shape.hints() * kBytes);
    HintMaker(shape, tree).Make(table(), seed, parities);
    return parities;
  }

  Buffer<uint8_t> contents;
  SetShape shape{kRows};
  Block seed = RandomBlock();
  Tree tree{RandomBlock()};
};

const Partition& ThePartition() {
  static const Partition partition;
  return partition;
}

const Bytes& TheParities() {
  static const Bytes parities = ThePartition().Parities();
  return parities;
}

void ChecklistHints(benchmark::State& state) {
  const Partition& partition = ThePartition();
  while (state.KeepRunning()) benchmark::DoNotOptimize(partition.Parities());
}

// The argument is the depth of the index.
void Preprocess(benchmark::State& state, double coverage) {
  const Bytes& parities = TheParities();
  while (state.KeepRunning()) {
    const HintBook book(ThePartition().shape, ThePartition().tree, ThePartition().seed, parities,
                        {static_cast<uint64_t>(state.range(0)), coverage});
    benchmark::DoNotOptimize(&book);
  }
}

void ChecklistPreprocessing(benchmark::State& state) { Preprocess(state, kCoverage); }
void ChecklistFullPreprocessing(benchmark::State& state) { Preprocess(state, 1); }

// One query after another, each checked. The counters are means of 200, so that a rare search
// counts.
void ChecklistQueries(benchmark::State& state) {
  constexpr size_t kQueries = 4000, kWindow = 200;
  const Partition& partition = ThePartition();
  const SetShape shape = partition.shape;
  SystemGenerator random;
  double first = 0, last = 0, answering = 0;
  while (state.KeepRunning()) {
    HintBook book(shape, partition.tree, partition.seed, TheParities(),
                  {static_cast<uint64_t>(state.range(0)), kCoverage});
    for (size_t q = 0; q < kQueries; ++q) {
      const auto row = static_cast<uint32_t>(random.Below(kRows));
      std::array queries = {Bytes(shape.query_bytes()), Bytes(shape.query_bytes())};
      std::array answers = {Bytes(2 * kBytes), Bytes(2 * kBytes)};
      const double started = Now();
      book.Ask(row, book.DrawCase(), {queries[0], queries[1]});
      const double asked = Now();
      for (const size_t server : {0, 1}) {
        AnswerPunctured(partition.table(), shape, partition.tree, queries[server], answers[server]);
      }
      answering += (Now() - asked) / (2 * kQueries);
      first += q < kWindow ? (asked - started) / kWindow : 0;
      last += q >= kQueries - kWindow ? (asked - started) / kWindow : 0;
      if (std::memcmp(book.Read({answers[0], answers[1]}).data(), partition.table().at(row),
                      kBytes) != 0) {
        return state.SkipWithError("a query gave the wrong record");
      }
    }
  }
  state.counters = {{"first_seconds", {first, benchmark::Counter::kAvgIterations}},
                    {"last_seconds", {last, benchmark::Counter::kAvgIterations}},
                    {"answer_seconds", {answering, benchmark::Counter::kAvgIterations}},
                    {"slowdown", last / first}};
}

BENCHMARK(ChecklistHints)->Unit(benchmark::kSecond)->Iterations(1);
BENCHMARK(ChecklistPreprocessing)->Unit(benchmark::kSecond)->Iterations(1)->Arg(1)->Arg(8);
BENCHMARK(ChecklistFullPreprocessing)->Unit(benchmark::kSecond)->Iterations(1)->Arg(1)->Arg(8);
BENCHMARK(ChecklistQueries)->Unit(benchmark::kSecond)->Iterations(3)->Arg(1)->Arg(4)->Arg(8);

}  // namespace
}  // namespace upsi
