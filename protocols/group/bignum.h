// OpenSSL's integers of any size, for RSA and the groups modulo a prime.
#pragma once

#include <openssl/bn.h>

#include <functional>

#include "core/bytes.h"
#include "core/openssl.h"

namespace upsi {

// Overwritten when it is freed.
using Bignum = Owned<BIGNUM, BN_clear_free>;

Bignum NewBignum();  // Zero.
Bignum CopyOf(const BIGNUM* value);
Bignum FromBigEndian(ByteView bytes);

// Fills all of `bytes`, which must have room.
void ToBigEndian(const Bignum& value, std::span<uint8_t> bytes);

// This thread's working memory for OpenSSL.
BN_CTX* Scratch();

// Arithmetic modulo an odd number. Arguments and results are below it. Thread-safe.
class Modulus {
 public:
  explicit Modulus(Bignum value);

  const BIGNUM* get() const { return value_.get(); }
  size_t bytes() const { return BN_num_bytes(get()); }

  // In a time that depends on the exponent's number of words, and on neither value.
  Bignum Power(const Bignum& base, const Bignum& exponent) const;

  // Faster for a short exponent, whose bits show in its time.
  Bignum PublicPower(const Bignum& base, const Bignum& exponent) const;

  // With R the Montgomery radix: a·R, a / R, and a = a·b / R.
  Bignum ToMontgomery(const Bignum& a) const;
  Bignum FromMontgomery(const Bignum& a) const;
  void MontgomeryMultiply(Bignum& a, const Bignum& b) const;

  // Inverts all values for three products each and one call of `invert`.
  void InvertEach(std::span<Bignum> values,
                  const std::function<Bignum(const Bignum&)>& invert) const;

  // Takes any value.
  Bignum Reduce(const Bignum& value) const;

  // Uniform within 2^-128, from the system.
  Bignum Random() const;

  // A random oracle onto the residues: hash_to_field of RFC 9380, with SHA-256 and k = 128.
  Bignum Hash(ByteView message, std::string_view domain) const;

 private:
  Bignum value_;
  Owned<BN_MONT_CTX, BN_MONT_CTX_free> montgomery_;
};

}  // namespace upsi
