#include "pir/batch_code.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

namespace upsi {
namespace {

using Choices = std::vector<std::array<uint32_t, kGroups>>;  // The bins of each record.

// A search by breadth for each record, which finds a placement whenever there is one.
std::optional<std::vector<uint32_t>> PlaceInBins(const Choices& choices, uint64_t all_bins) {
  constexpr uint32_t kNobody = UINT32_MAX;
  std::vector<uint32_t> placed(choices.size(), kNobody), holder(all_bins, kNobody);
  // For each bin: during whose search it was last reached, and which record would move into it.
  std::vector<uint32_t> seen_by(holder.size(), kNobody), mover(holder.size());
  std::vector<uint32_t> queue;
  for (uint32_t next = 0; next < choices.size(); ++next) {
    uint32_t free = kNobody;
    queue = {next};
    for (size_t at = 0; at < queue.size() && free == kNobody; ++at) {
      for (const uint32_t bin : choices[queue[at]]) {
        if (std::exchange(seen_by[bin], next) == next) continue;
        mover[bin] = queue[at];
        if (holder[bin] == kNobody) {
          free = bin;
          break;
        }
        queue.push_back(holder[bin]);
      }
    }
    if (free == kNobody) return std::nullopt;
    while (free != kNobody) {
      holder[free] = mover[free];
      free = std::exchange(placed[mover[free]], free);
    }
  }
  return placed;
}

}  // namespace

double BatchCode::FailureBound(uint64_t reads, uint64_t bins) {
  if (reads > kGroups * bins) return 1;
  const auto m = static_cast<double>(reads), b = static_cast<double>(bins);
  double bound = 0, log_ways = std::log(m);  // Of C(m, k) · C(3b, k − 1), from k = 1.
  for (uint64_t count = 2; count <= reads; ++count) {
    const auto k = static_cast<double>(count);
    log_ways += std::log((m - k + 1) / k * (3 * b - k + 2) / (k - 1));
    // A record is likeliest to fall within k − 1 bins if the groups have equal shares of them.
    double within = 1;
    for (uint64_t g = 0; g < kGroups; ++g) {
      const uint64_t share = (count - 1 + g) / kGroups;
      within *= static_cast<double>(share) / b;
    }
    if (within > 0) bound += std::exp(std::min(0.0, log_ways + k * std::log(within)));
  }
  return std::min(bound, 1.0);
}

uint64_t BatchCode::BinsFor(uint64_t reads) {
  // The search takes a time that grows with the reads, and its result falls toward 0.52 of them.
  if (reads > 1U << 15) return reads * 54 / 100;
  return *std::ranges::partition_point(
      std::views::iota(uint32_t{1}, static_cast<uint32_t>(reads + 1000)),
      [&](uint64_t bins) { return FailureBound(reads, bins) >= 0x1p-40; });
}

// A stride of 1 lets the scan run through its sums in order. But three rows with equal shifts then
// collide in every column, and of a table with few rows a client may well read all three.
RowMaps BatchCode::MapsOf(uint64_t row) const {
  const auto scaled = [this](uint64_t word) {
    return static_cast<uint32_t>(Uint128{word} * bins_ >> 64);
  };
  std::array<Block, kGroups> random;
  AesCounter(key_, kGroups * row, random);
  RowMaps maps;
  for (size_t g = 0; g < kGroups; ++g) {
    uint32_t stride = has_unit_strides() ? 1 : scaled(random[g].high);
    while (std::gcd<uint64_t, uint64_t>(stride, bins_) != 1) ++stride;
    maps[g] = {stride, scaled(random[g].low)};
  }
  return maps;
}

std::optional<std::vector<uint32_t>> BatchCode::Place(std::span<const uint32_t> records) const {
  Choices choices(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    const RowMaps maps = MapsOf(records[i] / bins_);
    for (size_t g = 0; g < kGroups; ++g) {
      choices[i][g] = g * bins_ + (records[i] % bins_ * maps[g].stride + maps[g].shift) % bins_;
    }
  }
  return PlaceInBins(choices, kGroups * bins_);
}

// The shuffle of Fisher and Yates, from the inside out.
ShuffledBatchCode::ShuffledBatchCode(uint64_t bins, uint64_t rows)
    : bins_(bins), bins_of_(bins * rows) {
  // The text "upsi batch code.".
  const AesKey key = ExpandAesKey({0x7461622069737075, 0x2e65646f63206863});
  std::vector<Block> random(DivideRoundingUp(bins, 2));
  for (uint64_t row = 0; row < rows; ++row) {
    Bins* const own = &bins_of_[row * bins];
    for (size_t g = 0; g < kGroups; ++g) {
      AesCounter(key, (kGroups * row + g) * random.size(), random);
      for (uint64_t i = 0; i < bins; ++i) {
        const uint64_t word = i % 2 == 0 ? random[i / 2].low : random[i / 2].high;
        const auto other = static_cast<uint64_t>(Uint128{word} * (i + 1) >> 64);
        own[i][g] = own[other][g];
        own[other][g] = g * bins + i;
      }
    }
  }
}

std::optional<std::vector<uint32_t>> ShuffledBatchCode::Place(
    std::span<const uint32_t> records) const {
  Choices choices(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    std::ranges::copy(bins_of_[records[i]], choices[i].begin());
  }
  return PlaceInBins(choices, kGroups * bins_);
}

}  // namespace upsi
