// A user's own set, from a file of lines. The server's may be larger than the memory.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "psi/items.h"
#include "psi/regions.h"

namespace upsi {

// Each line of the file, hashed to the first half of its SHA-256 and marked with its region. Throws
// UsageError if the file cannot be read.
std::vector<Block> HashLines(const std::string& path, const Regions& regions = {});
void ForEachLine(const std::string& path, const Regions& regions,
                 const std::function<void(Block)>& use);

inline constexpr uint64_t kMostItemsInMemory = uint64_t{1} << 24;

// What DistinctItems makes of HashLines. Beyond `most_in_memory` lines, the items lie in a nameless
// file of 16 bytes a line: in TMPDIR or /tmp, or failing those beside `path`. Throws UsageError if
// a file cannot be read or written.
std::unique_ptr<ItemSet> DistinctLines(const std::string& path, const Regions& regions = {},
                                       uint64_t most_in_memory = kMostItemsInMemory);

}  // namespace upsi
