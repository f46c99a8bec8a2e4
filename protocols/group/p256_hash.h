#pragma once

#include <string_view>
#include <vector>

#include "core/bytes.h"
#include "group/p256.h"

namespace upsi::p256 {

// A random oracle onto the curve: the suite P256_XMD:SHA-256_SSWU_RO_ of RFC 9380, with `domain` as
// its DST. Its time depends on the lengths alone.
Affine HashToCurve(ByteView message, std::string_view domain);

// The same for many messages, which is several times faster.
std::vector<Affine> HashEachToCurve(std::span<const ByteView> messages, std::string_view domain);

}  // namespace upsi::p256
