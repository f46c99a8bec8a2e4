// A lookup in the clear: the client sends its PRF values, and whoever holds the filter sends a bit
// for each. That party sees the values and the result.
#pragma once

#include <vector>

#include "core/part.h"
#include "filter/filter.h"
#include "net/session.h"

namespace upsi {

// Returns, for each value, whether the filter contains it.
std::vector<bool> UploadValues(Channel& channel, std::span<const Block> values);

// The other end. Throws ProtocolError on more values than the client's set has.
void AnswerUpload(const Session& session, const Filter& filter);

inline Traffic ExpectedUpload(uint64_t values) {
  return {.to_client = DivideRoundingUp(values, 8), .to_server = values * sizeof(Block)};
}

}  // namespace upsi
