// The limit on how many items the server evaluates for one client. Without one, a client can learn
// the server's set by asking for every phone number. A limit of 0 is none.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "core/error.h"

namespace upsi {

inline uint64_t QuotaLeft(uint64_t queries, uint64_t limit) {
  return limit - std::min(limit, queries);
}

inline bool FitsQuota(uint64_t queries, uint64_t count, uint64_t limit) {
  return limit == 0 || count <= QuotaLeft(queries, limit);
}

inline std::string OverQuota(uint64_t queries, uint64_t count, uint64_t limit) {
  return "the client asks for " + std::to_string(count) + " items, but has " +
         std::to_string(QuotaLeft(queries, limit)) + " left of its query limit of " +
         std::to_string(limit);
}

inline void CheckQuota(uint64_t queries, uint64_t count, uint64_t limit) {
  if (!FitsQuota(queries, count, limit)) throw ProtocolError(OverQuota(queries, count, limit));
}

}  // namespace upsi
