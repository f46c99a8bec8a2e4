#include "group/p256.h"

#include <openssl/obj_mac.h>

#include <algorithm>

#include "core/bytes.h"
#include "core/random.h"
#include "group/p256_batch.h"

namespace upsi::p256 {
namespace {

const EC_GROUP* Group() {
  static const EC_GROUP* const kGroup =
      CheckOpenSsl(EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1));
  return kGroup;
}

}  // namespace

Uint256 RandomScalar() {
  Uint256 scalar;
  while (!IsScalar(scalar)) FillRandom(AsBytes(scalar));
  return scalar;
}

Point Encode(const Affine& point) {
  return EncodePlain(Field::FromMontgomery(point.x), Field::FromMontgomery(point.y));
}

Point EncodePlain(const Uint256& x, const Uint256& y) {
  Point encoded = {static_cast<uint8_t>(2 + y.Bits(0, 1))};
  std::ranges::copy(x.ToBigEndian(), encoded.begin() + 1);
  return encoded;
}

// OpenSSL's own square root is generic, and takes more than twice as long.
Affine Decode(const Point& point) { return DecodeEach(point).front(); }

Curve::Curve()
    : group_(Group()),
      scratch_(CheckOpenSsl(BN_CTX_new())),
      scalar_(CheckOpenSsl(BN_new())),
      factor_(CheckOpenSsl(EC_POINT_new(group_))),
      product_(CheckOpenSsl(EC_POINT_new(group_))) {
  BN_set_flags(scalar_.get(), BN_FLG_CONSTTIME);
}

Point Curve::MultiplyBase(const Uint256& scalar) {
  CheckOpenSsl(
      EC_POINT_mul(group_, product_.get(), ToBignum(scalar), nullptr, nullptr, scratch_.get()));
  Point product;
  WriteProduct(POINT_CONVERSION_COMPRESSED, product);
  return product;
}

Affine Curve::MultiplyBaseToAffine(const Uint256& scalar) {
  CheckOpenSsl(
      EC_POINT_mul(group_, product_.get(), ToBignum(scalar), nullptr, nullptr, scratch_.get()));
  std::array<uint8_t, 65> bytes;
  WriteProduct(POINT_CONVERSION_UNCOMPRESSED, bytes);
  return {Field::ToMontgomery(Uint256::FromBigEndian(std::span(bytes).subspan<1, 32>())),
          Field::ToMontgomery(Uint256::FromBigEndian(std::span(bytes).last<32>()))};
}

Point Curve::Multiply(const Uint256& scalar, const Affine& point) {
  std::array<uint8_t, 65> bytes = {POINT_CONVERSION_UNCOMPRESSED};
  std::ranges::copy(Field::FromMontgomery(point.x).ToBigEndian(), bytes.begin() + 1);
  std::ranges::copy(Field::FromMontgomery(point.y).ToBigEndian(), bytes.begin() + 33);
  CheckOpenSsl(
      EC_POINT_oct2point(group_, factor_.get(), bytes.data(), bytes.size(), scratch_.get()));
  CheckOpenSsl(EC_POINT_mul(group_, product_.get(), nullptr, factor_.get(), ToBignum(scalar),
                            scratch_.get()));
  Point product;
  WriteProduct(POINT_CONVERSION_COMPRESSED, product);
  return product;
}

const BIGNUM* Curve::ToBignum(const Uint256& scalar) {
  return CheckOpenSsl(BN_lebin2bn(AsBytes(scalar).data(), sizeof(scalar), scalar_.get()));
}

void Curve::WriteProduct(point_conversion_form_t form, std::span<uint8_t> bytes) {
  if (EC_POINT_point2oct(group_, product_.get(), form, bytes.data(), bytes.size(),
                         scratch_.get()) != bytes.size()) {
    throw std::logic_error("a multiplication on P-256 by a scalar outside Z_q*");
  }
}

}  // namespace upsi::p256
