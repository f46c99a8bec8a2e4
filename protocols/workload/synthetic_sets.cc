#include "workload/synthetic_sets.h"

#include <algorithm>

#include "core/aes.h"

namespace upsi {
namespace {

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
// More than any run uses, and a multiple of 100, so that an item's region stays the same.
constexpr uint64_t kNumbersPerSample = uint64_t{100} << 36;

class NumberedItems final : public ItemSet {
 public:
  NumberedItems(const SyntheticSets& sets, uint64_t size)
      : key_(ExpandAesKey({sets.seed, 0})), size_(size), regions_(sets.regions) {}

  uint64_t size() const override { return size_; }
  void Read(uint64_t first, std::span<Block> items) const override {
    AesCounter(key_, first, items);
    if (!regions_.is_split()) return;
    for (size_t i = 0; i < items.size(); ++i) regions_.MarkByNumber(items[i], first + i);
  }

 private:
  AesKey key_;
  uint64_t size_;
  Regions regions_;
};

}  // namespace

uint64_t SyntheticSets::SharedCount() const {
  return std::min(server_size, DivideRoundingUp(client_size, 2));
}

// The first is the server's last item. The others lie an odd step apart, so that they fall into
// different lanes of a vector of any width, from a start that follows from the seed.
uint64_t SyntheticSets::SharedPosition(uint64_t k) const {
  if (k == 0) return server_size - 1;
  const uint64_t step = (server_size / SharedCount() - 1) | 1;
  const uint64_t room = server_size - (SharedCount() - 1) * step;
  return server_size - 1 - k * step - (seed + 1) * kGoldenRatio % room;
}

uint64_t SyntheticSets::UnsharedNumber(uint64_t j) const {
  return server_size + j + sample * kNumbersPerSample;
}

std::unique_ptr<ItemSet> SyntheticSets::Server() const {
  return std::make_unique<NumberedItems>(*this, server_size);
}

std::vector<Block> SyntheticSets::Client() const {
  const NumberedItems all(*this, server_size);
  const uint64_t shared = SharedCount();
  std::vector<Block> items(client_size);
  for (uint64_t j = 0; j < client_size; ++j) {
    const bool is_shared = j % 2 == 0 && j / 2 < shared;
    items[j] = ItemAt(all, is_shared ? SharedPosition(j / 2) : UnsharedNumber(j));
  }
  return items;
}

std::vector<Block> SyntheticSets::Shared() const {
  const std::vector<Block> client = Client();
  std::vector<Block> shared(SharedCount());
  for (size_t i = 0; i < shared.size(); ++i) shared[i] = client[2 * i];
  return shared;
}

}  // namespace upsi
