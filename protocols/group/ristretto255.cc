#include "group/ristretto255.h"

#include <sodium.h>

#include "core/error.h"
#include "core/random.h"
#include "core/secret.h"
#include "group/uint256.h"

namespace upsi::ristretto255 {
namespace {

void CheckPoint(int status) {
  if (status != 0) throw ProtocolError("bad point from the peer: not an element of ristretto255");
}

void CheckResults(bool inputs_were_valid, std::span<const Point> results) {
  CheckPoint(inputs_were_valid ? 0 : 1);
  for (const Point& point : results) CheckPoint(sodium_is_zero(point.data(), point.size()));
}

Point MapToPoint(const Uniform& uniform) {
  Point point;
  crypto_core_ristretto255_from_hash(point.data(), uniform.data());
  return point;
}

void CheckScalars(Scalars scalars, size_t points) {
  if (scalars.size() != 1 && scalars.size() != points) {
    throw std::invalid_argument("there must be one scalar for each point, or one for all");
  }
  constexpr Uint256 kOrder = {{0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, uint64_t{1} << 60}};
  for (const Scalar& scalar : scalars) {
    Secret<Uint256> value;
    std::memcpy(value->limb.data(), scalar.data(), scalar.size());
    if (value->IsZero() || SubtractInPlace(*value, kOrder) == 0) {
      throw UsageError("a scalar must be neither zero nor beyond the order of ristretto255");
    }
  }
}

Scalar Times(const Scalar& a, const Scalar& b) {
  Scalar product;
  crypto_core_ristretto255_scalar_mul(product.data(), a.data(), b.data());
  return product;
}

}  // namespace

Scalar RandomScalar() {
  Scalar scalar = {};
  while (sodium_is_zero(scalar.data(), scalar.size()) != 0) {
    Secret<Uniform> uniform;
    FillRandom(*uniform);
    crypto_core_ristretto255_scalar_reduce(scalar.data(), uniform->data());
  }
  return scalar;
}

Point RandomPoint() {
  Uniform uniform;
  FillRandom(uniform);
  return MapToPoint(uniform);
}

void RandomPoints(std::span<Point> points) {
  Secret uniform(std::vector<Uniform>(points.size()));
  FillRandom(AsBytes(*uniform));
  UPSI_KERNEL(MapEach)(*uniform, points);
}

Uniform HashToUniform(ByteView message) {
  Uniform uniform;
  crypto_hash_sha512(uniform.data(), message.data(), message.size());
  return uniform;
}

Point HashToPoint(ByteView message) { return MapToPoint(HashToUniform(message)); }

Point MultiplyBase(const Scalar& scalar) {
  Point product;
  CheckPoint(crypto_scalarmult_ristretto255_base(product.data(), scalar.data()));
  return product;
}

Point Multiply(const Scalar& scalar, const Point& point) {
  Point product;
  CheckPoint(crypto_scalarmult_ristretto255(product.data(), scalar.data(), point.data()));
  return product;
}

Point Add(const Point& a, const Point& b) {
  Point sum;
  CheckPoint(crypto_core_ristretto255_add(sum.data(), a.data(), b.data()));
  return sum;
}

Point Subtract(const Point& a, const Point& b) {
  Point difference;
  CheckPoint(crypto_core_ristretto255_sub(difference.data(), a.data(), b.data()));
  return difference;
}

void InvertEach(std::span<Scalar> scalars) {
  Secret product_before(std::vector<Scalar>(scalars.size() + 1, Scalar{1}));
  for (size_t i = 0; i < scalars.size(); ++i) {
    (*product_before)[i + 1] = Times((*product_before)[i], scalars[i]);
  }
  Secret<Scalar> inverse;
  if (crypto_core_ristretto255_scalar_invert(inverse->data(), product_before->back().data()) != 0) {
    throw std::invalid_argument("zero has no inverse");
  }
  for (size_t i = scalars.size(); i-- > 0;) {
    const Scalar scalar = std::exchange(scalars[i], Times(*inverse, (*product_before)[i]));
    *inverse = Times(*inverse, scalar);
  }
}

void CheckEach(std::span<const Point> points) {
  CheckPoint(UPSI_KERNEL(AreElements)(points) ? 0 : 1);
}

void MultiplyEach(Scalars scalars, std::span<Point> points) {
  CheckScalars(scalars, points.size());
  CheckPoint(UPSI_KERNEL(MultiplyEach)(scalars, points) ? 0 : 1);
}

void MapAndMultiplyEach(Scalars scalars, std::span<const Uniform> uniform,
                        std::span<Point> products) {
  CheckScalars(scalars, products.size());
  UPSI_KERNEL(MapAndMultiplyEach)(scalars, uniform, products);
}

void SubtractMappedEach(std::span<const Uniform> uniform, std::span<Point> points) {
  CheckResults(UPSI_KERNEL(SubtractMappedEach)(uniform, points), points);
}

void AddMappedAndMultiplyEach(const Scalar& scalar, std::span<const Uniform> uniform,
                              std::span<Point> points) {
  CheckScalars({&scalar, 1}, points.size());
  CheckResults(UPSI_KERNEL(AddMappedAndMultiplyEach)({&scalar, 1}, uniform, points), points);
}

std::vector<Point> HashAndMultiplyEach(Scalars scalars, std::span<const Block> items) {
  std::vector<Uniform> uniform(items.size());
  for (size_t i = 0; i < items.size(); ++i) uniform[i] = HashToUniform(AsBytes(items[i]));
  std::vector<Point> products(items.size());
  MapAndMultiplyEach(scalars, uniform, products);
  return products;
}

}  // namespace upsi::ristretto255
