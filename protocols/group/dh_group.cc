#include "group/dh_group.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/error.h"
#include "group/p256_batch.h"
#include "group/p256_hash.h"

namespace upsi {
namespace {

class SafePrime final : public DhGroup {
 public:
  explicit SafePrime(BIGNUM* prime)
      : DhGroup(BN_num_bytes(CheckOpenSsl(prime)), FromBigEndian(Bytes(32, 0xff))),
        p_(Bignum(prime)) {
    CheckOpenSsl(BN_rshift1(largest_.get(), p_.get()));
  }

  void HashAndPower(ByteView exponent, ByteView message, std::span<uint8_t> power) const override {
    Bignum square = p_.Hash(message, "upsi-dh-modp");
    p_.MontgomeryMultiply(square, p_.ToMontgomery(square));
    Encode(p_.Power(square, FromBigEndian(exponent)), power);
  }

  void Check(ByteView element) const override { Decode(element); }

  void Power(ByteView exponent, std::span<uint8_t> element) const override {
    Encode(p_.Power(Decode(element), FromBigEndian(exponent)), element);
  }

 private:
  // The element or its negative, whose powers have the same encodings.
  Bignum Decode(ByteView element) const {
    Bignum x = FromBigEndian(element);
    if (BN_cmp(x.get(), BN_value_one()) <= 0 || BN_cmp(x.get(), largest_.get()) > 0) {
      throw ProtocolError("bad element from the peer: not between 2 and (p - 1) / 2");
    }
    return x;
  }

  // Without a branch: the sign of a power of a non-square would show the exponent's lowest bit.
  void Encode(const Bignum& x, std::span<uint8_t> element) const {
    const Bignum negative = NewBignum();
    CheckOpenSsl(BN_usub(negative.get(), p_.get(), x.get()));
    Bytes other(element.size());
    ToBigEndian(negative, other);
    ToBigEndian(x, element);
    unsigned borrow = 0;
    for (size_t i = element.size(); i-- > 0;) borrow = (other[i] - borrow - element[i]) >> 8 & 1;
    for (size_t i = 0; i < element.size(); ++i) element[i] ^= (element[i] ^ other[i]) & -borrow;
  }

  Modulus p_;
  Bignum largest_ = NewBignum();
};

class P256 final : public DhCurve {
 public:
  explicit P256(const p256::Library& library)
      : DhCurve(sizeof(p256::Point), FromBigEndian(p256::kOrder.ToBigEndian())),
        library_(library) {}

  void HashAndPower(ByteView exponent, ByteView message, std::span<uint8_t> power) const override {
    p256::MultiplyEach(library_, exponent, p256::HashEachToCurve({&message, 1}, kDomain), power);
  }

  void Check(ByteView element) const override { CheckEach(element); }

  void Power(ByteView exponent, std::span<uint8_t> element) const override {
    PowerEach(exponent, element);
  }

  void HashAndPowerEach(ByteView exponents, std::span<const Block> items,
                        std::span<uint8_t> powers) const override {
    std::vector<ByteView> messages;
    messages.reserve(items.size());
    for (const Block& item : items) messages.push_back(AsBytes(item));
    p256::MultiplyEach(library_, exponents, p256::HashEachToCurve(messages, kDomain), powers);
  }

  void CheckEach(ByteView elements) const override { p256::DecodeEach(elements); }

  void PowerEach(ByteView exponents, std::span<uint8_t> elements) const override {
    p256::MultiplyEach(library_, exponents, p256::DecodeEach(elements), elements);
  }

 private:
  static constexpr std::string_view kDomain = "upsi-dh-P256_XMD:SHA-256_SSWU_RO_";

  const p256::Library& library_;
};

}  // namespace

Bytes DhGroup::RandomExponent() const {
  Bytes exponent(exponent_bytes());
  while (!IsExponent(exponent)) ToBigEndian(exponent_bound_.Random(), exponent);
  return exponent;
}

bool DhGroup::IsExponent(ByteView exponent) const {
  const Bignum value = FromBigEndian(exponent);
  return exponent.size() == exponent_bytes() && !BN_is_zero(value.get()) &&
         BN_cmp(value.get(), exponent_bound_.get()) < 0;
}

void DhGroup::HashAndPowerEach(ByteView exponents, std::span<const Block> items,
                               std::span<uint8_t> powers) const {
  for (size_t i = 0; i < items.size(); ++i) {
    HashAndPower(exponents.subspan(i * exponent_bytes() % exponents.size(), exponent_bytes()),
                 AsBytes(items[i]), powers.subspan(i * element_bytes_, element_bytes_));
  }
}

void DhGroup::CheckEach(ByteView elements) const {
  for (size_t at = 0; at < elements.size(); at += element_bytes_) {
    Check(elements.subspan(at, element_bytes_));
  }
}

void DhGroup::PowerEach(ByteView exponents, std::span<uint8_t> elements) const {
  for (size_t i = 0; i < elements.size() / element_bytes_; ++i) {
    Power(exponents.subspan(i * exponent_bytes() % exponents.size(), exponent_bytes()),
          elements.subspan(i * element_bytes_, element_bytes_));
  }
}

Bytes DhCurve::Inverse(ByteView exponent) const {
  Bytes inverse(exponent.begin(), exponent.end());
  InvertEach(inverse);
  return inverse;
}

void DhCurve::InvertEach(std::span<uint8_t> exponents) const {
  const Modulus& q = exponent_bound();
  const Bignum q_less_two = CopyOf(q.get());
  CheckOpenSsl(BN_sub_word(q_less_two.get(), 2));
  const auto exponent = [&](size_t i) { return exponents.subspan(i * q.bytes(), q.bytes()); };
  std::vector<Bignum> values(exponents.size() / q.bytes());
  for (size_t i = 0; i < values.size(); ++i) values[i] = FromBigEndian(exponent(i));
  q.InvertEach(values, [&](const Bignum& product) { return q.Power(product, q_less_two); });
  for (size_t i = 0; i < values.size(); ++i) ToBigEndian(values[i], exponent(i));
}

const DhGroup& SafePrimeGroup(size_t bits) {
  static const SafePrime kGroup14(BN_get_rfc3526_prime_2048(nullptr));
  static const SafePrime kGroup15(BN_get_rfc3526_prime_3072(nullptr));
  if (bits != 2048 && bits != 3072) {
    throw UsageError("the prime must have 2048 or 3072 bits, not " + std::to_string(bits));
  }
  return bits == 2048 ? kGroup14 : kGroup15;
}

const DhCurve& P256Group() {
  static const DhCurve& group = P256Group(p256::OpenSsl());
  return group;
}

const DhCurve& P256Group(const p256::Library& library) {
  static std::mutex mutex;
  static std::map<const p256::Library*, P256> groups;
  const std::scoped_lock lock(mutex);
  return groups.try_emplace(&library, library).first->second;
}

}  // namespace upsi
