#include "oprf/naor_reingold.h"

#include <algorithm>

#include "core/error.h"
#include "group/select.h"

namespace upsi {
namespace {

using p256::Scalars;
using Vector [[gnu::vector_size(16)]] = uint32_t;

constexpr size_t kKeyScalars = 1 + kBlockBits;

// powers(items, exponents, elements) fills the last two.
template <class Powers>
void EvaluateInBatches(const NrGroup& group, const Powers& powers, std::span<const Block> items,
                       std::span<Block> values) {
  constexpr size_t kBatch = 2048;
  Secret<std::vector<Uint256>> exponents(std::vector<Uint256>(std::min(kBatch, items.size())));
  Bytes space(exponents->size() * group.element_bytes());
  for (size_t first = 0; first < items.size(); first += kBatch) {
    const size_t count = std::min(kBatch, items.size() - first);
    const std::span<uint8_t> elements = std::span(space).first(count * group.element_bytes());
    powers(items.subspan(first, count), std::span(*exponents).first(count), elements);
    HashElements(elements, values.subspan(first, count));
  }
}

// NrKey::Exponent for many items, with one multiplication for each window of an item's bits.
template <size_t kWindowBits>
class WindowProducts {
 public:
  using Row = std::array<Uint256, size_t{1} << kWindowBits>;

  explicit WindowProducts(const NrKey& key) {
    for (size_t window = 0; window < kWindows; ++window) {
      Row& row = (*rows_)[window];
      row[0] = window == 0 ? key.a0 : Scalars::One();
      for (size_t bit = 0, power = 1; bit < kWindowBits; ++bit, power *= 2) {
        for (size_t i = 0; i < power; ++i) {
          row[power + i] = Scalars::Multiply(row[i], key.factors[kWindowBits * window + bit]);
        }
      }
    }
  }

  // pick(row, digit) returns row[digit]. One window of all items is done at a time, so that no
  // product waits for the one before.
  template <class Pick>
  void Exponents(std::span<const Block> items, const Pick& pick,
                 std::span<Uint256> exponents) const {
    for (size_t window = 0; window < kWindows; ++window) {
      const size_t byte = window * kWindowBits / 8, shift = window * kWindowBits % 8;
      for (size_t i = 0; i < items.size(); ++i) {
        const size_t digit = (AsBytes(items[i])[byte] >> shift) % std::tuple_size_v<Row>;
        const Uint256 factor = pick((*rows_)[window], digit);
        exponents[i] = window == 0 ? factor : Scalars::Multiply(exponents[i], factor);
      }
    }
  }

 private:
  static_assert(8 % kWindowBits == 0);
  static constexpr size_t kWindows = kBlockBits / kWindowBits;

  // For each window and each of its values, the product of the factors that the value selects. The
  // first row has a_0 in it too, and is the only one not in Montgomery form.
  Secret<std::array<Row, kWindows>> rows_;
};

class ConstantTimePrf final : public BulkPrf {
 public:
  ConstantTimePrf(const NrGroup& group, const NrKey& key) : group_(group), products_(key) {}

  void Evaluate(std::span<const Block> items, std::span<Block> values) const override {
    const auto pick = [](const auto& row, size_t digit) {
      return SelectFrom<Uint256, Vector>(row, digit);
    };
    const auto powers = [&](std::span<const Block> batch, std::span<Uint256> exponents,
                            std::span<uint8_t> elements) {
      products_.Exponents(batch, pick, exponents);
      group_.PowersOfGenerator(exponents, elements);
    };
    EvaluateInBatches(group_, powers, items, values);
  }

 private:
  const NrGroup& group_;
  WindowProducts<4> products_;
};

class TablePrf final : public BulkPrf {
 public:
  TablePrf(const NrGroup& group, const NrKey& key, uint64_t count, size_t threads)
      : group_(group), table_(group.NewTable(count, threads)), products_(key) {}

  void Evaluate(std::span<const Block> items, std::span<Block> values) const override {
    const auto pick = [](const auto& row, size_t digit) { return row[digit]; };
    const auto powers = [&](std::span<const Block> batch, std::span<Uint256> exponents,
                            std::span<uint8_t> elements) {
      products_.Exponents(batch, pick, exponents);
      table_(exponents, elements);
    };
    EvaluateInBatches(group_, powers, items, values);
  }

 private:
  const NrGroup& group_;
  NrGroup::Table table_;
  WindowProducts<8> products_;
};

}  // namespace

Bytes NrKey::Random() {
  Bytes key(kKeyScalars * sizeof(Uint256));
  for (size_t at = 0; at < key.size(); at += sizeof(Uint256)) {
    std::ranges::copy(p256::RandomScalar().ToBigEndian(), &key[at]);
  }
  return key;
}

NrKey NrKey::Parse(ByteView bytes) {
  if (bytes.size() != kKeyScalars * sizeof(Uint256)) {
    throw UsageError("a Naor-Reingold key must be 129 scalars of 32 bytes, not " +
                     std::to_string(bytes.size()) + " bytes");
  }
  const auto scalar = [&](size_t j) {
    const Uint256 a = Uint256::FromBigEndian(bytes.subspan(j * sizeof(Uint256)).first<32>());
    if (!p256::IsScalar(a)) {
      throw UsageError("scalar " + std::to_string(j) +
                       " of the Naor-Reingold key is zero, or not below the order of P-256");
    }
    return a;
  };
  NrKey key;
  key.a0 = scalar(0);
  for (size_t j = 0; j < kBlockBits; ++j) key.factors[j] = Scalars::ToMontgomery(scalar(j + 1));
  return key;
}

Uint256 NrKey::Exponent(Block item) const {
  Uint256 exponent = a0;
  for (size_t j = 0; j < kBlockBits; ++j) {
    exponent = Scalars::Multiply(exponent, Select(item.Bit(j), Scalars::One(), factors[j]));
  }
  return exponent;
}

void HashElements(ByteView elements, std::span<Block> values) {
  Sha256 hash;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t bytes = elements.size() / values.size();
    values[i] = hash.Add(elements.subspan(i * bytes, bytes)).FinishBlock();
  }
}

std::unique_ptr<BulkPrf> NewConstantTimeNrPrf(const NrGroup& group, const NrKey& key) {
  return std::make_unique<ConstantTimePrf>(group, key);
}

std::unique_ptr<BulkPrf> NewTableNrPrf(const NrGroup& group, const NrKey& key, uint64_t count,
                                       size_t threads) {
  return std::make_unique<TablePrf>(group, key, count, threads);
}

}  // namespace upsi
