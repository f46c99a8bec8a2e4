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

UPSI_INLINE Reduced One() { return Constant({{1}}); }

// The point (x / z, y / z) of Edwards25519, with t = x·y / z.
struct Extended {
  Reduced x, y, z, t;
};

// The point (e / g, h / f), as a sum or a double leaves it.
struct Completed {
  Field<3> e;
  Field<5> f;
  Field<3> g;
  Field<2> h;
};

// A point, ready to be added.
struct Addend {
  Field<3> y_plus_x, y_minus_x;
  Field<2> two_z, two_d_t;
};

// A doubling does not read t.
UPSI_INLINE void Extend(const Completed& c, bool with_t, Extended& p) {
  p.x = c.f * c.e;
  p.y = c.g * c.h;
  p.z = c.f * c.g;
  if (with_t) p.t = c.e * c.h;
}

Addend ToAddend(const Extended& p) {
  return {Widen<3>(p.y + p.x), p.y - p.x, p.z + p.z, Widen<2>(p.t * Constant(kTwoD))};
}

// The complete formulas of Hisil, Wong, Carter and Dawson (Asiacrypt 2008).
Completed Add(const Extended& p, const Addend& q) {
  const Reduced a = (p.y - p.x) * q.y_minus_x, b = (p.y + p.x) * q.y_plus_x;
  const Reduced c = p.t * q.two_d_t, d = p.z * q.two_z;
  return {b - a, Widen<5>(d - c), Widen<3>(d + c), b + a};
}

Completed Double(const Extended& p) {
  const Reduced a = Square(p.x), b = Square(p.y), c = Square(p.z);
  return {Widen<3>(Carry(a + b - Square(p.x + p.y))), c + c + (a - b), a - b, a + b};
}

// digit·P, for digits from −8 to 8. The table holds 0·P to 8·P, and all of it is read.
Addend LookUp(const Addend (&table)[9], Words digit) {
  const Mask negative = -(digit >> 63);
  const Words size = (digit ^ negative) - negative;
  Mask is[9];
  for (size_t k = 0; k < 9; ++k) is[k] = Mask(size == k);
  Addend q;
  for (size_t i = 0; i < kLimbs; ++i) {
    Words plus = {}, minus = {}, z = {}, t = {};
    UPSI_UNROLL for (size_t k = 0; k < 9; ++k) {
      plus |= table[k].y_plus_x.limb[i] & is[k];
      minus |= table[k].y_minus_x.limb[i] & is[k];
      z |= table[k].two_z.limb[i] & is[k];
      t |= table[k].two_d_t.limb[i] & is[k];
    }
    const Words swap = (plus ^ minus) & negative;
    q.y_plus_x.limb[i] = plus ^ swap;
    q.y_minus_x.limb[i] = minus ^ swap;
    q.two_z.limb[i] = z;
    q.two_d_t.limb[i] = t;
  }
  const Reduced two_d_t = {q.two_d_t};  // As ToAddend made it.
  q.two_d_t = Select(negative, two_d_t, -two_d_t);
  return q;
}

// Lane i takes the scalar of item first + i.
Extended Multiply(Scalars scalars, size_t first, const Extended& p) {
  constexpr size_t kDigits = 64;
  Words digits[kDigits];
  for (size_t lane = 0; lane < kWordLanes; ++lane) {
    const ristretto255::Scalar& scalar = scalars[(first + lane) % scalars.size()];
    uint64_t carry = 0;
    for (size_t i = 0; i < kDigits; ++i) {
      const uint64_t digit = (scalar[i / 2] >> (4 * (i % 2)) & 15U) + carry;
      carry = i + 1 < kDigits ? (digit + 8) >> 4 : 0;
      digits[i][lane] = digit - 16 * carry;
    }
  }

  const Extended identity = {{}, One(), One(), {}};
  Addend table[9] = {ToAddend(identity), ToAddend(p)};
  Extended sum = p;
  for (size_t k = 2; k < 9; ++k) {
    Extend(Add(sum, table[1]), true, sum);
    table[k] = ToAddend(sum);
  }
  sum = identity;
  for (size_t i = kDigits; i-- > 0;) {
    Extend(Add(sum, LookUp(table, digits[i])), i == 0, sum);
    for (size_t k = 0; k < 4 && i > 0; ++k) Extend(Double(sum), k == 3, sum);
  }
  sodium_memzero(digits, sizeof(digits));
  return sum;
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

void Encode(const Extended& p, std::span<Point> points) {
  const Reduced i = Constant(kSqrtMinusOne);
  const Reduced u1 = (p.z + p.y) * (p.z - p.y), u2 = p.x * p.y;
  const Reduced inverse = RootOfRatio(One(), u1 * Square(u2)).value;
  const Reduced den1 = inverse * u1, den2 = inverse * u2;
  const Reduced z_inverse = den1 * den2 * p.t;
  const Mask rotate = IsNegative(p.t * z_inverse);
  const Reduced x = Select(rotate, p.x, p.y * i), y = Select(rotate, p.y, p.x * i);
  const Reduced den_inverse = Select(rotate, den2, den1 * Constant(kInverseSqrtAMinusD));
  const Reduced s =
      Canonical(Absolute((p.z + Select(IsNegative(x * z_inverse), -y, y)) * den_inverse));
  for (size_t lane = 0; lane < std::min(kWordLanes, points.size()); ++lane) {
    GetLane(s, lane, points[lane].data());
  }
}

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
  return {w0 * w3, w2 * w1, w1 * w3, w0 * w2};
}

Extended Sum(const Extended& p, const Extended& q) {
  Extended sum;
  Extend(Add(p, ToAddend(q)), true, sum);
  return sum;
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
  Extended p;
  for (size_t first = 0; first < points.size(); first += kWordLanes) {
    if (!Decode(points.subspan(first), p)) return false;
    Encode(Multiply(scalars, first, p), points.subspan(first));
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
  for (size_t first = 0; first < products.size(); first += kWordLanes) {
    Encode(Multiply(scalars, first, Derive(uniform.subspan(first))), products.subspan(first));
  }
}

bool SubtractMappedEach(std::span<const ristretto255::Uniform> uniform,
                        std::span<ristretto255::Point> points) {
  Extended p;
  for (size_t first = 0; first < points.size(); first += kWordLanes) {
    if (!Decode(points.subspan(first), p)) return false;
    const Extended q = Derive(uniform.subspan(first));
    Encode(Sum(p, {Carry(-q.x), q.y, q.z, Carry(-q.t)}), points.subspan(first));
  }
  return true;
}

bool AddMappedAndMultiplyEach(ristretto255::Scalars scalars,
                              std::span<const ristretto255::Uniform> uniform,
                              std::span<ristretto255::Point> points) {
  Extended p;
  for (size_t first = 0; first < points.size(); first += kWordLanes) {
    if (!Decode(points.subspan(first), p)) return false;
    Encode(Multiply(scalars, first, Sum(p, Derive(uniform.subspan(first)))), points.subspan(first));
  }
  return true;
}

UPSI_KERNEL_END

#endif
