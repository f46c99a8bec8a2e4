#include "pir/records.h"

#include <cmath>

#include "core/error.h"

namespace upsi {

Partitions::Partitions(uint64_t records, uint64_t wanted)
    : records_(records), count_(std::clamp<uint64_t>(wanted, 1, records)) {
  if (records > UINT32_MAX) throw UsageError("PIR takes a table of less than 2^32 records");
  if (rows() > uint64_t{1} << 30) {
    throw UsageError("a partition cannot have more than 2^30 records: take more partitions");
  }
}

Records Partitions::Of(const Records& table, uint64_t partition) const {
  const uint64_t first = First(partition), size = First(partition + 1) - first;
  return {{table.at(first), size * table.record_bytes}, table.record_bytes};
}

uint64_t Partitions::QueriesEach(uint64_t reads, double skew) const {
  const auto n = static_cast<double>(reads);
  const double p = skew * static_cast<double>(rows()) / static_cast<double>(records_);
  if (p >= 1) return reads;
  const double allowed = std::ldexp(1, -40) / static_cast<double>(count());
  // The tail is summed from a point beyond which nothing is left of it in a double.
  const double mean = n * p;
  auto k = std::min(reads, static_cast<uint64_t>(mean + 20 * std::sqrt(mean) + 100));
  for (double tail = 0; k > 0; --k) {
    const auto x = static_cast<double>(k);
    int sign = 0;
    const double log_ways =
        lgamma_r(n + 1, &sign) - lgamma_r(x + 1, &sign) - lgamma_r(n - x + 1, &sign);
    tail += std::exp(log_ways + x * std::log(p) + (n - x) * std::log1p(-p));
    if (tail >= allowed) break;
  }
  return std::min(reads, k + 1);
}

}  // namespace upsi
