// The Bloom filter and the counting Bloom filter as parts (Kiss et al., §2). On the wire each is a
// header, the cells as they lie, and the overflows, if any, at 16 bytes each. A change is the PRF
// value, or the position of each of its cells: the paper's two options.

#include <cmath>

#include "core/part.h"
#include "filter/bits.h"
#include "filter/bloom_table.h"
#include "filter/filter.h"
#include "filter/pieces.h"

namespace upsi {
namespace {

uint64_t PositionsBits(BloomShape shape) { return shape.hashes * IndexBits(shape.cells()); }

class Bloom final : public Filter {
 public:
  Bloom(BloomShape shape, bool sends_positions)
      : table_(shape), sends_positions_(sends_positions) {}

  void Insert(std::span<const Block> values, size_t threads) override {
    table_.Insert(table_.Locate(values), threads);
  }

  void InsertAll(const ValueSource& source, size_t threads) override {
    Buffer<Block> batch(std::min(BloomTable::BestBatch(table_.shape()), source.positions));
    size_t held = 0;
    MakeInBatches(source, threads, [&](std::span<const Block> values) {
      if (held + values.size() > batch.size())
        Insert(batch.Slice(0, std::exchange(held, 0)), threads);
      if (values.size() >= batch.size()) return Insert(values, threads);
      std::ranges::copy(values, &batch[held]);
      held += values.size();
    });
    Insert(batch.Slice(0, held), threads);
  }

  bool Erase(Block value) override { return table_.Erase(table_.Locate({&value, 1})); }

  std::vector<bool> Contains(std::span<const Block> values) const override {
    return table_.Contains(table_.Locate(values));
  }

  Bytes Pack(const Changes& changes) const override {
    std::vector<Block> values = changes.erased;
    values.insert(values.end(), changes.inserted.begin(), changes.inserted.end());
    if (sends_positions_) return PackPositions(values);
    const ByteView bytes = AsBytes(values);
    return {bytes.begin(), bytes.end()};
  }

  bool ApplyPacked(ByteView packed, ChangeCounts counts, size_t threads) override {
    const auto apply = [&](const BloomItems& erased, const BloomItems& inserted) {
      if (!table_.Erase(erased)) return false;
      table_.Insert(inserted, threads);
      return true;
    };
    if (sends_positions_) {
      CheckPositions(packed, counts.total());
      return apply(Positions(packed, counts.total(), 0, counts.erased),
                   Positions(packed, counts.total(), counts.erased, counts.inserted));
    }
    std::vector<Block> values(counts.total());
    std::ranges::copy(packed, AsBytes(values).begin());
    return apply(table_.Locate(std::span(values).first(counts.erased)),
                 table_.Locate(std::span(values).last(counts.inserted)));
  }

  void Send(Channel& channel, Meter& /*meter*/) const override {
    const std::vector<BloomOverflow> overflows = table_.Overflows();
    channel.Send(Header{table_.shape(), overflows.size()});
    SendInPieces(channel, table_.bytes());
    SendInPieces(channel, AsBytes(overflows));
    channel.Flush();
  }

  uint64_t Receive(Channel& channel, Meter& /*meter*/) override {
    Header header = {};
    channel.Receive(header);
    if (header.shape != table_.shape()) throw ProtocolError("bad filter: not of the agreed shape");
    if (header.overflows > header.shape.cells()) {
      throw ProtocolError("bad filter: more overflows than it has cells");
    }
    ReceiveInPieces(channel, table_.bytes());
    for (const BloomOverflow overflow : ReceiveList<BloomOverflow>(channel, header.overflows)) {
      if (!table_.AddOverflow(overflow)) {
        throw ProtocolError("bad filter: an overflow does not belong to a full counter");
      }
    }
    return sizeof(header) + table_.bytes().size() + header.overflows * sizeof(BloomOverflow);
  }

  std::map<std::string, uint64_t> Facts() const override {
    std::map<std::string, uint64_t> facts = {{"filter_bytes", table_.shape().bytes()}};
    if (table_.shape().cell_bits > 1) facts["overflows"] = table_.Overflows().size();
    return facts;
  }

  // A table with more cells in use than `items` explain gets no credit for them. By McDiarmid's
  // inequality, n insertions pass their mean by sqrt(14 n) cells with a chance below 2^-40.
  std::optional<double> BuiltRate(uint64_t items, double /*planned_rate*/) const override {
    const BloomShape shape = table_.shape();
    const auto width = static_cast<double>(shape.slice_cells);
    const auto hashes = static_cast<double>(shape.hashes), count = static_cast<double>(items);
    double rate = 1;
    for (uint64_t slice = 0; slice < shape.hashes; ++slice) {
      rate *= static_cast<double>(table_.CellsInUse(slice)) / width;
    }
    const double mean_fill = -std::expm1(count * std::log1p(-1 / width));
    const double most_fill = mean_fill + std::sqrt(14 * count * hashes) / (hashes * width);
    return std::min(rate, std::pow(most_fill, hashes));
  }

 private:
  struct Header {
    BloomShape shape;
    uint64_t overflows;
  };

  // All values' positions in the first slice, then those in the second, and so on.
  Bytes PackPositions(std::span<const Block> values) const {
    const BloomShape shape = table_.shape();
    BitWriter writer(values.size() * PositionsBits(shape));
    const BloomItems items = table_.Locate(values);
    for (uint64_t slice = 0; slice < shape.hashes; ++slice) {
      ForEachBatch(slice, items, [&](size_t /*first*/, std::span<const uint64_t> cells) {
        for (const uint64_t cell : cells) writer.Put(cell, IndexBits(shape.cells()));
      });
    }
    return std::move(writer).Finish();
  }

  // `count` of the `total` packed items, from number `offset` on.
  BloomItems Positions(ByteView packed, uint64_t total, uint64_t offset, uint64_t count) const {
    const uint64_t bits = IndexBits(table_.shape().cells());
    return {count, [=](uint64_t slice, size_t first, std::span<uint64_t> cells) {
              for (size_t i = 0; i < cells.size(); ++i) {
                cells[i] = FieldAt(packed, (slice * total + offset + first + i) * bits, bits);
              }
            }};
  }

  void CheckPositions(ByteView packed, uint64_t total) const {
    const BloomShape shape = table_.shape();
    const BloomItems items = Positions(packed, total, 0, total);
    for (uint64_t slice = 0; slice < shape.hashes; ++slice) {
      ForEachBatch(slice, items, [&](size_t /*first*/, std::span<const uint64_t> cells) {
        for (const uint64_t cell : cells) {
          if (cell - slice * shape.slice_cells >= shape.slice_cells) {
            throw ProtocolError("bad update: a position is out of range");
          }
        }
      });
    }
  }

  BloomTable table_;
  bool sends_positions_;
};

class BloomScheme final : public FilterScheme {
 public:
  explicit BloomScheme(const Settings& settings)
      : rate_(settings.Real("fpr")),
        sized_for_(settings.Integer("sized_for")),
        update_form_(settings.Choice("update_form")),
        cell_bits_(settings.values.contains("counter_bits") ? settings.Integer("counter_bits")
                                                            : 1) {
    if (!std::has_single_bit(cell_bits_)) {
      throw UsageError("filter.counter_bits must be 2, 4 or 8, not " + std::to_string(cell_bits_));
    }
  }

  FilterPlan PlanHolding(FilterSize size, uint64_t items) const override {
    const BloomShape shape = ShapeFor(size);
    const auto hashes = static_cast<double>(shape.hashes);
    // The logarithm of the chance that one item leaves a given cell alone.
    const double log_miss = std::log1p(-1 / static_cast<double>(shape.slice_cells));
    const double filled = -std::expm1(static_cast<double>(items) * log_miss);
    // A filter of the best size has no room at all at its rate. It counts as full at twice that.
    const double full_rate =
        std::min(2 * rate_, (1 + rate_) / 2) - CollisionRate(2 * Capacity(size));
    const auto room = static_cast<uint64_t>(LogEmptyShare(full_rate, shape.hashes) / log_miss);
    return {.false_positive_rate = std::pow(filled, hashes) + CollisionRate(items),
            .memory_bytes = shape.bytes(),
            .compressed_bytes = shape.bytes(),
            .most_items = std::max(Capacity(size), room),
            .change_bits = SendsPositions(shape) ? PositionsBits(shape) : kBlockBits,
            .can_erase = cell_bits_ > 1,
            .derived = {{"cells", shape.cells()}, {"hashes", shape.hashes}},
            .loading_bytes =
                BloomTable::BestBatch(shape) * sizeof(Block) + BloomTable::WorkingBytes(shape)};
  }

  std::unique_ptr<Filter> NewOfSize(FilterSize size) const override {
    const BloomShape shape = ShapeFor(size);
    return std::make_unique<Bloom>(shape, SendsPositions(shape));
  }

 private:
  // The chance that a value equals one of that many others, which no filter can get under.
  static double CollisionRate(uint64_t items) {
    return std::ldexp(static_cast<double>(items), -int{kBlockBits});
  }

  // The logarithm of the share of cells that are empty in a filter with that rate.
  static double LogEmptyShare(double rate, uint64_t hashes) {
    return std::log1p(-std::pow(rate, 1 / static_cast<double>(hashes)));
  }

  uint64_t Capacity(FilterSize size) const {
    return Doubled(std::max({size.items, sized_for_, uint64_t{1}}), size);
  }

  // The smallest table that keeps the rate: about 1.44 · log2(1 / rate) cells an item.
  BloomShape ShapeFor(FilterSize size) const {
    const uint64_t items = Capacity(size);
    if (CollisionRate(items) > rate_ / 2) {
      throw UsageError("filter.fpr is too low for " + std::to_string(items) +
                       " items: PRF values have 128 bits, so it must be at least items / 2^127");
    }
    const double rate = rate_ - CollisionRate(items);
    const auto hashes = static_cast<uint64_t>(std::max(1.0, std::round(-std::log2(rate))));
    const double cells = -1 / std::expm1(LogEmptyShare(rate, hashes) / static_cast<double>(items));
    return {hashes, 8 * static_cast<uint64_t>(std::ceil(cells / 8)), cell_bits_};
  }

  bool SendsPositions(BloomShape shape) const {
    return update_form_ == "shorter" ? PositionsBits(shape) < kBlockBits
                                     : update_form_ == "positions";
  }

  double rate_;
  uint64_t sized_for_;
  std::string update_form_;
  uint64_t cell_bits_;
};

std::vector<Parameter> ParametersAnd(std::vector<Parameter> more) {
  more.insert(more.begin(),
              {{.name = "fpr",
                .help = "false-positive rate for each item that is looked up",
                .default_value = 1e-9,
                .real_min = 1e-36,
                .real_max = 0.99},
               {"sized_for", "items that it holds at that rate, if more than the set has",
                uint64_t{0}, 0, uint64_t{1} << 42},
               {.name = "update_form",
                .help = "what an update sends for an item",
                .default_value = "shorter",
                .choices = {"shorter", "value", "positions"}}});
  return more;
}

const Registration<FilterScheme, BloomScheme> kBloom({
    .name = "bloom",
    .summary = "Bloom filter, as in Kiss et al.",
    .client_security = Security::kMalicious,
    .offers = {"filter", "update"},
    .parameters = ParametersAnd({}),
    .hardness = RestsOnNothing(),
    .server_security = Security::kMalicious,
});

const Registration<FilterScheme, BloomScheme> kCountingBloom({
    .name = "counting-bloom",
    .summary = "Bloom filter of counters, from which items can be deleted",
    .client_security = Security::kMalicious,
    .offers = {"filter", "update", "delete"},
    .parameters = ParametersAnd({{"counter_bits", "bits in a counter: 2, 4 or 8", uint64_t{4}, 2,
                                  8}}),
    .hardness = RestsOnNothing(),
    .server_security = Security::kMalicious,
});

}  // namespace
}  // namespace upsi
