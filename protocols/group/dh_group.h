// Groups of prime order in which Diffie-Hellman PSI runs, written multiplicatively.
#pragma once

#include "group/bignum.h"

namespace upsi {
namespace p256 {
class Library;
}

// An element has one encoding, of element_bytes(), and the identity has none. An exponent is
// exponent_bytes(), big-endian; the time of a power does not depend on it. Thread-safe.
class DhGroup {
 public:
  virtual ~DhGroup() = default;

  size_t element_bytes() const { return element_bytes_; }
  size_t exponent_bytes() const { return exponent_bound_.bytes(); }

  // Uniform among the exponents, from the system.
  Bytes RandomExponent() const;
  bool IsExponent(ByteView exponent) const;

  // H(message)^exponent, where H is a random oracle onto the group.
  virtual void HashAndPower(ByteView exponent, ByteView message,
                            std::span<uint8_t> power) const = 0;

  // Throws ProtocolError unless this encodes an element.
  virtual void Check(ByteView element) const = 0;

  // element^exponent, in place. Throws as Check does.
  virtual void Power(ByteView exponent, std::span<uint8_t> element) const = 0;

  // The same three for many elements, which lie end to end. So do the exponents: one for each
  // element, or one for all. By default they take one element at a time.
  virtual void HashAndPowerEach(ByteView exponents, std::span<const Block> items,
                                std::span<uint8_t> powers) const;
  virtual void CheckEach(ByteView elements) const;
  virtual void PowerEach(ByteView exponents, std::span<uint8_t> elements) const;

 protected:
  // The exponents run from 1 to `exponent_bound` less one.
  DhGroup(size_t element_bytes, Bignum exponent_bound)
      : element_bytes_(element_bytes), exponent_bound_(std::move(exponent_bound)) {}

  const Modulus& exponent_bound() const { return exponent_bound_; }

 private:
  size_t element_bytes_;
  Modulus exponent_bound_;
};

// A group whose exponents are all of Z_q*, so that a power can be undone.
class DhCurve : public DhGroup {
 public:
  Bytes Inverse(ByteView exponent) const;

  // Much faster for many exponents, which lie end to end.
  void InvertEach(std::span<uint8_t> exponents) const;

 protected:
  using DhGroup::DhGroup;
};

// The squares modulo the safe prime of RFC 3526 with 2,048 or 3,072 bits, with exponents of 256
// bits. H squares a hash onto the residues.
//
// Of x and p − x exactly one is a square, so an element travels as the smaller of the two. Then
// every integer from 2 to (p − 1) / 2 encodes an element, and a range check is a full validation.
const DhGroup& SafePrimeGroup(size_t bits);

// NIST P-256, with points compressed as in SEC 1. H is that of RFC 9380.
const DhCurve& P256Group();

// The same, with the multiplications of a library that lasts as long as the process.
const DhCurve& P256Group(const p256::Library& library);

// The subgroup of index 4 on NIST K-283. A point is x, with the bit that SEC 1 keeps of y as bit
// 283. H tries hashes for x until one fits, so its time depends on the message, and multiplies the
// point by 4. Throws UsageError if OpenSSL was built without binary curves.
const DhCurve& K283Group();

}  // namespace upsi
