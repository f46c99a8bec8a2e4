#include "psi/items.h"

#include <algorithm>

#include "core/random.h"

namespace upsi {
namespace {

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

std::unique_ptr<ItemSet> DistinctItems(std::vector<Block> items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
  Shuffle(items);
  return std::make_unique<ListedItems>(std::move(items));
}

}  // namespace upsi
