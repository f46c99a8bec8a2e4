#include "plugin/conformance.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/parallel.h"
#include "core/random.h"

namespace upsi {
namespace {

// Beyond the sizes at which code usually starts a second batch, and no multiple of any.
constexpr size_t kLargeBatch = 1031;

// With 16 bytes for each item, the batch is twice what the connection holds. TCP holds more, so a
// real run would need a much larger batch to stall.
constexpr int kSmallBufferBytes = 32 << 10;
constexpr size_t kOverflowingBatch = 4099;
// A client may keep all that it receives.
constexpr uint64_t kMostTraffic = uint64_t{256} << 20;

constexpr std::pair<Fault, const char*> kFaults[] = {{Fault::kFlipABit, "had a bit flipped"},
                                                     {Fault::kSetAllBits, "had all bits set"},
                                                     {Fault::kShorten, "was shortened to half"},
                                                     {Fault::kCut, "was cut off"}};

void Expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

std::vector<Block> RandomItems(size_t count) {
  std::vector<Block> items(count);
  FillRandom(AsBytes(items));
  return items;
}

size_t Rank(std::vector<Block> rows) {
  size_t rank = 0;
  for (size_t bit = 0; bit < kBlockBits; ++bit) {
    const auto found = std::ranges::find_if(rows, [&](Block row) { return row.Bit(bit) == 1; });
    if (found == rows.end()) continue;
    const Block pivot = *found;
    for (Block& row : rows) row ^= pivot.Times(row.Bit(bit));
    ++rank;
  }
  return rank;
}

void ExpectUniform(const std::vector<Block>& values, const std::string& what) {
  const auto count = static_cast<double>(values.size());
  for (size_t bit = 0; bit < kBlockBits; ++bit) {
    uint64_t ones = 0;
    for (const Block value : values) ones += value.Bit(bit);
    constexpr double kDeviations = 7.5;
    Expect(std::abs(2 * static_cast<double>(ones) - count) < kDeviations * std::sqrt(count),
           "bit " + std::to_string(bit) + " is set in " + std::to_string(ones) + " of " +
               std::to_string(values.size()) + " " + what);
  }
  std::set<uint64_t> halves;
  for (const Block value : values) halves.insert({value.low, value.high});
  Expect(halves.size() == 2 * values.size(), "64 bits repeat among the " + what);
  Expect(Rank(values) == kBlockBits, "the bits of the " + what + " obey a linear equation");
}

// All of a few messages; of many, the first and the last ones and some between.
std::set<size_t> SomeMessages(size_t count) {
  constexpr size_t kEach = 3;
  std::set<size_t> chosen;
  SystemGenerator random;
  for (size_t i = 0; i < std::min(kEach, count); ++i) chosen.insert({i, count - 1 - i});
  while (chosen.size() < std::min(count, 3 * kEach)) chosen.insert(random.Below(count));
  return chosen;
}

}  // namespace

Conformance::Conformance(const OprfUnderTest& subject, double timeout_seconds, Begin begin)
    : subject_(subject),
      timeout_seconds_(timeout_seconds),
      begin_(std::move(begin)),
      key_(subject.key_per_client ? Bytes() : subject.oprf.NewKey()) {}

void Conformance::CheckBatches() const {
  const auto compare = [&](const std::string& trial, const std::vector<Block>& items,
                           const std::vector<std::span<const Block>>& requests, size_t threads) {
    const LoopbackRun run = Honest(trial, requests, threads);
    Expect(run.values.size() == items.size(),
           "the client gave " + std::to_string(run.values.size()) + " values " + trial);
    const std::vector<Block> plain = InTheClear(run.key, items);
    const auto wrong = std::ranges::mismatch(run.values, plain).in1;
    Expect(wrong == run.values.end(), "the value of item " +
                                          std::to_string(wrong - run.values.begin()) +
                                          " is not the plain PRF's " + trial);
  };
  for (const size_t count : {size_t{0}, size_t{1}, size_t{37}, kLargeBatch}) {
    std::vector<Block> items = RandomItems(count);
    if (count > 1) items[1] = {}, items[2] = {~uint64_t{0}, ~uint64_t{0}};
    compare("in a batch of " + std::to_string(count), items, {items}, count == kLargeBatch ? 2 : 1);
  }
  if (subject_.key_per_client) return;
  const std::vector<Block> items = RandomItems(5);
  compare("in two requests after one base phase", items,
          {std::span(items).first(2), std::span(items).last(3)}, 1);
}

void Conformance::CheckOutputs() const {
  const Bytes key = AnotherKey(), other_key = AnotherKey();
  begin_("in the plain PRF", timeout_seconds_);
  // Zero, then each bit alone, then a count.
  std::vector<Block> items(kLargeBatch);
  for (size_t bit = 0; bit < kBlockBits; ++bit) items[bit + 1].AddBit(bit, 1);
  for (size_t i = kBlockBits + 1; i < items.size(); ++i) items[i] = {i, 1};
  const std::vector<Block> values = InTheClear(key, items);
  ExpectUniform(values, "values of similar items");
  std::vector<Block> steps;
  for (size_t i = 1; i < values.size(); ++i) steps.push_back(values[i - 1] ^ values[i]);
  ExpectUniform(steps, "differences between the values of neighbouring items");

  std::vector<Block> alone = {items.back()};
  subject_.oprf.NewBulkPrf(key, 1, 1)->Evaluate(alone, alone);
  Expect(alone[0] == values.back(), "an item has another value alone and in place than in a batch");
  Expect(InTheClear(other_key, std::span(items).last(1))[0] != values.back(),
         "an item has the same value under two keys");
}

void Conformance::CheckCapacity() const {
  const std::vector<Block> all = RandomItems(4);
  const std::span<const Block> items = all;
  const auto expect_refusal = [&](const std::string& trial,
                                  const std::vector<std::span<const Block>>& requests,
                                  size_t served, bool replay) {
    begin_(trial, timeout_seconds_);
    const LoopbackRun run = RunLoopback(subject_, {.key = key_,
                                                   .requests = requests,
                                                   .timeout_seconds = timeout_seconds_ / 2,
                                                   .capacity = 3,
                                                   .replay = replay});
    Expect(run.values.size() >= served, "within the capacity, " + run.error);
    Expect(!run.error.empty(), "no party refused " + trial);
  };
  expect_refusal("when the client asked for 4 items after a base phase for 3", {items}, 0, false);
  if (subject_.key_per_client) return;
  expect_refusal("when the client asked for 2 items twice after a base phase for 3",
                 {items.first(2), items.last(2)}, 2, false);
  expect_refusal("when a request that took the whole capacity reached the server again",
                 {items.first(3)}, 3, true);
}

void Conformance::CheckDeadlock() const {
  const std::vector<Block> few = RandomItems(37);
  const double started = Now();
  const LoopbackRun small = Observe(few);
  const double seconds_each = (Now() - started) / static_cast<double>(few.size());
  uint64_t traffic = 1;
  for (const Bytes& message : small.to_client) traffic += message.size();
  for (const Bytes& message : small.to_server) traffic += message.size();

  const std::vector<Block> items = RandomItems(
      std::clamp<size_t>(kMostTraffic * few.size() / traffic, kLargeBatch, kOverflowingBatch));
  // The batch is four times that of CheckBatches, and so is the longest wait for a message.
  const double timeout =
      std::min(2 * timeout_seconds_, 10 + 4 * seconds_each * static_cast<double>(items.size()));
  const std::string trial = "in a batch of " + std::to_string(items.size()) + " with buffers of " +
                            std::to_string(kSmallBufferBytes >> 10) + " KiB";
  begin_(trial, 4 * timeout_seconds_);
  const LoopbackRun run = RunLoopback(subject_, {.key = key_,
                                                 .requests = {items},
                                                 .timeout_seconds = timeout,
                                                 .buffer_bytes = kSmallBufferBytes});
  Expect(run.error.empty(), trial + ", " + run.error);
}

size_t Conformance::CheckDamage(const std::function<void()>& after_honest_run) const {
  const std::vector<Block> items = RandomItems(3);
  const double started = Now();
  const LoopbackRun honest = Observe(items);
  // Damage may leave both waiting, until the channel gives up: that is an error, and no hang.
  const double timeout = 0.2 + 4 * (Now() - started);
  after_honest_run();
  size_t trials = 0;
  for (const bool to_client : {false, true}) {
    for (const size_t message :
         SomeMessages((to_client ? honest.to_client : honest.to_server).size())) {
      for (const auto& [fault, words] : kFaults) {
        begin_("when message " + std::to_string(message + 1) + " to the " +
                   (to_client ? "client " : "server ") + words,
               std::min(timeout_seconds_, 50 * timeout));
        RunLoopback(subject_, {key_, {items}, timeout, 1, Damage{to_client, message, fault}});
        ++trials;
      }
    }
  }
  return trials;
}

LoopbackRun Conformance::Observe(std::span<const Block> items) const {
  return Honest("in a batch of " + std::to_string(items.size()), {items}, 1);
}

LoopbackRun Conformance::Honest(const std::string& trial,
                                const std::vector<std::span<const Block>>& requests,
                                size_t threads) const {
  begin_(trial, timeout_seconds_);
  LoopbackRun run = RunLoopback(subject_, {key_, requests, timeout_seconds_ / 2, threads});
  Expect(run.error.empty(), trial + ", " + run.error);
  return run;
}

Bytes Conformance::AnotherKey() const {
  return subject_.key_per_client ? Observe(RandomItems(1)).key : subject_.oprf.NewKey();
}

// On two threads at once, as a server may.
std::vector<Block> Conformance::InTheClear(ByteView key, std::span<const Block> items) const {
  std::vector<Block> values(items.size());
  const auto prf = subject_.oprf.NewBulkPrf(key, items.size(), 2);
  ParallelFor(2, items.size(), [&](size_t begin, size_t end) {
    prf->Evaluate(items.subspan(begin, end - begin), std::span(values).subspan(begin, end - begin));
  });
  return values;
}

}  // namespace upsi
