#include "group/p256_base_table.h"

#include <algorithm>
#include <vector>

#include "core/parallel.h"

namespace upsi::p256 {
namespace {

constexpr size_t kScalarBits = 256;
// Additions that share an inversion while the table is built.
constexpr size_t kBatch = 1024;

size_t Windows(size_t window_bits) { return DivideRoundingUp(kScalarBits, window_bits); }

struct Addition {
  Affine* sum;
  const Affine* addend;
};

// *sum += *addend for each, by the chord rule, which needs the two to differ in x. Here they always
// do: they are a·G and b·G with 0 < a < b and a + b below the order.
void AddAll(std::span<const Addition> additions) {
  std::vector<Uint256> slopes;
  slopes.reserve(additions.size());
  for (const auto& [sum, addend] : additions) slopes.push_back(Field::Subtract(addend->x, sum->x));
  Field::InvertAll(slopes);
  // Each step is taken for all before the next, so that no product waits for the one before.
  for (size_t i = 0; i < additions.size(); ++i) {
    const auto [p, q] = additions[i];
    slopes[i] = Field::Multiply(Field::Subtract(q->y, p->y), slopes[i]);
  }
  for (size_t i = 0; i < additions.size(); ++i) {
    const auto [p, q] = additions[i];
    p->x = Field::Subtract(Field::Subtract(Field::Multiply(slopes[i], slopes[i]), p->x), q->x);
  }
  for (size_t i = 0; i < additions.size(); ++i) {
    const auto [p, q] = additions[i];
    p->y = Field::Subtract(Field::Multiply(slopes[i], Field::Subtract(q->x, p->x)), q->y);
  }
}

}  // namespace

size_t BaseTable::BestWindow(uint64_t count) {
  const auto additions = [count](size_t bits) { return Windows(bits) * (count + (1U << bits)); };
  size_t best = 1;
  for (size_t bits = 2; bits <= kWidestWindow; ++bits) {
    if (additions(bits) < additions(best)) best = bits;
  }
  return best;
}

uint64_t BaseTable::MemoryBytes(size_t window_bits) {
  return (Windows(window_bits) << window_bits) * sizeof(Affine);
}

BaseTable::BaseTable(size_t window_bits, size_t threads)
    : window_bits_(window_bits), entries_(Windows(window_bits) << window_bits) {
  ParallelFor(threads, Windows(window_bits), [this](size_t begin, size_t end) {
    for (size_t window = begin; window < end; ++window) FillWindow(window);
  });
}

// Each power of two comes from OpenSSL, and the entries above it are those below it plus that.
void BaseTable::FillWindow(size_t window) {
  Curve curve;
  Affine* row = &entries_[window << window_bits_];
  const size_t first_bit = window * window_bits_;
  for (size_t bit = first_bit; bit < std::min(first_bit + window_bits_, kScalarBits); ++bit) {
    const size_t power = size_t{1} << (bit - first_bit);
    Uint256 scalar;
    scalar.limb[bit / 64] = uint64_t{1} << (bit % 64);
    row[power] = curve.MultiplyBaseToAffine(scalar);
    for (size_t first = 1; first < power; first += kBatch) {
      std::vector<Addition> additions;
      for (size_t d = first; d < std::min(first + kBatch, power); ++d) {
        row[power + d] = row[d];
        additions.push_back({&row[power + d], &row[power]});
      }
      AddAll(additions);
    }
  }
  std::transform(row, row + (size_t{1} << window_bits_), row, ToWiderForm);
}

void BaseTable::Multiply(std::span<const Uint256> scalars, std::span<Point> products) const {
  UPSI_KERNEL(SumTableEntries)({Windows(window_bits_), window_bits_, entries_}, scalars, products);
}

void BaseTable::MultiplyInConstantTime(std::span<const Uint256> scalars,
                                       std::span<Point> products) const {
  const TableView table = {Windows(window_bits_), window_bits_, entries_};
  UPSI_KERNEL(SumTableEntriesInConstantTime)(table, scalars, products);
}

}  // namespace upsi::p256
