// Operations on many points of P-256 at once, whose exponentiations run side by side in vectors.
#pragma once

#include <span>
#include <vector>

#include "core/bytes.h"
#include "group/p256_library.h"

namespace upsi::p256 {

// Replaces each a by a^((p − 3) / 4), in Montgomery form and in constant time. Times a, that is a
// square root of a or of −a.
void QuarterPowers(std::span<Uint256> values);

// As Decode, for points that lie end to end.
std::vector<Affine> DecodeEach(ByteView points);

// As Library::Multiply, with the products end to end. So are the scalars, which are big-endian: one
// for each point, or one for all. Throws std::invalid_argument on a scalar outside Z_q*.
void MultiplyEach(const Library& library, ByteView scalars, std::span<const Affine> points,
                  std::span<uint8_t> products);

}  // namespace upsi::p256

namespace upsi {

UPSI_DECLARE_KERNELS(void QuarterPowersOnP256(std::span<Uint256> values);)

}  // namespace upsi
