// The ribbon filter as a part. Half of a value picks one of the shards of filter/ribbon_shard.h,
// and the other half is its word there. On the wire it is the shards' heads, and then their rows.
//
// It is solved once, from all values, so it takes no updates.

#include <cmath>

#include "core/parallel.h"
#include "core/part.h"
#include "filter/filter.h"
#include "filter/pieces.h"
#include "filter/ribbon_shard.h"

namespace upsi {
namespace {

// Larger shards need more spare rows, and smaller ones more heads.
constexpr uint64_t kItemsEach = 4096;
constexpr uint32_t kMostRows = 1 << 24;

uint64_t ShardsFor(FilterSize size) {
  return std::max<uint64_t>(1, DivideRoundingUp(size.items, kItemsEach));
}

class Ribbon final : public Filter {
 public:
  Ribbon(uint64_t shards, uint64_t bits) : bits_(bits), words_(shards), shards_(shards) {}

  void Insert(std::span<const Block> values, size_t /*threads*/) override {
    if (words_.empty()) Unchangeable();
    for (const Block value : values) {
      std::vector<uint64_t>& words = words_[ShardOf(value)];
      if (words.empty()) words.reserve(kItemsEach + kItemsEach / 16);
      words.push_back(value.high);
    }
  }

  void Seal(size_t threads) override { Solve(threads); }

  std::vector<bool> Contains(std::span<const Block> values) const override {
    Solve(1);
    std::vector<bool> found(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      found[i] = shards_[ShardOf(values[i])].Contains(values[i].high, bits_);
    }
    return found;
  }

  bool Erase(Block /*value*/) override { Unchangeable(); }

  // A peer that holds the current version gets an update with no changes.
  Bytes Pack(const Changes& changes) const override {
    if (changes.counts().total() > 0) Unchangeable();
    return {};
  }

  bool ApplyPacked(ByteView /*packed*/, ChangeCounts counts, size_t /*threads*/) override {
    if (counts.total() > 0) Unchangeable();
    return true;
  }

  void Send(Channel& channel, Meter& /*meter*/) const override {
    Solve(1);
    std::vector<RibbonShard::Head> heads;
    heads.reserve(shards_.size());
    for (const RibbonShard& shard : shards_) heads.push_back(shard.head);
    SendInPieces(channel, AsBytes(heads));
    for (const RibbonShard& shard : shards_) channel.Send(shard.packed);
    channel.Flush();
  }

  uint64_t Receive(Channel& channel, Meter& /*meter*/) override {
    words_ = {};
    const auto heads = ReceiveList<RibbonShard::Head>(channel, shards_.size());
    for (size_t i = 0; i < shards_.size(); ++i) {
      const uint32_t rows = heads[i].rows;
      if (rows != 0 && (rows < RibbonShard::kWidth || rows > kMostRows)) {
        throw ProtocolError("bad filter: a shard of " + std::to_string(rows) + " rows");
      }
      shards_[i] = {heads[i], Bytes(DivideRoundingUp(rows * bits_, 8))};
      channel.Receive(shards_[i].packed);
    }
    return Facts().at("filter_bytes");
  }

  std::map<std::string, uint64_t> Facts() const override {
    Solve(1);
    uint64_t bytes = 0;
    for (const RibbonShard& shard : shards_) bytes += sizeof(shard.head) + shard.packed.size();
    return {{"filter_bytes", bytes}};
  }

 private:
  [[noreturn]] static void Unchangeable() {
    throw UsageError("a ribbon filter cannot change once it has been solved");
  }

  size_t ShardOf(Block value) const { return CuckooShape::Below(shards_.size(), value.low); }

  // Also for a caller that never seals.
  void Solve(size_t threads) const {
    if (words_.empty()) return;
    ParallelFor(threads, shards_.size(), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        shards_[i] = RibbonShard::Solve(std::vector(std::move(words_[i])), bits_);
      }
    });
    words_ = {};
  }

  uint64_t bits_;
  mutable std::vector<std::vector<uint64_t>> words_;  // For each shard, until they are solved.
  mutable std::vector<RibbonShard> shards_;
};

class RibbonScheme final : public FilterScheme {
 public:
  explicit RibbonScheme(const Settings& settings) : bits_(settings.Integer("result_bits")) {}

  FilterPlan PlanHolding(FilterSize size, uint64_t items) const override {
    const uint64_t shards = ShardsFor({Doubled(size.items, size)});
    const uint64_t rows = shards * RibbonShard::RowsFor(DivideRoundingUp(items, shards));
    const uint64_t bytes = shards * sizeof(RibbonShard::Head) + DivideRoundingUp(rows * bits_, 8);
    return {.false_positive_rate = items == 0 ? 0 : std::ldexp(1, -static_cast<int>(bits_)),
            .memory_bytes = items * (sizeof(uint64_t) + 1),  // While it is built.
            .compressed_bytes = bytes,
            .most_items = Doubled(size.items, size),
            .derived = {}};
  }

  std::unique_ptr<Filter> NewOfSize(FilterSize size) const override {
    return std::make_unique<Ribbon>(ShardsFor({Doubled(size.items, size)}), bits_);
  }

 private:
  uint64_t bits_;
};

const Registration<FilterScheme, RibbonScheme> kRegistration({
    .name = "ribbon",
    .summary = "ribbon filter: the smallest download, but no updates",
    .client_security = Security::kMalicious,
    .offers = {"filter"},
    .parameters = {{"result_bits", "the false-positive rate is 2^-result_bits", uint64_t{30}, 1,
                    32}},
    .hardness = RestsOnNothing(),
    .server_security = Security::kMalicious,
});

}  // namespace
}  // namespace upsi
