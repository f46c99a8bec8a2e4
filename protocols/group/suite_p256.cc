#include <openssl/obj_mac.h>

#include <algorithm>

#include "core/error.h"
#include "core/secret.h"
#include "core/sha256.h"
#include "group/bignum.h"
#include "group/p256_batch.h"
#include "group/p256_hash.h"
#include "group/suite.h"

namespace upsi {
namespace {

constexpr size_t kElement = sizeof(p256::Point);

class P256Suite final : public Suite {
 public:
  std::string_view identifier() const override { return "P256-SHA256"; }
  size_t element_bytes() const override { return kElement; }

  Bytes Hash(ByteView message) const override {
    const Digest digest = Sha256().Add(message).Finish();
    return {digest.begin(), digest.end()};
  }

  Scalar RandomScalar() const override { return p256::RandomScalar().ToBigEndian(); }

  Scalar HashToScalar(ByteView message, std::string_view domain) const override {
    Scalar scalar;
    ToBigEndian(order_.Hash(message, domain), scalar);
    return scalar;
  }

  bool IsScalar(const Scalar& bytes) const override { return p256::IsScalar(Number(bytes)); }

  void InvertEach(std::span<Scalar> scalars) const override {
    Secret values(std::vector<Uint256>(scalars.size()));
    for (size_t i = 0; i < scalars.size(); ++i) {
      (*values)[i] = p256::Scalars::ToMontgomery(Number(scalars[i]));
    }
    p256::Scalars::InvertAll(*values);
    for (size_t i = 0; i < scalars.size(); ++i) {
      scalars[i] = p256::Scalars::FromMontgomery((*values)[i]).ToBigEndian();
    }
  }

  Scalar SubtractProduct(const Scalar& a, const Scalar& b, const Scalar& c) const override {
    const Secret product(
        p256::Scalars::Multiply(p256::Scalars::ToMontgomery(Number(b)), Number(c)));
    return p256::Scalars::Subtract(Number(a), *product).ToBigEndian();
  }

  Bytes Generator() const override {
    const p256::Point point = p256::Curve().MultiplyBase({{1}});
    return {point.begin(), point.end()};
  }

  void HashAndMultiplyEach(Scalars scalars, std::span<const ByteView> inputs,
                           std::string_view domain, std::span<uint8_t> products) const override {
    p256::MultiplyEach(p256::Vectors(), AsBytes(scalars), p256::HashEachToCurve(inputs, domain),
                       products);
  }

  void CheckEach(ByteView elements) const override { p256::DecodeEach(elements); }

  void MultiplyEach(Scalars scalars, std::span<uint8_t> elements) const override {
    p256::MultiplyEach(p256::Vectors(), AsBytes(scalars), p256::DecodeEach(elements), elements);
  }

  Bytes Sum(ByteView elements) const override {
    const EC_GROUP* group = group_.get();
    const Owned<EC_POINT, EC_POINT_free> sum(CheckOpenSsl(EC_POINT_new(group)));
    const Owned<EC_POINT, EC_POINT_free> term(CheckOpenSsl(EC_POINT_new(group)));
    CheckOpenSsl(EC_POINT_set_to_infinity(group, sum.get()));
    for (size_t at = 0; at < elements.size(); at += kElement) {
      if (EC_POINT_oct2point(group, term.get(), &elements[at], kElement, Scratch()) != 1) {
        throw ProtocolError("bad point from the peer: not on the curve P-256");
      }
      CheckOpenSsl(EC_POINT_add(group, sum.get(), sum.get(), term.get(), Scratch()));
    }
    Bytes bytes(kElement);
    if (EC_POINT_point2oct(group, sum.get(), POINT_CONVERSION_COMPRESSED, bytes.data(), kElement,
                           Scratch()) != kElement) {
      throw ProtocolError("bad points from the peer: their sum is the identity");
    }
    return bytes;
  }

 private:
  static Uint256 Number(const Scalar& scalar) { return Uint256::FromBigEndian(scalar); }

  Modulus order_{FromBigEndian(p256::kOrder.ToBigEndian())};
  Owned<EC_GROUP, EC_GROUP_free> group_{
      CheckOpenSsl(EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1))};
};

}  // namespace

const Suite& P256Sha256() {
  static const P256Suite kSuite;
  return kSuite;
}

}  // namespace upsi
