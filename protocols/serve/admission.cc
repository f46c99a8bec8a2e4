#include "serve/admission.h"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "core/error.h"
#include "state/stored_parameters.h"

namespace upsi::serve {
namespace {

namespace fs = std::filesystem;

constexpr const char* kParametersFile = "parameters";

// Up to the next number with four significant bits, so that there are few sizes to estimate.
uint64_t RoundedUp(uint64_t count) {
  const uint64_t step = std::max<uint64_t>(std::bit_floor(count) / 8, 1);
  return DivideRoundingUp(count, step) * step;
}

}  // namespace

Admission::Admission(const Protocol& protocol, const Limits& limits,
                     std::optional<std::string> accounts)
    : protocol_(protocol), limits_(limits), accounts_(std::move(accounts)) {
  if (!accounts_) return;
  // Accounts of other parameters are refused now, and not at each client's visit.
  const StateFolder folder(*accounts_, StoredParametersOf(protocol));
  const auto nothing = [](Channel& /*file*/) {};
  if (!folder.Read(kParametersFile, nothing)) folder.Write(kParametersFile, nothing);
  account_count_ = std::distance(fs::directory_iterator(*accounts_), {}) - 1;
}

void Admission::AdmitOnly(std::optional<Names> names) {
  const std::scoped_lock lock(mutex_);
  names_.swap(names);
}

bool Admission::Admits(const std::optional<std::string>& name) const {
  const std::scoped_lock lock(mutex_);
  return !names_ || (name && names_->contains(*name));
}

std::optional<std::string> Admission::AccountOf(const std::string& name) {
  if (!accounts_) return std::nullopt;
  std::string folder = *accounts_ + "/" + name;
  if (fs::exists(folder)) return folder;
  const std::scoped_lock lock(mutex_);
  if (account_count_ >= limits_.most_accounts) return std::nullopt;
  ++account_count_;
  return folder;
}

uint64_t Admission::Estimate(uint64_t server_size, uint64_t items) const {
  // The thread's stack, TLS, and a piece of a download.
  constexpr uint64_t kFixedBytes = uint64_t{1} << 20;
  const auto cost_of = [&](uint64_t count, uint64_t capacity) {
    return protocol_.driver().ExpectedCost(protocol_, {server_size, count, capacity});
  };
  const RunCost least = cost_of(1, 1), cost = cost_of(items, protocol_.options().Capacity(items));
  const uint64_t hints = protocol_.Offers("hints") ? cost.setup.to_client : 0;
  return kFixedBytes + hints + cost.online.to_server + cost.online.to_client +
         (cost.server_memory - std::min(cost.server_memory, least.server_memory));
}

std::optional<uint64_t> Admission::MemoryFor(uint64_t server_size, uint64_t items) {
  if (items > limits_.most_items) return std::nullopt;
  const std::pair sizes = {server_size, RoundedUp(std::max<uint64_t>(items, 1))};
  std::unique_lock lock(mutex_);
  if (!estimates_.empty() && estimates_.begin()->first.first != server_size) estimates_.clear();
  const auto known = estimates_.find(sizes);
  uint64_t bytes = known == estimates_.end() ? 0 : known->second;
  if (bytes == 0) {
    lock.unlock();
    try {
      bytes = Estimate(sizes.first, sizes.second);
    } catch (const UsageError&) {
      bytes = UINT64_MAX;  // A part takes no set of that size.
    }
    lock.lock();
    estimates_[sizes] = bytes;
  }
  if (bytes > std::min(limits_.client_memory, limits_.clients_memory)) return std::nullopt;
  return bytes;
}

Admission::Reservation Admission::Reserve(uint64_t bytes) {
  {
    const std::scoped_lock lock(mutex_);
    if (reserved_ + bytes > limits_.clients_memory) return nullptr;
    reserved_ += bytes;
  }
  return {this, [this, bytes](void*) {
            const std::scoped_lock lock(mutex_);
            reserved_ -= bytes;
          }};
}

}  // namespace upsi::serve
