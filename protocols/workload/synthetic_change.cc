#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/random.h"
#include "workload/synthetic_sets.h"

namespace upsi {
namespace {

// Another set, cut or extended to a new size, with other items in some positions.
class PatchedItems final : public ItemSet {
 public:
  // Each position that is vacated or added gets an inserted item, or one from beyond the new end.
  PatchedItems(std::shared_ptr<const ItemSet> before, std::vector<uint64_t> vacated,
               std::vector<Block> inserted)
      : before_(std::move(before)),
        size_(before_->size() - vacated.size() + inserted.size()),
        positions_(std::move(vacated)),
        patches_(std::move(inserted)) {
    std::ranges::sort(positions_);
    for (uint64_t at = size_; at < before_->size(); ++at) {
      if (!std::ranges::binary_search(positions_, at)) patches_.push_back(ItemAt(*before_, at));
    }
    std::erase_if(positions_, [&](uint64_t at) { return at >= size_; });
    for (uint64_t at = before_->size(); at < size_; ++at) positions_.push_back(at);
  }

  uint64_t size() const override { return size_; }

  void Read(uint64_t first, std::span<Block> items) const override {
    if (first < before_->size()) {
      before_->Read(first, items.first(std::min<uint64_t>(items.size(), before_->size() - first)));
    }
    auto i = static_cast<size_t>(std::ranges::lower_bound(positions_, first) - positions_.begin());
    for (; i < positions_.size() && positions_[i] < first + items.size(); ++i) {
      items[positions_[i] - first] = patches_[i];
    }
  }

 private:
  std::shared_ptr<const ItemSet> before_;
  uint64_t size_;
  std::vector<uint64_t> positions_;  // Sorted.
  std::vector<Block> patches_;
};

std::vector<Block> Insertions(const SyntheticSets& sets, uint64_t count) {
  const uint64_t unused = sets.server_size + sets.client_size;
  const auto all = SyntheticSets{sets.seed, unused + count, 0, sets.regions}.Server();
  std::vector<Block> items(count);
  all->Read(unused, items);
  const uint64_t visible = std::min(count, DivideRoundingUp(sets.client_size / 2, 2));
  for (uint64_t i = 0; i < visible; ++i) items[i] = ItemAt(*all, sets.UnsharedNumber(2 * i + 1));
  return items;
}

std::vector<uint64_t> DeletedPositions(const SyntheticSets& sets, uint64_t count) {
  std::vector<uint64_t> shared(sets.SharedCount());
  for (size_t k = 0; k < shared.size(); ++k) shared[k] = sets.SharedPosition(k);
  const uint64_t others = sets.server_size - shared.size();
  const uint64_t visible = std::max(std::min<uint64_t>(count, DivideRoundingUp(shared.size(), 2)),
                                    count - std::min(count, others));
  std::vector<uint64_t> positions = shared;
  positions.resize(visible);
  std::ranges::sort(shared);
  for (uint64_t at = 0; positions.size() < count; ++at) {
    if (!std::ranges::binary_search(shared, at)) positions.push_back(at);
  }
  return positions;
}

}  // namespace

SetChange SyntheticChange(const SyntheticSets& sets, std::shared_ptr<const ItemSet> before,
                          uint64_t insertions, uint64_t deletions) {
  if (deletions > sets.server_size) throw UsageError("there are more deletions than items");
  std::vector<uint64_t> vacated = DeletedPositions(sets, deletions);
  SetChange change = {Insertions(sets, insertions), {}};
  for (const uint64_t at : vacated) change.erased.push_back(ItemAt(*before, at));
  Shuffle(change.inserted);
  Shuffle(change.erased);
  change.result =
      std::make_shared<PatchedItems>(std::move(before), std::move(vacated), change.inserted);
  return change;
}

}  // namespace upsi
