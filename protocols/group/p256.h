// The curve NIST P-256.
#pragma once

#include <openssl/ec.h>

#include <array>

#include "core/openssl.h"
#include "group/montgomery.h"

namespace upsi::p256 {

inline constexpr Uint256 kPrime = {
    {0xffffffffffffffff, 0x00000000ffffffff, 0x0000000000000000, 0xffffffff00000001}};
inline constexpr Uint256 kOrder = {
    {0xf3b9cac2fc632551, 0xbce6faada7179e84, 0xffffffffffffffff, 0xffffffff00000000}};

// The curve is y² = x³ − 3x + b.
inline constexpr Uint256 kB = {
    {0x3bce3c3e27d2604b, 0x651d06b0cc53b0f6, 0xb3ebbd55769886bc, 0x5ac635d8aa3a93e7}};

using Field = Montgomery<kPrime>;
using Scalars = Montgomery<kOrder>;

// The compressed form of SEC 1: the parity of y, then x. The identity has none.
using Point = std::array<uint8_t, 33>;

// Coordinates in Montgomery form.
struct Affine {
  Uint256 x;
  Uint256 y;
};

// In the Montgomery form of group/field_p256_wide.h, whose R is 32 times ours.
inline Affine ToWiderForm(const Affine& point) {
  static constexpr Uint256 k32 = {{0x20, 0xffffffe000000000, 0xffffffffffffffff, 0x1fffffffdf}};
  return {Field::Multiply(point.x, k32), Field::Multiply(point.y, k32)};
}

// Whether a value lies in Z_q*, that is, from 1 to the order less one.
constexpr bool IsScalar(const Uint256& value) {
  return Scalars::IsReduced(value) && !value.IsZero();
}

// Uniform in Z_q*, from the system.
Uint256 RandomScalar();

Point Encode(const Affine& point);
Point EncodePlain(const Uint256& x, const Uint256& y);  // Not in Montgomery form.

// Throws ProtocolError unless `point` is on the curve, whose order is prime.
Affine Decode(const Point& point);

// OpenSSL's constant-time multiplications. An object serves one thread. Scalars lie in Z_q*.
class Curve {
 public:
  Curve();

  Point MultiplyBase(const Uint256& scalar);
  Affine MultiplyBaseToAffine(const Uint256& scalar);

  Point Multiply(const Uint256& scalar, const Affine& point);

  // Throws as Decode does.
  Point Multiply(const Uint256& scalar, const Point& point) {
    return Multiply(scalar, Decode(point));
  }

 private:
  const BIGNUM* ToBignum(const Uint256& scalar);
  void WriteProduct(point_conversion_form_t form, std::span<uint8_t> bytes);

  const EC_GROUP* group_;
  Owned<BN_CTX, BN_CTX_free> scratch_;
  Owned<BIGNUM, BN_clear_free> scalar_;
  Owned<EC_POINT, EC_POINT_free> factor_;
  Owned<EC_POINT, EC_POINT_clear_free> product_;
};

}  // namespace upsi::p256
