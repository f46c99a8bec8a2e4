#include "pir/search_budget.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace upsi {
namespace {

// The chance that a Poisson variable is at least `least`. The mean is below 40.
double PoissonTail(double mean, uint64_t least) {
  constexpr uint64_t kTerms = 200;
  double tail = 0, term = std::exp(-mean);
  for (uint64_t k = 0; k < kTerms; ++k) {
    if (k >= least) tail += term;
    term *= mean / static_cast<double>(k + 1);
  }
  return tail;
}

}  // namespace

// Hints are counted in units of n/s, of which one holds a record on average. The hint at x is a
// read's first with probability e^-x · s/n, so a·n/s reads renew ∫ 1 − exp(−a·e^-x) dx units. That
// integral is at most a, and at most ln(1 + e^γ·a). A row goes stale only if the renewed sets held
// its record `depth` times.
double SearchChance(SetShape shape, HintBook::Indexing indexing, double earlier_reads) {
  const double share = static_cast<double>(shape.size) / shape.domain;
  const double a = earlier_reads * share;
  const double renewed = std::min(a, std::log1p(std::exp(std::numbers::egamma) * a));
  const double beyond_index = std::exp(-share * static_cast<double>(indexing.Hints(shape)));
  return std::min(1.0, beyond_index + PoissonTail(renewed, indexing.depth));
}

// The number of searches is Poisson with mean μ, and each takes an exponential number of units. By
// Chernoff's bound, for any t between 0 and 1 they exceed b units with probability at most
// e^-μ · (e^(μ / (1 − t)) − 1) · e^(−t·b).
uint64_t SearchBudget(SetShape shape, double expected_searches, double failure) {
  constexpr int kSteps = 100;
  if (expected_searches <= failure) return 0;
  double units = std::numeric_limits<double>::max();
  for (int step = 1; step < kSteps; ++step) {
    const double t = static_cast<double>(step) / kSteps, tilted = expected_searches / (1 - t);
    const double log_factor = tilted - expected_searches + std::log(-std::expm1(-tilted));
    units = std::min(units, (log_factor - std::log(failure)) / t);
  }
  return static_cast<uint64_t>(std::ceil(units * shape.domain / shape.size));
}

}  // namespace upsi
