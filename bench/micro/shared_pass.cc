// What a shared pass saves a server of batch-dpf or rlwe: its CPU time for a query that comes
// alone, and for each of many that come at once, in turns on one table of random buckets.

#include <benchmark/benchmark.h>

#include <ctime>

#include "core/buffer.h"
#include "core/parallel.h"
#include "core/random.h"
#include "lookup/bucket_lookup.h"
#include "pir/noise.h"
#include "psi/protocol.h"

namespace upsi {
namespace {

constexpr size_t kQueries = 32, kContacts = 1024;

double CpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

struct Client {
  Client(const BucketLookup& lookup, BucketShape shape, uint64_t contacts)
      : buckets(contacts * shape.choices) {
    SystemGenerator random;
    for (uint32_t& bucket : buckets) bucket = random.Below(shape.buckets);
    const BucketLookup::Sizes sizes = lookup.CheckedSizes(shape, contacts);
    queries.assign(lookup.servers(), Bytes(sizes.query));
    answers.assign(lookup.servers(), Bytes(sizes.answer));
    Channel unused(nullptr, "nobody");
    Meter meter;
    reader = lookup.NewTableReader({unused, meter, 1}, shape);
    reader->Ask({unused, meter, 1}, buckets, {queries.begin(), queries.end()});
  }

  bool HasRead(const Records& table) {
    Bytes expected;
    for (const uint32_t bucket : buckets) {
      expected.insert(expected.end(), table.at(bucket), table.at(bucket + 1));
    }
    return reader->Read({answers.begin(), answers.end()}) == expected;
  }

  std::vector<uint32_t> buckets;
  std::unique_ptr<TableReader> reader;
  PerServer<Bytes> queries, answers;
};

// For 2^(first argument) users. Each client has as many contacts fewer than the one before as the
// second argument says. One server answers the queries to both, so that the result can be checked.
void SharedPass(benchmark::State& state, const char* name) {
  const Protocol protocol({.oprf = "naive-hash", .lookup = name});
  const auto& lookup = dynamic_cast<const BucketLookup&>(protocol.lookup());
  const BucketShape shape = protocol.filter().Plan(uint64_t{1} << state.range(0)).shape;
  Buffer<uint8_t> bytes(shape.buckets * shape.bucket_bytes);
  NoiseSource().DrawUniform(bytes);
  const Records table = {bytes, shape.bucket_bytes};
  const std::unique_ptr<TableServer> server = lookup.NewTableServer();
  Meter unused;
  server->Preprocess(table, {}, unused, 1);
  std::vector<Client> clients;
  while (clients.size() < kQueries / lookup.servers()) {
    clients.emplace_back(lookup, shape, kContacts - clients.size() * state.range(1));
  }

  std::vector<uint64_t> in_pass(kQueries);
  const auto answer = [&](size_t query, size_t /*end*/) {
    Client& client = clients[query / lookup.servers()];
    Bytes& answers = client.answers[query % lookup.servers()];
    std::ranges::fill(answers, 0);
    Meter meter;
    server->AnswerAll(table, client.buckets.size(), client.queries[query % lookup.servers()],
                      answers, meter, 1, [](size_t /*bytes*/) {});
    in_pass[query] = meter.facts.at(kQueriesInPass);
  };
  constexpr size_t kAlone = 4;
  double alone = 0, shared = 0;
  while (state.KeepRunning()) {
    const double started = CpuSeconds();
    for (size_t i = 0; i < kAlone; ++i) answer((2 * i + 1) * kQueries / (2 * kAlone), 0);
    const double between = CpuSeconds();
    ParallelFor(kQueries, kQueries, answer);
    alone += (between - started) / kAlone;
    shared += (CpuSeconds() - between) / kQueries;
  }
  state.counters = {{"table_bytes", static_cast<double>(bytes.size())},
                    {"alone_seconds", {alone, benchmark::Counter::kAvgIterations}},
                    {"shared_seconds", {shared, benchmark::Counter::kAvgIterations}},
                    {"largest_pass", static_cast<double>(std::ranges::max(in_pass))},
                    {"ratio", alone / shared}};
  for (Client& client : clients) {
    if (!client.HasRead(table)) state.SkipWithError("a client read the wrong buckets");
  }
}

BENCHMARK_CAPTURE(SharedPass, BatchDpf, "batch-dpf")
    ->Unit(benchmark::kSecond)
    ->Iterations(2)
    ->ArgsProduct({{28, 30}, {0, 32}});
BENCHMARK_CAPTURE(SharedPass, Rlwe, "rlwe")
    ->Unit(benchmark::kSecond)
    ->Iterations(2)
    ->ArgsProduct({{24, 26}, {0}});

}  // namespace
}  // namespace upsi
