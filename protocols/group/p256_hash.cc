// Every field element here is in Montgomery form.

#include "group/p256_hash.h"

#include <algorithm>

#include "group/expand_message.h"
#include "group/p256_batch.h"

namespace upsi::p256 {
namespace {

// The RFC's L: the bytes that make one field element.
constexpr size_t kUniformBytes = 48;

Uint256 Times(const Uint256& a, const Uint256& b) { return Field::Multiply(a, b); }
Uint256 Square(const Uint256& a) { return Times(a, a); }
Uint256 Negate(const Uint256& a) { return Field::Subtract({}, a); }
uint64_t IsZero(const Uint256& a) { return static_cast<uint64_t>(a.IsZero()); }
uint64_t Sign(const Uint256& a) { return Field::FromMontgomery(a).Bits(0, 1); }

Uint256 QuarterPower(Uint256 a) {
  QuarterPowers({&a, 1});
  return a;
}

// a^(p − 2), by a shorter chain than that of Field::InvertAll.
Uint256 Invert(const Uint256& a) { return Times(Square(Square(QuarterPower(a))), a); }

Uint256 ToField(std::span<const uint8_t, kUniformBytes> bytes) {
  std::array<uint8_t, 32> top = {};
  std::ranges::copy(bytes.first<16>(), top.begin() + 16);
  const Uint256 high = Field::ToMontgomery(Uint256::FromBigEndian(top));
  const Uint256 low = Field::ToMontgomery(Uint256::FromBigEndian(bytes.last<32>()));
  return Field::Add(Field::ToMontgomery(high), low);  // R is 2^256.
}

// The point (numerator / denominator, y).
struct Mapped {
  Uint256 numerator;
  Uint256 denominator;
  Uint256 y;
};

// The simplified SWU map (§6.6.2) as in Appendix F.2, in two steps: before its one exponentiation,
// and after it.
class Mapping {
 public:
  explicit Mapping(const Uint256& u) : u_(u) {
    static const Uint256 kA = Negate(Field::ToMontgomery({{3}}));
    static const Uint256 kCurveB = Field::ToMontgomery(kB);
    static const Uint256 kZ = Negate(Field::ToMontgomery({{10}}));
    zu2_ = Times(kZ, Square(u));
    const Uint256 t = Field::Add(Square(zu2_), zu2_);
    n_ = Times(kCurveB, Field::Add(t, Field::One()));
    d_ = Times(kA, Select(IsZero(t), Negate(t), kZ));
    const Uint256 d2 = Square(d_);
    d3_ = Times(d2, d_);
    g_ = Field::Add(Times(Field::Add(Square(n_), Times(kA, d2)), n_), Times(kCurveB, d3_));
    gd3_ = Times(g_, d3_);
  }

  Uint256 Base() const { return Times(Square(d3_), gd3_); }

  Mapped Finish(const Uint256& quarter_power_of_base) const {
    static const Uint256 kMinusZ = Field::ToMontgomery({{10}});
    static const Uint256 kRootOfMinusZ = Times(QuarterPower(kMinusZ), kMinusZ);
    // A root of g / d³ or else of its negative, which gives y for the second candidate, Z·u²·n / d.
    const Uint256 root = Times(quarter_power_of_base, gd3_);
    const uint64_t is_square = IsZero(Field::Subtract(Times(Square(root), d3_), g_));
    const Uint256 y = Select(is_square, Times(Times(zu2_, u_), Times(root, kRootOfMinusZ)), root);
    return {Select(is_square, Times(zu2_, n_), n_), d_, Select(Sign(u_) ^ Sign(y), y, Negate(y))};
  }

 private:
  Uint256 u_, zu2_;
  // The first candidate for x is n / d, where x³ + Ax + B is g / d³.
  Uint256 n_, d_, d3_, g_, gd3_;
};

// The sum of two points by the chord rule, before its one inversion and after it. The two must
// differ in x, as they do for all but one message in 2^254.
class Chord {
 public:
  Chord(const Mapped& p, const Mapped& q)
      : d_(Times(p.denominator, q.denominator)),
        px_(Times(p.numerator, q.denominator)),
        qx_(Times(q.numerator, p.denominator)),
        py_(p.y),
        qy_(q.y) {}

  Uint256 Divisor() const { return Times(Field::Subtract(qx_, px_), d_); }

  Affine Finish(const Uint256& inverse_of_divisor) const {
    const Uint256 over_d = Times(inverse_of_divisor, Field::Subtract(qx_, px_));
    const Uint256 slope = Times(Times(Field::Subtract(qy_, py_), Square(d_)), inverse_of_divisor);
    const Uint256 x = Field::Subtract(Square(slope), Times(Field::Add(px_, qx_), over_d));
    return {x, Field::Subtract(Times(slope, Field::Subtract(Times(px_, over_d), x)), py_)};
  }

 private:
  Uint256 d_, px_, qx_, py_, qy_;  // Both x are over d.
};

void HashBatch(std::span<const ByteView> messages, std::string_view domain,
               std::span<Affine> points) {
  std::vector<Mapping> mappings;
  std::vector<Uint256> powers;
  for (const ByteView message : messages) {
    std::array<std::array<uint8_t, kUniformBytes>, 2> uniform;
    ExpandMessage(message, domain, AsBytes(uniform));
    for (const auto& bytes : uniform)
      powers.push_back(mappings.emplace_back(ToField(bytes)).Base());
  }
  QuarterPowers(powers);
  std::vector<Chord> chords;
  std::vector<Uint256> inverses;
  for (size_t i = 0; i < mappings.size(); i += 2) {
    chords.emplace_back(mappings[i].Finish(powers[i]), mappings[i + 1].Finish(powers[i + 1]));
    inverses.push_back(chords.back().Divisor());
  }
  if (inverses.size() == 1) {
    inverses[0] = Invert(inverses[0]);
  } else {
    Field::InvertAll(inverses);
  }
  for (size_t i = 0; i < chords.size(); ++i) points[i] = chords[i].Finish(inverses[i]);
}

}  // namespace

Affine HashToCurve(ByteView message, std::string_view domain) {
  return HashEachToCurve({&message, 1}, domain).front();
}

std::vector<Affine> HashEachToCurve(std::span<const ByteView> messages, std::string_view domain) {
  constexpr size_t kBatch = 128;  // They share an inversion.
  std::vector<Affine> points(messages.size());
  for (size_t first = 0; first < points.size(); first += kBatch) {
    const size_t count = std::min(kBatch, points.size() - first);
    HashBatch(messages.subspan(first, count), domain, std::span(points).subspan(first, count));
  }
  return points;
}

}  // namespace upsi::p256
