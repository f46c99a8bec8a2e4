#include "filter/filter_check.h"

#include <algorithm>

#include "core/aes.h"
#include "core/random.h"

namespace upsi {

FilterCheck CheckFilters(std::span<const FilledFilter> filters, uint64_t lookups) {
  std::vector<Block> values(lookups);
  AesCounter(ExpandAesKey(RandomBlock()), 0, values);
  std::vector<bool> found(lookups);
  double rate = 0;
  for (const auto& [filter, items, planned_rate] : filters) {
    // All filters see the same values, so their hits need not be independent.
    rate = std::min(1.0, rate + filter->BuiltRate(items, planned_rate).value_or(planned_rate));
    const std::vector<bool> here = filter->Contains(values);
    for (size_t i = 0; i < lookups; ++i) found[i] = found[i] || here[i];
  }
  return {rate, lookups, static_cast<uint64_t>(std::count(found.begin(), found.end(), true))};
}

}  // namespace upsi
