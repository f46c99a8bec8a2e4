#include "group/p256_batch.h"

#include <algorithm>

#include "core/error.h"
#include "core/secret.h"

namespace upsi::p256 {
namespace {

// From the top, the exponent is 32 ones, 31 zeros, a one, 96 zeros and 94 ones.
Uint256 QuarterPower(const Uint256& a) {
  const auto append = [](Uint256 power, size_t bits, const Uint256& tail) {
    for (size_t i = 0; i < bits; ++i) power = Field::Multiply(power, power);
    return Field::Multiply(power, tail);
  };
  const Uint256 ones2 = append(a, 1, a);
  const Uint256 ones3 = append(ones2, 1, a);
  const Uint256 ones6 = append(ones3, 3, ones3);
  const Uint256 ones15 = append(append(ones6, 6, ones6), 3, ones3);
  const Uint256 ones30 = append(ones15, 15, ones15);
  const Uint256 ones32 = append(ones30, 2, ones2);
  const Uint256 head = append(append(ones32, 32, a), 96 + 32, ones32);
  return append(append(head, 32, ones32), 30, ones30);
}

void RequireOnCurve(bool holds) {
  if (!holds) throw ProtocolError("bad point from the peer: not on the curve P-256");
}

}  // namespace

void QuarterPowers(std::span<Uint256> values) {
  if (KernelsAreFaster(values.size())) return UPSI_KERNEL(QuarterPowersOnP256)(values);
  std::ranges::transform(values, values.begin(), QuarterPower);
}

std::vector<Affine> DecodeEach(ByteView points) {
  std::vector<Affine> decoded(points.size() / sizeof(Point));
  std::vector<Uint256> squares(decoded.size());
  for (size_t i = 0; i < decoded.size(); ++i) {
    const ByteView point = points.subspan(i * sizeof(Point), sizeof(Point));
    const Uint256 plain_x = Uint256::FromBigEndian(point.last<32>());
    RequireOnCurve((point[0] == 2 || point[0] == 3) && Field::IsReduced(plain_x));
    const Uint256 x = decoded[i].x = Field::ToMontgomery(plain_x);
    const Uint256 cube = Field::Multiply(Field::Multiply(x, x), x);
    squares[i] =
        Field::Add(Field::Subtract(cube, Field::Add(Field::Add(x, x), x)), Field::ToMontgomery(kB));
  }
  std::vector<Uint256> powers = squares;
  QuarterPowers(powers);
  for (size_t i = 0; i < decoded.size(); ++i) {
    const Uint256 y = Field::Multiply(powers[i], squares[i]);
    RequireOnCurve(Field::Multiply(y, y) == squares[i]);
    const uint64_t other_root =
        Field::FromMontgomery(y).Bits(0, 1) ^ (points[i * sizeof(Point)] & 1U);
    decoded[i].y = Select(other_root, y, Field::Subtract({}, y));
  }
  return decoded;
}

void MultiplyEach(const Library& library, ByteView scalars, std::span<const Affine> points,
                  std::span<uint8_t> products) {
  if (scalars.size() != sizeof(Uint256) && scalars.size() != points.size() * sizeof(Uint256)) {
    throw std::invalid_argument("there must be one scalar for each point, or one for all");
  }
  Secret numbers(std::vector<Uint256>(points.size()));
  for (size_t i = 0; i < points.size(); ++i) {
    (*numbers)[i] =
        Uint256::FromBigEndian(scalars.subspan(i * sizeof(Uint256) % scalars.size()).first<32>());
    if (!IsScalar((*numbers)[i])) {
      throw std::invalid_argument("a multiplication on P-256 by a scalar outside Z_q*");
    }
  }
  std::vector<Point> encoded(points.size());
  library.Multiply(*numbers, points, encoded);
  std::ranges::copy(AsBytes(encoded), products.begin());
}

}  // namespace upsi::p256
