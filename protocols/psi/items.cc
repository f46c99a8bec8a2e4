#include "psi/items.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/aes.h"
#include "core/error.h"
#include "core/random.h"
#include "core/sha256.h"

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

class ListedItems final : public ItemSet {
 public:
  explicit ListedItems(std::vector<Block> items) : items_(std::move(items)) {}

  uint64_t size() const override { return items_.size(); }
  void Read(uint64_t first, std::span<Block> items) const override {
    std::ranges::copy(std::span(items_).subspan(first, items.size()), items.begin());
  }

 private:
  std::vector<Block> items_;
};

}  // namespace

Block ItemAt(const ItemSet& items, uint64_t position) {
  Block item;
  items.Read(position, {&item, 1});
  return item;
}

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

void ForEachLine(const std::string& path, const Regions& regions,
                 const std::function<void(Block)>& use) {
  std::ifstream file(path, std::ios::binary);
  Sha256 hash;
  for (std::string line; std::getline(file, line);) {
    Block item = hash.Add(line).FinishBlock();
    regions.MarkByLine(item, line);
    use(item);
  }
  if (file.bad() || !file.eof()) {
    throw UsageError("cannot read " + path + ": " + std::generic_category().message(errno));
  }
}

std::vector<Block> HashLines(const std::string& path, const Regions& regions) {
  std::vector<Block> items;
  ForEachLine(path, regions, [&](Block item) { items.push_back(item); });
  return items;
}

std::unique_ptr<ItemSet> DistinctItems(std::vector<Block> items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
  Shuffle(items);
  return std::make_unique<ListedItems>(std::move(items));
}

}  // namespace upsi
