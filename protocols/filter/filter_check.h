// A run's own lookups are too few to show a false-positive rate. So whoever holds the filters looks
// random values up afterwards, and the harness tests the count.
#pragma once

#include <span>

#include "filter/filter.h"

namespace upsi {

struct FilterCheck {
  double rate = 0;  // An upper bound, for one lookup in the filters as they were built.
  uint64_t lookups = 0;
  uint64_t hits = 0;
};

struct FilledFilter {
  const Filter* filter;
  uint64_t items;
  double planned_rate;
};

// A lookup hits if any of the filters has its value.
FilterCheck CheckFilters(std::span<const FilledFilter> filters, uint64_t lookups);

}  // namespace upsi
