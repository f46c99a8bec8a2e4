#include "group/bignum.h"

#include "core/random.h"
#include "core/secret.h"
#include "group/expand_message.h"

namespace upsi {
namespace {

// So much longer than the modulus, a uniform string has a residue within 2^-128 of uniform.
constexpr size_t kSurplusBytes = 16;

}  // namespace

Bignum NewBignum() { return Bignum(CheckOpenSsl(BN_new())); }

Bignum CopyOf(const BIGNUM* value) { return Bignum(CheckOpenSsl(BN_dup(value))); }

Bignum FromBigEndian(ByteView bytes) {
  return Bignum(CheckOpenSsl(BN_bin2bn(bytes.data(), static_cast<int>(bytes.size()), nullptr)));
}

void ToBigEndian(const Bignum& value, std::span<uint8_t> bytes) {
  if (BN_bn2binpad(value.get(), bytes.data(), static_cast<int>(bytes.size())) < 0) {
    throw std::logic_error("an integer does not fit " + std::to_string(bytes.size()) + " bytes");
  }
}

BN_CTX* Scratch() {
  thread_local const Owned<BN_CTX, BN_CTX_free> kScratch(CheckOpenSsl(BN_CTX_new()));
  return kScratch.get();
}

Modulus::Modulus(Bignum value)
    : value_(std::move(value)), montgomery_(CheckOpenSsl(BN_MONT_CTX_new())) {
  CheckOpenSsl(BN_MONT_CTX_set(montgomery_.get(), get(), Scratch()));
}

Bignum Modulus::Power(const Bignum& base, const Bignum& exponent) const {
  Bignum power = NewBignum();
  CheckOpenSsl(BN_mod_exp_mont_consttime(power.get(), base.get(), exponent.get(), get(), Scratch(),
                                         montgomery_.get()));
  return power;
}

Bignum Modulus::PublicPower(const Bignum& base, const Bignum& exponent) const {
  Bignum power = NewBignum();
  CheckOpenSsl(BN_mod_exp_mont(power.get(), base.get(), exponent.get(), get(), Scratch(),
                               montgomery_.get()));
  return power;
}

Bignum Modulus::ToMontgomery(const Bignum& a) const {
  Bignum result = NewBignum();
  CheckOpenSsl(BN_to_montgomery(result.get(), a.get(), montgomery_.get(), Scratch()));
  return result;
}

Bignum Modulus::FromMontgomery(const Bignum& a) const {
  Bignum result = NewBignum();
  CheckOpenSsl(BN_from_montgomery(result.get(), a.get(), montgomery_.get(), Scratch()));
  return result;
}

void Modulus::MontgomeryMultiply(Bignum& a, const Bignum& b) const {
  CheckOpenSsl(BN_mod_mul_montgomery(a.get(), a.get(), b.get(), montgomery_.get(), Scratch()));
}

// The inverse of a value is the product of those before it, over that product with the value. The
// factors 1 / R cancel.
void Modulus::InvertEach(std::span<Bignum> values,
                         const std::function<Bignum(const Bignum&)>& invert) const {
  std::vector<Bignum> before(values.size());
  Bignum product = CopyOf(BN_value_one());
  for (size_t i = 0; i < values.size(); ++i) {
    before[i] = CopyOf(product.get());
    MontgomeryMultiply(product, values[i]);
  }
  Bignum inverse = invert(product);
  for (size_t i = values.size(); i-- > 0;) {
    MontgomeryMultiply(before[i], inverse);
    MontgomeryMultiply(inverse, values[i]);
    values[i] = std::move(before[i]);
  }
}

Bignum Modulus::Reduce(const Bignum& value) const {
  Bignum residue = NewBignum();
  CheckOpenSsl(BN_nnmod(residue.get(), value.get(), get(), Scratch()));
  return residue;
}

Bignum Modulus::Random() const {
  Secret<Bytes> uniform{Bytes(bytes() + kSurplusBytes)};
  FillRandom(*uniform);
  return Reduce(FromBigEndian(*uniform));
}

Bignum Modulus::Hash(ByteView message, std::string_view domain) const {
  Bytes uniform(bytes() + kSurplusBytes);
  ExpandMessage(message, domain, uniform);
  return Reduce(FromBigEndian(uniform));
}

}  // namespace upsi
