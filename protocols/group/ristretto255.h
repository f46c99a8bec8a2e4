// The prime-order group of RFC 9496. Single operations are libsodium's. Those on many points run
// several side by side in vectors (ristretto255_kernel.cc). All of it is constant-time.
#pragma once

#include <array>
#include <cstdint>

#include "core/bytes.h"
#include "core/cpu.h"

namespace upsi::ristretto255 {

using Point = std::array<uint8_t, 32>;
using Scalar = std::array<uint8_t, 32>;  // Little-endian, below the group's order.
using Uniform = std::array<uint8_t, 64>;

// One for each point, or one for all.
using Scalars = std::span<const Scalar>;

// Uniform and not zero.
Scalar RandomScalar();

// Uniform, and nobody knows its discrete logarithm.
Point RandomPoint();

// A random oracle into the group: SHA-512, then the map of RFC 9496.
Point HashToPoint(ByteView message);

Point MultiplyBase(const Scalar& scalar);

// These throw ProtocolError on an invalid encoding, and Multiply on the identity as well.
Point Multiply(const Scalar& scalar, const Point& point);
Point Add(const Point& a, const Point& b);
Point Subtract(const Point& a, const Point& b);

// The inverses of scalars that are not zero, for one inversion and three products each.
void InvertEach(std::span<Scalar> scalars);

// These throw ProtocolError on an invalid encoding or the identity. MultiplyEach works in place.
void CheckEach(std::span<const Point> points);
void MultiplyEach(Scalars scalars, std::span<Point> points);

// Multiples of the points to which RFC 9496 maps these bytes.
void MapAndMultiplyEach(Scalars scalars, std::span<const Uniform> uniform,
                        std::span<Point> products);

// As many as `points` has room for, each as from RandomPoint.
void RandomPoints(std::span<Point> points);

// The bytes that HashToPoint maps.
Uniform HashToUniform(ByteView message);

// With M the map of RFC 9496, each point P becomes P − M(uniform), or scalar·(P + M(uniform)). They
// throw ProtocolError on an invalid encoding, or if P or the result is the identity.
void SubtractMappedEach(std::span<const Uniform> uniform, std::span<Point> points);
void AddMappedAndMultiplyEach(const Scalar& scalar, std::span<const Uniform> uniform,
                              std::span<Point> points);

// Multiples of HashToPoint(item).
std::vector<Point> HashAndMultiplyEach(Scalars scalars, std::span<const Block> items);

}  // namespace upsi::ristretto255

namespace upsi {

UPSI_DECLARE_KERNELS(bool AreElements(std::span<const ristretto255::Point> points);
                     bool MultiplyEach(ristretto255::Scalars scalars,
                                       std::span<ristretto255::Point> points);
                     void MapEach(std::span<const ristretto255::Uniform> uniform,
                                  std::span<ristretto255::Point> points);
                     void MapAndMultiplyEach(ristretto255::Scalars scalars,
                                             std::span<const ristretto255::Uniform> uniform,
                                             std::span<ristretto255::Point> products);
                     bool SubtractMappedEach(std::span<const ristretto255::Uniform> uniform,
                                             std::span<ristretto255::Point> points);
                     bool AddMappedAndMultiplyEach(ristretto255::Scalars scalars,
                                                   std::span<const ristretto255::Uniform> uniform,
                                                   std::span<ristretto255::Point> points);)

}  // namespace upsi
