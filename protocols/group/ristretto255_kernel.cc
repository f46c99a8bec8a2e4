// Many ristretto255 elements at once, one in each lane. The names follow RFC 9496, §4. No branch
// and no address depends on a scalar or an input.

#include <sodium.h>

#include "core/simd.h"
#include "group/ristretto255.h"

#if defined(UPSI_PATH_portable)

// Without a vector multiplier, libsodium's 64-bit code is the faster.
UPSI_KERNEL_BEGIN

using ristretto255::Point, ristretto255::Scalar, ristretto255::Scalars, ristretto255::Uniform;

bool AreElements(std::span<const Point> points) {
  bool valid = true;
  for (const Point& point : points) {
    valid = valid && point != Point{} && point.back() < 128 &&
            crypto_core_ristretto255_is_valid_point(point.data()) == 1;
  }
  return valid;
}

bool MultiplyEach(Scalars scalars, std::span<Point> points) {
  if (!AreElements(points)) return false;
  for (size_t i = 0; i < points.size(); ++i) {
    const Point point = points[i];
    const Scalar& scalar = scalars[i % scalars.size()];
    if (crypto_scalarmult_ristretto255(points[i].data(), scalar.data(), point.data()) != 0) {
      points[i] = {};
    }
  }
  return true;
}

void MapEach(std::span<const Uniform> uniform, std::span<Point> points) {
  for (size_t i = 0; i < points.size(); ++i) {
    crypto_core_ristretto255_from_hash(points[i].data(), uniform[i].data());
  }
}

void MapAndMultiplyEach(Scalars scalars, std::span<const Uniform> uniform,
                        std::span<Point> products) {
  MapEach(uniform, products);
  for (size_t i = 0; i < products.size(); ++i) {
    MultiplyEach(scalars.subspan(i % scalars.size(), 1), products.subspan(i, 1));
  }
}

template <auto kOperation>
bool WithMappedEach(std::span<const Uniform> uniform, std::span<Point> points) {
  if (!AreElements(points)) return false;
  for (size_t i = 0; i < points.size(); ++i) {
    Point mapped;
    MapEach(uniform.subspan(i, 1), {&mapped, 1});
    kOperation(points[i].data(), Point(points[i]).data(), mapped.data());
  }
  return true;
}

bool SubtractMappedEach(std::span<const Uniform> uniform, std::span<Point> points) {
  return WithMappedEach<crypto_core_ristretto255_sub>(uniform, points);
}

bool AddMappedAndMultiplyEach(Scalars scalars, std::span<const Uniform> uniform,
                              std::span<Point> points) {
  return WithMappedEach<crypto_core_ristretto255_add>(uniform, points) &&
         MultiplyEach(scalars, points);
}

UPSI_KERNEL_END

#else

#include "group/field25519_wide.h"

UPSI_KERNEL_BEGIN
namespace {

using ristretto255::Point;
using ristretto255::Scalars;

constexpr Uint256 kD = {
    {0x75eb4dca135978a3, 0x00700a4d4141d8ab, 0x8cc740797779e898, 0x52036cee2b6ffe73}};
constexpr Uint256 kTwoD = {
    {0xebd69b9426b2f159, 0x00e0149a8283b156, 0x198e80f2eef3d130, 0x2406d9dc56dffce7}};
constexpr Uint256 kSqrtMinusOne = {
    {0xc4ee1b274a0ea0b0, 0x2f431806ad2fe478, 0x2b4d00993dfbd7a7, 0x2b8324804fc1df0b}};
constexpr Uint256 kSqrtADMinusOne = {
    {0x7e97f6a0497b2e1b, 0xaf9d8e0c1b7854bd, 0x0f3cfcc931f5d1fd, 0x376931bf2b8348ac}};
constexpr Uint256 kInverseSqrtAMinusD = {
    {0x99c8fdaa805d40ea, 0x9d2f16175a4172be, 0x16c27b91fe01d840, 0x786c8905cfaffca2}};
constexpr Uint256 kOneMinusDSquared = {
    {0xe27c09c1945fc176, 0x2c81a138cd5e350f, 0x9994abddbe70dfe4, 0x029072a8b2b3e0d7}};
constexpr Uint256 kDMinusOneSquared = {
    {0x31ad5aaa44ed4d20, 0xd29e4a2cb01e1999, 0x4cdcd32f529b4eeb, 0x5968b37af66c2241}};
constexpr Uint256 kPrime = {{~uint64_t{18}, ~uint64_t{0}, ~uint64_t{0}, ~uint64_t{0} >> 1}};
constexpr Uint256 kOrder = {{0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, uint64_t{1} << 60}};

UPSI_INLINE Reduced One() { return Constant({{1}}); }

// The point (x / z, y / z) of Edwards25519.
struct Projective {
  Reduced x, y, z;
};

// The same with t = x·y / z.
struct Extended : Projective {
  Reduced t;
};

// The complete formulas of Hisil, Wong, Carter and Dawson (Asiacrypt 2008).
Extended Sum(const Extended& p, const Extended& q) {
  const Reduced a = (p.y - p.x) * (q.y - q.x), b = (p.y + p.x) * (q.y + q.x);
  const Reduced c = p.t * q.t * Constant(kTwoD), d = p.z * (q.z + q.z);
  const Field<3> e = b - a, f = d - c;
  const Field<2> g = d + c, h = b + a;
  return {{e * f, g * h, f * g}, e * h};
}

// Q = k·P, from P and the y of Q and of Q + P, which are y1 / z1 and y2 / z2. The addition law
// gives x(Q) = (y(Q + P) − y(P)·y(Q)) / (x(P)·(1 + d·y(P)·y(Q)·y(Q + P))). That divides by zero
// only if x(P) is zero, and then the y and z of the result are zero.
Projective Recover(const Projective& p, const Field<3>& y1, const Field<2>& z1, const Field<3>& y2,
                   const Field<2>& z2) {
  const Reduced yy = p.y * y1, zz = p.z * z1;
  const Reduced divisor = p.x * (z2 * zz + Constant(kD) * yy * y2);
  return {zz * (y2 * zz - z2 * yy), divisor * y1, divisor * z1};
}

// (scalar / 2)·P, where the division is modulo the order, by the Montgomery ladder (RFC 7748, §5).
// `u` is (1 + y) / (1 − y) of P. Lane i takes the scalar of item first + i.
Projective MultiplyByHalf(Scalars scalars, size_t first, const Projective& p, const Reduced& u) {
  Words even[4];  // The scalar, plus the order if it is odd.
  Uint256 scalar;
  for (size_t lane = 0; lane < kWordLanes; ++lane) {
    std::memcpy(scalar.limb.data(), scalars[(first + lane) % scalars.size()].data(),
                sizeof(scalar));
    AddInPlace(scalar, upsi::Select(scalar.Bits(0, 1), {}, kOrder));
    for (size_t i = 0; i < 4; ++i) even[i][lane] = scalar.limb[i];
  }

  // Two multiples of P that differ by P. The first is the greater where `swapped` is set.
  Reduced x2 = One(), z2 = {}, x3 = u, z3 = One();
  Mask swapped = {};
  for (size_t i = 253; i > 0; --i) {
    const Mask bit = -(even[i / 64] >> (i % 64) & 1);
    const Field<2> a = x2 + z2, c = x3 + z3;
    const Field<3> b = x2 - z2, d = x3 - z3;
    // In this order, few steps wait for the one just before.
    const Reduced da = d * a, cb = c * b;
    const Reduced aa = SquareInline(Select(swapped ^ bit, a, c));
    const Reduced bb = SquareInline(Select(swapped ^ bit, b, d));
    const Reduced z3_over_u = SquareInline(da - cb);
    x3 = SquareInline(da + cb);
    const Field<3> e = aa - bb;
    const Reduced z2_over_e = MultiplyAdd(121666, e, bb);
    x2 = aa * bb;
    z3 = u * z3_over_u;
    z2 = e * z2_over_e;
    swapped = bit;
  }
  sodium_memzero(even, sizeof(even));
  sodium_memzero(&scalar, sizeof(scalar));
  return Recover(p, Select(swapped, x2 - z2, x3 - z3), Select(swapped, x2 + z2, x3 + z3),
                 Select(swapped, x3 - z3, x2 - z2), Select(swapped, x3 + z3, x2 + z2));
}

struct Root {
  Mask was_square;
  Reduced value;
};

// SQRT_RATIO_M1.
Root RootOfRatio(const Reduced& u, const Reduced& v) {
  const Reduced i = Constant(kSqrtMinusOne);
  const Reduced v3 = Square(v) * v;
  const Reduced r = u * v3 * EighthPower(u * (Square(v3) * v));
  const Reduced check = v * Square(r);
  const Mask flipped = IsZero(check + u);
  return {IsZero(check - u) | flipped, Absolute(Select(flipped | IsZero(check + u * i), r, r * i))};
}

// The lanes beyond the end repeat the last point. The identity counts as invalid.
bool Decode(std::span<const Point> points, Extended& p) {
  Reduced s = {};
  bool valid = true;
  for (size_t lane = 0; lane < kWordLanes; ++lane) {
    const Point& point = points[std::min(lane, points.size() - 1)];
    Uint256 value;
    std::memcpy(value.limb.data(), point.data(), point.size());
    valid = valid && !value.IsZero() && point[0] % 2 == 0 && SubtractInPlace(value, kPrime) == 1;
    SetLane(s, lane, point.data());
  }
  const Reduced ss = Square(s);
  const Field<3> u1 = One() - ss;
  const Field<2> u2 = One() + ss;
  const Reduced u2_squared = Square(u2);
  const Reduced v = Carry(-(Constant(kD) * Square(u1) + u2_squared));
  const Root inverse = RootOfRatio(One(), v * u2_squared);
  const Reduced den_x = inverse.value * u2;
  p.x = Absolute((s + s) * den_x);
  p.y = inverse.value * den_x * v * u1;
  p.z = One();
  p.t = p.x * p.y;
  const Mask invalid = ~inverse.was_square | IsNegative(p.t) | IsZero(p.y);
  for (size_t lane = 0; lane < kWordLanes; ++lane) valid = valid && invalid[lane] == 0;
  return valid;
}

// As many lanes as there are points for.
void Write(const Reduced& s, std::span<Point> points) {
  const Reduced canonical = Canonical(Absolute(s));
  for (size_t lane = 0; lane < std::min(kWordLanes, points.size()); ++lane) {
    GetLane(canonical, lane, points[lane].data());
  }
}

void Encode(const Extended& p, std::span<Point> points) {
  const Reduced i = Constant(kSqrtMinusOne);
  const Reduced u1 = (p.z + p.y) * (p.z - p.y), u2 = p.x * p.y;
  const Reduced inverse = RootOfRatio(One(), u1 * Square(u2)).value;
  const Reduced den1 = inverse * u1, den2 = inverse * u2;
  const Reduced z_inverse = den1 * den2 * p.t;
  const Mask rotate = IsNegative(p.t * z_inverse);
  const Reduced x = Select(rotate, p.x, p.y * i), y = Select(rotate, p.y, p.x * i);
  const Reduced den_inverse = Select(rotate, den2, den1 * Constant(kInverseSqrtAMinusD));
  Write((p.z + Select(IsNegative(x * z_inverse), -y, y)) * den_inverse, points);
}

// The double (e / f, g / h) of a point. The square root in its encoding is a rational function of
// these four, so Encode needs only an inverse, which many points can compute together.
struct Doubled {
  Reduced e, f, g, h;
};

Doubled Double(const Projective& p) {
  const Reduced xx = Square(p.x), yy = Square(p.y), zz = Square(p.z);
  return {(p.x + p.x) * p.y, Carry(yy - xx), Carry(yy + xx), Carry(zz + zz + xx - yy)};
}

// `inverse` is that of e·f·g·h, or zero for the identity, whose e is zero.
void Encode(const Doubled& d, const Reduced& inverse, std::span<Point> points) {
  const Reduced i = Constant(kSqrtMinusOne), eg = d.e * d.g;
  const Reduced z_inverse = eg * inverse, t_inverse = d.f * d.h * inverse;
  const Mask rotate = IsNegative(eg * z_inverse);
  const Reduced e = Select(rotate, d.e, d.g), h = Select(rotate, d.h, d.f * i);
  const Field<2> rotated_g = Select(rotate, d.g, -d.e);
  const Field<3> g = Select(IsNegative(h * e * z_inverse), rotated_g, -rotated_g);
  const Reduced root = Select(rotate, Constant(kInverseSqrtAMinusD), i);
  Write((h - g) * (root * t_inverse * g), points);
}

constexpr size_t kGroups = 16;  // So many vectors share an inversion.

// Zero stays zero.
void InvertEach(std::span<Reduced> values) {
  Reduced product_before[kGroups], product = One();
  for (size_t g = 0; g < values.size(); ++g) {
    product_before[g] = product;
    product = product * Select(IsZero(values[g]), values[g], One());
  }
  Reduced inverse = Invert(product);
  for (size_t g = values.size(); g-- > 0;) {
    const Mask is_zero = IsZero(values[g]);
    const Reduced value = Select(is_zero, values[g], One());
    values[g] = Select(is_zero, inverse * product_before[g], Reduced{});
    inverse = inverse * value;
  }
}

// Multiplies points in batches, and encodes the products as doubles.
class Multiplier {
 public:
  Multiplier(Scalars scalars, std::span<Point> products) : scalars_(scalars), products_(products) {}

  // Takes the points for the next kWordLanes products. After the last, all are written.
  void Push(const Projective& points) {
    points_[groups_++] = points;
    if (groups_ == kGroups || first_ + groups_ * kWordLanes >= products_.size()) Flush();
  }

 private:
  void Flush() {
    Reduced inverses[kGroups];
    Doubled doubles[kGroups];
    for (size_t g = 0; g < groups_; ++g) inverses[g] = Carry(points_[g].z - points_[g].y);
    InvertEach({inverses, groups_});
    for (size_t g = 0; g < groups_; ++g) {
      const Projective& p = points_[g];
      const Reduced u = (p.z + p.y) * inverses[g];
      const Doubled& d = doubles[g] =
          Double(MultiplyByHalf(scalars_, first_ + g * kWordLanes, p, u));
      inverses[g] = d.e * d.f * d.g * d.h;
    }
    InvertEach({inverses, groups_});
    for (size_t g = 0; g < groups_; ++g, first_ += kWordLanes) {
      Encode(doubles[g], inverses[g], products_.subspan(first_));
    }
    groups_ = 0;
  }

  Scalars scalars_;
  std::span<Point> products_;
  size_t first_ = 0, groups_ = 0;  // Where the waiting points belong, and how many vectors wait.
  Projective points_[kGroups];
};

// MAP, of the 32 bytes at `offset`.
Extended Map(std::span<const ristretto255::Uniform> uniform, size_t offset) {
  Reduced t = {};
  for (size_t lane = 0; lane < std::min(kWordLanes, uniform.size()); ++lane) {
    SetLane(t, lane, &uniform[lane][offset]);
  }
  const Reduced d = Constant(kD), r = Constant(kSqrtMinusOne) * Square(t);
  const Reduced v = -(One() + r * d) * (r + d);
  const Root root = RootOfRatio((r + One()) * Constant(kOneMinusDSquared), v);
  const Field<2> s = Select(root.was_square, -Absolute(root.value * t), root.value);
  const Field<2> c = Select(root.was_square, r, -One());
  const Field<3> n = c * (r - One()) * Constant(kDMinusOneSquared) - v;
  const Reduced w0 = (s + s) * v, w1 = n * Constant(kSqrtADMinusOne), ss = Square(s);
  const Field<3> w2 = One() - ss;
  const Field<2> w3 = One() + ss;
  return {{w0 * w3, w2 * w1, w1 * w3}, w0 * w2};
}

// The element derivation of §4.3.4.
Extended Derive(std::span<const ristretto255::Uniform> uniform) {
  return Sum(Map(uniform, 0), Map(uniform, sizeof(Point)));
}

}  // namespace

bool AreElements(std::span<const ristretto255::Point> points) {
  Extended p;
  for (size_t first = 0; first < points.size(); first += kWordLanes) {
    if (!Decode(points.subspan(first), p)) return false;
  }
  return true;
}

bool MultiplyEach(ristretto255::Scalars scalars, std::span<ristretto255::Point> points) {
  Multiplier multiplier(scalars, points);
  Extended p;
  for (size_t first = 0; first < points.size(); first += kWordLanes) {
    if (!Decode(points.subspan(first), p)) return false;
    multiplier.Push(p);
  }
  return true;
}

void MapEach(std::span<const ristretto255::Uniform> uniform,
             std::span<ristretto255::Point> points) {
  for (size_t first = 0; first < points.size(); first += kWordLanes) {
    Encode(Derive(uniform.subspan(first)), points.subspan(first));
  }
}

void MapAndMultiplyEach(ristretto255::Scalars scalars,
                        std::span<const ristretto255::Uniform> uniform,
                        std::span<ristretto255::Point> products) {
  Multiplier multiplier(scalars, products);
  for (size_t first = 0; first < products.size(); first += kWordLanes) {
    multiplier.Push(Derive(uniform.subspan(first)));
  }
}

bool SubtractMappedEach(std::span<const ristretto255::Uniform> uniform,
                        std::span<ristretto255::Point> points) {
  Extended p;
  for (size_t first = 0; first < points.size(); first += kWordLanes) {
    if (!Decode(points.subspan(first), p)) return false;
    const Extended q = Derive(uniform.subspan(first));
    Encode(Sum(p, {{Carry(-q.x), q.y, q.z}, Carry(-q.t)}), points.subspan(first));
  }
  return true;
}

bool AddMappedAndMultiplyEach(ristretto255::Scalars scalars,
                              std::span<const ristretto255::Uniform> uniform,
                              std::span<ristretto255::Point> points) {
  Multiplier multiplier(scalars, points);
  Extended p;
  for (size_t first = 0; first < points.size(); first += kWordLanes) {
    if (!Decode(points.subspan(first), p)) return false;
    multiplier.Push(Sum(p, Derive(uniform.subspan(first))));
  }
  return true;
}

UPSI_KERNEL_END

#endif
