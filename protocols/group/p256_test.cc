#include "group/p256.h"

#include <openssl/obj_mac.h>

#include "group/p256_base_table.h"
#include "group/p256_batch.h"
#include "testing/support.h"

namespace upsi::p256 {
namespace {

using Bignum = Owned<BIGNUM, BN_free>;

Bignum ToBignum(const Uint256& value) {
  return Bignum(BN_lebin2bn(AsBytes(value).data(), sizeof(value), nullptr));
}

// OpenSSL's operation(a, b) modulo `modulus`.
template <class Operation>
Uint256 Reference(Operation operation, const Uint256& a, const Uint256& b, const Uint256& modulus) {
  const Owned<BN_CTX, BN_CTX_free> context(BN_CTX_new());
  const Bignum result(BN_new());
  operation(result.get(), ToBignum(a).get(), ToBignum(b).get(), ToBignum(modulus).get(),
            context.get());
  Uint256 value;
  BN_bn2lebinpad(result.get(), AsBytes(value).data(), sizeof(value));
  return value;
}

// Values below the modulus: its neighbours, limbs that carry, and random ones.
template <Uint256 kModulus>
std::vector<Uint256> Samples() {
  using M = Montgomery<kModulus>;
  constexpr uint64_t kOnes = ~uint64_t{0};
  std::vector<Uint256> values = {
      {{1}}, {{2}}, M::Subtract({}, {{1}}), M::Subtract({}, {{2}}), M::One()};
  test::Random random(1);
  while (values.size() < 80) {
    Uint256 value;
    for (uint64_t& limb : value.limb) {
      const uint64_t choices[] = {0, 1, kOnes, kOnes << 32, kOnes >> 32, random.NextBlock().low};
      limb = choices[values.size() < 60 ? random.Between(0, 5) : 5];
    }
    if (M::IsReduced(value) && !value.IsZero()) values.push_back(value);
  }
  return values;
}

template <Uint256 kModulus>
void CheckArithmetic() {
  using M = Montgomery<kModulus>;
  std::vector<Uint256> values = Samples<kModulus>();
  std::vector<Uint256> inverses = values;
  M::InvertAll(inverses);
  for (size_t i = 0; i < values.size(); ++i)
    ASSERT_EQ(M::Multiply(values[i], inverses[i]), M::One());

  values.emplace_back();
  const Uint256 largest = {{~uint64_t{0}, ~uint64_t{0}, ~uint64_t{0}, ~uint64_t{0}}};
  for (const Uint256& a : values) {
    for (const Uint256& b : values) {
      ASSERT_EQ(M::Add(a, b), Reference(BN_mod_add, a, b, kModulus));
      ASSERT_EQ(M::Subtract(a, b), Reference(BN_mod_sub, a, b, kModulus));
      ASSERT_EQ(M::Multiply(M::ToMontgomery(a), b), Reference(BN_mod_mul, a, b, kModulus));
    }
    for (const Uint256& unreduced : {kModulus, largest}) {
      const Uint256 expected = Reference(BN_mod_mul, a, unreduced, kModulus);
      ASSERT_EQ(M::Multiply(M::ToMontgomery(a), unreduced), expected);
      ASSERT_EQ(M::Multiply(unreduced, M::ToMontgomery(a)), expected);
    }
  }
}

// RFC 6979, A.2.5.
TEST(P256, GivesThePublicKeyOfTheRfc) {
  const Uint256 secret = {
      {0x7b8a622b120f6721, 0x4e50c3db36e89b12, 0x6b5c215767b1d693, 0xc9afa9d845ba7516}};
  const std::string expected = "0360fed4ba255a9d31c961eb74c6356d68c049b8923b61fa6ce669622e60f29fb6";
  EXPECT_EQ(ToHex(Curve().MultiplyBase(secret)), expected);
  test::OnEveryCodePath([&] {
    Point from_table;
    BaseTable(2, 1).Multiply({&secret, 1}, {&from_table, 1});
    EXPECT_EQ(ToHex(from_table), expected);
  });
}

TEST(P256, ConstantsAreOpenSsls) {
  const Owned<EC_GROUP, EC_GROUP_free> group(EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1));
  EXPECT_EQ(BN_cmp(EC_GROUP_get0_field(group.get()), ToBignum(kPrime).get()), 0);
  EXPECT_EQ(BN_cmp(EC_GROUP_get0_order(group.get()), ToBignum(kOrder).get()), 0);
}

TEST(P256, FieldArithmeticMatchesOpenSsl) { test::OnEveryCodePath(CheckArithmetic<kPrime>); }
TEST(P256, ScalarArithmeticMatchesOpenSsl) { test::OnEveryCodePath(CheckArithmetic<kOrder>); }

void CheckTable(size_t window) {
  const std::vector<Uint256> scalars = Samples<kOrder>();
  Curve curve;
  std::vector<Point> expected(scalars.size()), products(scalars.size());
  for (size_t i = 0; i < scalars.size(); ++i) expected[i] = curve.MultiplyBase(scalars[i]);
  const BaseTable table(window, 2);
  test::OnEveryCodePath([&] {
    for (const size_t count : {scalars.size(), size_t{1}, size_t{7}, size_t{0}}) {
      products.assign(count, {});
      table.Multiply(std::span(scalars).first(count), products);
      EXPECT_TRUE(std::ranges::equal(products, std::span(expected).first(count))) << window;
    }
  });
}

// The chord rule needs no curve, so a table of edge values puts them through the vectors' field.
TEST(P256, VectorFieldMatchesOpenSslOnEdgeValues) {
  const auto minus = [](Uint256 a, Uint256 b) { return Reference(BN_mod_sub, a, b, kPrime); };
  const auto times = [](Uint256 a, Uint256 b) { return Reference(BN_mod_mul, a, b, kPrime); };
  const auto over = [&](Uint256 a, Uint256 b) {
    return times(a, Reference(BN_mod_exp, b, minus({}, {{2}}), kPrime));
  };
  const Uint256 r_inverse = over({{1}}, times({{0, 0, 0, uint64_t{1} << 63}}, {{64}}));
  std::vector<Uint256> values = Samples<kPrime>();
  values.emplace_back();
  test::Random random(2);
  const auto any = [&] { return values[random.Between(0, values.size() - 1)]; };
  constexpr size_t kWindows = 3, kBits = 8;
  std::vector<Affine> entries(kWindows << kBits);
  for (Affine& entry : entries) entry = {any(), any()};

  std::vector<Uint256> scalars;
  std::vector<Point> expected;
  for (uint64_t digit = 1; digit < 1 << kBits; ++digit) {
    const auto plain = [&](size_t window) {
      const Affine& entry = entries[(window << kBits) + digit];
      return Affine{times(entry.x, r_inverse), times(entry.y, r_inverse)};
    };
    Affine p = plain(0);
    size_t window = 1;
    for (; window < kWindows && plain(window).x != p.x; ++window) {
      const Affine q = plain(window);
      const Uint256 slope = over(minus(q.y, p.y), minus(q.x, p.x));
      const Uint256 x = minus(minus(times(slope, slope), p.x), q.x);
      p = {x, minus(times(slope, minus(p.x, x)), p.y)};
    }
    if (window < kWindows) continue;
    scalars.push_back({{digit * 0x010101}});
    expected.push_back(EncodePlain(p.x, p.y));
  }
  ASSERT_GT(scalars.size(), 200);
  test::OnEveryCodePath([&] {
    std::vector<Point> sums(scalars.size());
    UPSI_KERNEL(SumTableEntries)({kWindows, kBits, entries}, scalars, sums);
    EXPECT_EQ(sums, expected);
  });
}

TEST(P256, VectorMultiplesMatchOpenSsl) {
  std::vector<Uint256> scalars = Samples<kOrder>();
  for (uint64_t small = 3; small <= 33; ++small) {
    scalars.insert(scalars.end(), {{{small}}, Scalars::Subtract({}, {{small}})});
  }
  scalars.push_back(RandomScalar());
  Curve curve;
  std::vector<Affine> points = {Decode({2})};  // Its x is zero.
  while (points.size() < scalars.size()) {
    points.push_back(curve.MultiplyBaseToAffine(scalars[scalars.size() - points.size()]));
  }
  std::vector<Point> expected(scalars.size());
  OpenSsl().Multiply(scalars, points, expected);
  test::OnEveryCodePath([&] {
    std::vector<Point> products(scalars.size());
    UPSI_KERNEL(MultiplyOnP256)(scalars, points, products);
    EXPECT_EQ(products, expected);
  });
}

// The small scalars and the powers of two have windows of zeros before and after their digits. A
// power of two is also the lowest of Booth's digits, and one less ends in the highest.
TEST(P256, ConstantTimeTableMatchesOpenSsl) {
  std::vector<Uint256> scalars = Samples<kOrder>();
  for (uint64_t small = 1; small <= 130; ++small) scalars.push_back({{small}});
  for (size_t bit = 5; bit < 256; bit += 5) {
    Uint256 power;
    power.limb[bit / 64] = uint64_t{1} << bit % 64;
    scalars.insert(scalars.end(), {power, Scalars::Subtract(power, {{1}})});
  }
  std::vector<Point> expected(scalars.size());
  OpenSsl().MultiplyBase(scalars, expected);
  for (const size_t window : {1, 4, 6}) {
    const BaseTable table(window, 1);
    test::OnEveryCodePath([&] {
      std::vector<Point> products(scalars.size());
      table.MultiplyInConstantTime(scalars, products);
      EXPECT_EQ(products, expected) << window;
    });
  }
}

TEST(P256, QuarterPowersMatchOpenSsl) {
  constexpr Uint256 kExponent = {
      {~uint64_t{0}, 0x3fffffff, 0x4000000000000000, 0x3fffffffc0000000}};
  std::vector<Uint256> values = Samples<kPrime>(), expected;
  values.emplace_back();
  for (const Uint256& value : values) {
    const Uint256 plain = Field::FromMontgomery(value);
    expected.push_back(Field::ToMontgomery(Reference(BN_mod_exp, plain, kExponent, kPrime)));
  }
  test::OnEveryCodePath([&] {
    for (const auto raise : {QuarterPowers, UPSI_KERNEL(QuarterPowersOnP256)}) {
      std::vector<Uint256> powers = values;
      raise(powers);
      EXPECT_EQ(powers, expected);
    }
  });
}

TEST(P256, DecodesBatchesToOpenSslsPoints) {
  Curve curve;
  std::vector<Point> points;
  std::vector<Affine> expected;
  for (const Uint256& scalar : Samples<kOrder>()) {
    points.push_back(curve.MultiplyBase(scalar));
    expected.push_back(curve.MultiplyBaseToAffine(scalar));
  }
  test::OnEveryCodePath([&] {
    EXPECT_EQ(ToHex(AsBytes(DecodeEach(AsBytes(points)))), ToHex(AsBytes(expected)));
    EXPECT_TRUE(DecodeEach({}).empty());
  });
}

TEST(P256, BatchesRefuseWhatIsNoScalar) {
  const std::vector<Affine> points(5, Decode({2}));
  Bytes products(points.size() * sizeof(Point));
  for (const Uint256& bad : {Uint256{}, kOrder}) {
    EXPECT_ERROR(MultiplyEach(Vectors(), bad.ToBigEndian(), points, products),
                 std::invalid_argument, "outside Z_q*");
  }
  EXPECT_ERROR(MultiplyEach(Vectors(), Bytes(64, 1), points, products), std::invalid_argument,
               "one for all");
}

TEST(P256, TableMatchesOpenSsl) {
  for (const size_t window : {1, 2, 5, 8, 12}) CheckTable(window);
}

TEST(P256, WidestTableMatchesOpenSsl) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a million additions take minutes under the sanitizers";
#endif
  CheckTable(BaseTable::kWidestWindow);
}

TEST(P256, MultiplyingByOneGivesAnyPointBack) {
  Curve curve;
  for (const Uint256& scalar : Samples<kOrder>()) {
    const Point point = curve.MultiplyBase(scalar);
    EXPECT_EQ(curve.Multiply({{1}}, point), point);
  }
}

TEST(P256, RefusesWhatIsNoPoint) {
  Curve curve;
  const Point generator = curve.MultiplyBase({{1}});
  EXPECT_EQ(curve.Multiply({{7}}, generator), curve.MultiplyBase({{7}}));

  Point off_curve = {2};
  off_curve.back() = 1;
  Point unreduced = {2};  // x = p, which would be the valid x = 0 if it were reduced.
  std::ranges::copy(kPrime.ToBigEndian(), unreduced.begin() + 1);
  Point wrong_form = generator;
  wrong_form[0] = 4;
  for (const Point& bad : {Point{}, off_curve, unreduced, wrong_form}) {
    EXPECT_ERROR(curve.Multiply({{7}}, bad), ProtocolError, "bad point");
    test::OnEveryCodePath([&] {
      for (size_t i = 0; i < 9; ++i) {
        std::vector<Point> points(9, generator);
        points[i] = bad;
        EXPECT_ERROR(DecodeEach(AsBytes(points)), ProtocolError, "bad point");
      }
    });
  }
}

}  // namespace
}  // namespace upsi::p256
