#pragma once

#include <string_view>

#include "core/sha256.h"
#include "psi/regions.h"

namespace upsi {

// A user's item as the parties take it: the first half of its SHA-256, marked with its region.
// `hash` holds nothing, before and after.
inline Block ItemOf(std::string_view line, const Regions& regions, Sha256& hash) {
  Block item = hash.Add(line).FinishBlock();
  regions.MarkByLine(item, line);
  return item;
}

}  // namespace upsi
