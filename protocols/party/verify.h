// The parties' part in verifying a run. None of it is timed.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "party/job.h"

namespace upsi {

// Enough to tell a rate of 2^-12 from one of 2^-29 nearly always, in about a millisecond.
inline constexpr uint64_t kCheckLookups = uint64_t{1} << 16;

// Null where the party holds no filter.
Json Describe(const std::optional<FilterCheck>& check);

std::string DigestOf(std::span<const Block> values);

// The role "verify": the digest that the client of a run on set files must have reported. It runs
// on the harness's machine, so that the client's items need not go to the server's.
Json ExpectedDigest(const Json& json);

}  // namespace upsi
