// The groups modulo a prime and those for Diffie-Hellman, against OpenSSL's generic routines.

#include <openssl/obj_mac.h>

#include <set>

#include "group/dh_group.h"
#include "group/expand_message.h"
#include "group/p256_library.h"
#include "group/schnorr_group.h"
#include "testing/support.h"

namespace upsi {
namespace {

Bytes Encoded(const Bignum& value, size_t size) {
  Bytes bytes(size);
  ToBigEndian(value, bytes);
  return bytes;
}

Bignum Plus(const BIGNUM* value, int amount) {
  Bignum sum = CopyOf(value);
  CheckOpenSsl(amount < 0 ? BN_sub_word(sum.get(), -amount) : BN_add_word(sum.get(), amount));
  return sum;
}

Bignum Small(uint8_t value) { return FromBigEndian(AsBytes(value)); }

Bignum GenericPower(const Bignum& base, ByteView exponent, const BIGNUM* modulus) {
  Bignum power = NewBignum();
  CheckOpenSsl(BN_mod_exp_simple(power.get(), base.get(), FromBigEndian(exponent).get(), modulus,
                                 Scratch()));
  return power;
}

// X − (X mod 2q) + 1.
Bignum SchnorrCandidate(size_t bits, int counter) {
  Bytes bytes(bits / 8);
  ExpandMessage(AsBytes(std::to_string(counter)), "upsi-schnorr-group", bytes);
  bytes[0] |= 0x80;
  const Bignum x = FromBigEndian(bytes), step = FromBigEndian(p256::kOrder.ToBigEndian());
  const Bignum rest = NewBignum();
  BN_lshift1(step.get(), step.get());
  BN_mod(rest.get(), x.get(), step.get(), Scratch());
  BN_sub(x.get(), x.get(), rest.get());
  return Plus(x.get(), 1);
}

bool IsPrime(const Bignum& value) { return BN_check_prime(value.get(), Scratch(), nullptr) == 1; }

class Schnorr : public ::testing::TestWithParam<size_t> {
 protected:
  const SchnorrGroup& group_ = SchnorrGroup::OfSize(GetParam());
  const BIGNUM* p_ = group_.p().get();
  Bytes power_ = Bytes(group_.element_bytes());
};

TEST_P(Schnorr, PrimeIsTheFirstThatTheSeedGives) {
  int counter = 0;
  while (!IsPrime(SchnorrCandidate(GetParam(), counter))) ++counter;
  EXPECT_EQ(BN_cmp(SchnorrCandidate(GetParam(), counter).get(), p_), 0);
  EXPECT_EQ(BN_num_bits(p_), GetParam());
  EXPECT_FALSE(BN_is_one(group_.generator().get()));
  EXPECT_TRUE(BN_is_one(GenericPower(group_.generator(), p256::kOrder.ToBigEndian(), p_).get()));
}

TEST_P(Schnorr, EveryWayToAPowerAgrees) {
  const Bytes generator = Encoded(group_.generator(), power_.size());
  for (const size_t window : {1, 5, 8}) {
    const SchnorrTable table(group_, window, 2);
    for (const Uint256& exponent : {Uint256{{1}}, Uint256{{0, 0, 0, uint64_t{1} << 63}},
                                    p256::Scalars::Subtract({}, {{1}}), p256::RandomScalar()}) {
      const Bytes expected =
          Encoded(GenericPower(group_.generator(), exponent.ToBigEndian(), p_), power_.size());
      table.PowerOfGenerator(exponent, power_);
      EXPECT_EQ(power_, expected);
      group_.PowerOfGenerator(exponent, power_);
      EXPECT_EQ(power_, expected);
      group_.Power(exponent, generator, power_);
      EXPECT_EQ(power_, expected);
    }
  }
}

TEST_P(Schnorr, RefusesElementsOfAnotherOrder) {
  for (const Bignum& bad : {Small(0), Small(1), Small(2), Plus(p_, -1), Plus(p_, 0), Plus(p_, 1)}) {
    EXPECT_ERROR(group_.Power({{3}}, Encoded(bad, power_.size()), power_), ProtocolError,
                 "not of order q");
  }
}

INSTANTIATE_TEST_SUITE_P(Group, Schnorr, ::testing::Values(2048, 3072),
                         ::testing::PrintToStringParamName());

Bytes HashAndPower(const DhGroup& group, ByteView exponent, uint64_t message) {
  Bytes power(group.element_bytes());
  group.HashAndPower(exponent, AsBytes(message), power);
  return power;
}

Bytes Power(const DhGroup& group, ByteView exponent, Bytes element) {
  group.Power(exponent, element);
  return element;
}

TEST(DhGroup, PowersCommuteAndDiffer) {
  for (const DhGroup* group : std::vector<const DhGroup*>{
           &SafePrimeGroup(2048), &SafePrimeGroup(3072), &P256Group(), &K283Group()}) {
    std::set<Bytes> seen;
    const Bytes a = group->RandomExponent(), b = group->RandomExponent();
    for (uint64_t message = 0; message < 16; ++message) {
      const Bytes by_a = HashAndPower(*group, a, message), by_b = HashAndPower(*group, b, message);
      EXPECT_EQ(Power(*group, b, by_a), Power(*group, a, by_b));
      seen.insert({by_a, by_b, Power(*group, b, by_a)});
    }
    EXPECT_EQ(seen.size(), 3 * 16);
  }
}

TEST(DhGroup, BatchesEqualOpenSslsSinglePowers) {
  const std::vector<Block> items = test::Random(1).Blocks(9);
  for (const auto& pair : {std::pair(&P256Group(p256::Vectors()), &P256Group()),
                           std::pair(&K283Group(), &K283Group())}) {
    const DhGroup &group = *pair.first, &reference = *pair.second;
    const Bytes key = group.RandomExponent();
    Bytes blinds, blinded, raised, element(group.element_bytes());
    for (const Block& item : items) {
      const Bytes blind = group.RandomExponent();
      reference.HashAndPower(blind, AsBytes(item), element);
      std::ranges::copy(blind, std::back_inserter(blinds));
      std::ranges::copy(element, std::back_inserter(blinded));
      std::ranges::copy(Power(reference, key, element), std::back_inserter(raised));
    }
    test::OnEveryCodePath([&] {
      Bytes elements(blinded.size());
      group.HashAndPowerEach(blinds, items, elements);
      EXPECT_EQ(elements, blinded);
      group.PowerEach(key, elements);
      EXPECT_EQ(elements, raised);
      group.CheckEach(elements);
      elements[elements.size() - element.size()] = 0xff;
      EXPECT_ERROR(group.CheckEach(elements), ProtocolError, "not on the curve");
    });
  }
}

TEST(DhGroup, InverseUndoesAPower) {
  for (const DhCurve* curve : {&P256Group(), &K283Group()}) {
    const Bytes element = HashAndPower(*curve, curve->RandomExponent(), 1);
    const size_t size = curve->exponent_bytes();
    for (const size_t count : {0, 1, 2, 5}) {
      Bytes exponents(count * size);
      for (size_t i = 0; i < count; ++i) {
        std::ranges::copy(curve->RandomExponent(), &exponents[i * size]);
      }
      Bytes inverses = exponents;
      curve->InvertEach(inverses);
      for (size_t at = 0; at < exponents.size(); at += size) {
        const Bytes power = Power(*curve, std::span(exponents).subspan(at, size), element);
        EXPECT_EQ(Power(*curve, std::span(inverses).subspan(at, size), power), element);
        EXPECT_EQ(Power(*curve, curve->Inverse(std::span(exponents).subspan(at, size)), power),
                  element);
      }
    }
  }
}

TEST(SafePrimeGroup, SendsTheSmallerOfAPowerAndItsNegative) {
  const DhGroup& group = SafePrimeGroup(2048);
  const Bignum p(BN_get_rfc3526_prime_2048(nullptr));
  for (uint8_t base = 2; base < 34; ++base) {
    const Bytes exponent = group.RandomExponent();
    const Bignum power = GenericPower(Small(base), exponent, p.get()), negative = NewBignum();
    BN_sub(negative.get(), p.get(), power.get());
    EXPECT_EQ(Power(group, exponent, Encoded(Small(base), 256)),
              std::min(Encoded(power, 256), Encoded(negative, 256)));
  }
}

TEST(SafePrimeGroup, RefusesAllOutsideItsRange) {
  const DhGroup& group = SafePrimeGroup(2048);
  const Bignum p(BN_get_rfc3526_prime_2048(nullptr)), q = NewBignum();
  BN_rshift1(q.get(), p.get());
  EXPECT_NO_THROW(group.Check(Encoded(q, 256)));
  for (const Bignum& bad :
       {Small(0), Small(1), Plus(q.get(), 1), Plus(p.get(), -1), Plus(p.get(), 2)}) {
    EXPECT_ERROR(Power(group, group.RandomExponent(), Encoded(bad, 256)), ProtocolError,
                 "not between 2 and");
  }
}

// The test by traces against the definition: on the curve, and q times it is the identity.
TEST(K283Group, AcceptsExactlyThePointsOfPrimeOrder) {
  const Owned<EC_GROUP, EC_GROUP_free> curve(EC_GROUP_new_by_curve_name(NID_sect283k1));
  const Owned<EC_POINT, EC_POINT_free> point(EC_POINT_new(curve.get()));
  std::map<std::string, int> verdicts;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Bytes element(36);  // The first two are the points of order 2 and 4.
    if (seed >= 2) ExpandMessage(AsBytes(seed), "a test", element);
    if (seed == 1) element.back() = 1;
    element[0] &= 0x0f;
    Bytes sec1 = element;
    sec1[0] &= 0x07;
    sec1.insert(sec1.begin(), 2 + (element[0] >> 3));

    std::string verdict = "not on the curve";
    if (EC_POINT_oct2point(curve.get(), point.get(), sec1.data(), sec1.size(), Scratch()) == 1) {
      EC_POINT_mul(curve.get(), point.get(), nullptr, point.get(), EC_GROUP_get0_order(curve.get()),
                   Scratch());
      verdict = EC_POINT_is_at_infinity(curve.get(), point.get()) ? "" : "outside the subgroup";
    }
    ++verdicts[verdict];
    if (verdict.empty()) {
      EXPECT_NO_THROW(K283Group().Check(element)) << seed;
      element[0] |= 0x10;
      verdict = "not on the curve";
    }
    EXPECT_ERROR(K283Group().Check(element), ProtocolError, verdict) << seed;
  }
  EXPECT_EQ(verdicts.size(), 3);
}

}  // namespace
}  // namespace upsi
