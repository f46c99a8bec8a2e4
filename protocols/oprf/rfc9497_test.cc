#include "oprf/rfc9497.h"

#include <sodium.h>

#include "group/ristretto255.h"
#include "oprf/blinding.h"
#include "testing/parts.h"
#include "testing/vectors.h"

namespace upsi {
namespace {

using ristretto255::Point, ristretto255::Scalar, ristretto255::Uniform;
using test::Members;

std::vector<Bytes> List(const std::string& text) {
  std::vector<Bytes> list;
  std::istringstream words(text);
  for (std::string word; std::getline(words, word, ',');) list.push_back(FromHex(word, "a vector"));
  return list;
}

Bytes Joined(std::string text) {
  std::erase(text, ',');
  return FromHex(text, "a vector");
}

std::vector<Scalar> ScalarsOf(const std::string& text) {
  const Bytes bytes = Joined(text);
  std::vector<Scalar> scalars(bytes.size() / sizeof(Scalar));
  std::ranges::copy(bytes, AsBytes(scalars).begin());
  return scalars;
}

// `json` is the part of the file for one suite and mode. Returns the number of its vectors.
size_t CheckVectors(const std::string& json, const std::string& name, const Suite& suite,
                    bool verifiable) {
  const Rfc9497 rfc(suite, verifiable);
  const auto oprf = test::MakeOprf(name, {{{"mode", verifiable ? "verifiable" : "base"}}});
  const Scalar key = ScalarsOf(Members(json, "skSm").at(0)).at(0);
  const size_t count = Members(json, "Input").size(), size = suite.element_bytes();
  for (size_t v = 0; v < count; ++v) {
    const auto member = [&](const char* field) { return Members(json, field).at(v); };
    const std::vector<Bytes> inputs = List(member("Input")), outputs = List(member("Output"));
    std::vector<Scalar> blinds = ScalarsOf(member("Blind"));
    Bytes blinded(inputs.size() * size);
    rfc.Blind(blinds, std::vector<ByteView>(inputs.begin(), inputs.end()), blinded);
    EXPECT_EQ(blinded, Joined(member("BlindedElement")));
    Bytes elements = blinded;
    suite.MultiplyEach({&key, 1}, elements);
    EXPECT_EQ(elements, Joined(member("EvaluationElement")));
    if (verifiable) {
      const Rfc9497::Proof proof = rfc.Prove(key, blinded, elements, ScalarsOf(member("r")).at(0));
      EXPECT_EQ(ToHex(AsBytes(proof)), member("proof"));
      rfc.Verify(Joined(Members(json, "pkSm").at(0)), blinded, elements, proof);
    }
    suite.InvertEach(blinds);
    suite.MultiplyEach(blinds, elements);
    for (size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_EQ(rfc.Output(inputs[i], ByteView(elements).subspan(i * size, size)), outputs.at(i));
      EXPECT_EQ(oprf->Plain(key, inputs[i]), outputs[i]);
    }
  }
  return count;
}

TEST(Rfc9497, GivesEveryVectorOfTheRfcOnEveryCodePath) {
  const std::string json = test::ReadVectors("rfc9497/allVectors");
  if (json.empty()) GTEST_SKIP() << test::kNoVectors;
  test::OnEveryCodePath([&] {
    size_t checked = 0;
    for (size_t at = json.find("groupDST"), next = 0; at != std::string::npos; at = next) {
      next = json.find("groupDST", at + 1);
      const std::string part = json.substr(at, next - at),
                        suite = Members(part, "identifier").at(0);
      if (part.find("\"mode\": 2") != std::string::npos) continue;
      const bool verifiable = part.find("\"mode\": 1") != std::string::npos;
      if (suite == "ristretto255-SHA512") {
        checked += CheckVectors(part, "oprf-ristretto255", Ristretto255Sha512(), verifiable);
      } else if (suite == "P256-SHA256") {
        checked += CheckVectors(part, "oprf-p256", P256Sha256(), verifiable);
      }
    }
    EXPECT_EQ(checked, 10);
  });
}

// RFC 9497, A.1.2.1.
TEST(Rfc9497, GivesOneVectorWithoutTheFile) {
  const auto oprf = test::MakeOprf("oprf-ristretto255", {{{"mode", "verifiable"}}});
  const Bytes key = Joined("e6f73f344b79b379f1a0dd37e07ff62e38d9f71345ce62ae3a9bc60b04ccd909");
  EXPECT_THAT(ToHex(oprf->Plain(key, Bytes{0})),
              ::testing::StartsWith("b58cfbe118e0cb94d79b5fd6a6dafb98764dff49c14e1770b566e424"));
  for (const Bytes& bad : {Bytes(32), Bytes(32, 0xff), Bytes(31, 1)}) {
    EXPECT_ERROR(oprf->Plain(bad, {}), UsageError, "must be a scalar");
  }
  EXPECT_ERROR(oprf->Plain(key, Bytes(1 << 16)), UsageError, "65,535");
}

TEST(Rfc9497, VerifiableClientNoticesAnotherKey) {
  for (const std::string name : {"oprf-ristretto255", "oprf-p256"}) {
    const auto oprf = test::MakeOprf(name, {{{"mode", "verifiable"}}});
    const Bytes key = oprf->NewKey();
    const size_t count = name == "oprf-p256" ? 3 : kElementsPerMessage + 1;
    const std::vector<Block> items = test::Random(1).Blocks(count);
    const auto honest = oprf->NewServer(key, nullptr);
    const auto other = oprf->NewServer(oprf->NewKey(), nullptr);
    const auto client = oprf->NewClient(nullptr), restored = oprf->NewClient(nullptr);
    test::RunHonestly([&](const Session& session) { honest->Base(session, count + 1); },
                      [&](const Session& session) { client->Base(session, count + 1); });
    const test::Tape tape;
    Channel writer = tape.Open();
    client->Save(writer);
    writer.Flush();
    Channel reader = tape.Open();
    restored->Restore(reader, count + 1, 0);
    other->Restore(reader, 1, 0);

    std::vector<Block> values;
    test::RunHonestly([&](const Session& session) { honest->Online(session); },
                      [&](const Session& session) { values = restored->Online(session, items); });
    EXPECT_EQ(values, test::InTheClear(*oprf, key, items));
    EXPECT_THAT(test::RunParties([&](const Session& session) { other->Online(session); },
                                 [&](const Session& session) {
                                   restored->Online(session, std::span(items).first(1));
                                 })
                    .client_error,
                ::testing::HasSubstr("bad proof"));
  }
}

TEST(Ristretto255, BatchesEqualLibsodiumOnEdgeAndRandomValues) {
  test::Random random(1);
  Scalar last, eights;
  crypto_core_ristretto255_scalar_negate(last.data(), Scalar{1}.data());
  eights.fill(0x88);
  eights.back() = 8;
  std::vector<Scalar> scalars = {{1}, {8}, {9}, {16}, last, eights};
  std::vector<Uniform> uniform(27);
  while (scalars.size() < uniform.size()) scalars.push_back(ristretto255::RandomScalar());
  for (Uniform& bytes : uniform) {
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.Between(0, 255));
  }
  uniform[0].fill(0xff);
  std::fill_n(uniform[1].begin(), 32, 0);
  std::fill_n(uniform[2].begin(), 32, 0xff);
  uniform[2][0] = 0xed;  // p itself.

  std::vector<Point> points(uniform.size()), expected(uniform.size());
  for (size_t i = 0; i < points.size(); ++i) {
    crypto_core_ristretto255_from_hash(points[i].data(), uniform[i].data());
    expected[i] = ristretto255::Multiply(scalars[i], points[i]);
  }
  test::OnEveryCodePath([&] {
    std::vector<Point> products = points;
    ristretto255::MultiplyEach(scalars, products);
    EXPECT_EQ(products, expected);
    products = points;
    ristretto255::MapAndMultiplyEach(scalars, uniform, products);
    EXPECT_EQ(products, expected);
  });
}

TEST(Ristretto255, BatchesWithMappedPointsEqualLibsodium) {
  const Scalar scalar = ristretto255::RandomScalar();
  std::vector<Point> points(7), differences, multiples;
  std::vector<ristretto255::Uniform> uniform;
  ristretto255::RandomPoints(points);
  for (const Point& point : points) {
    const Point mapped = ristretto255::HashToPoint(point);
    uniform.push_back(ristretto255::HashToUniform(point));
    differences.push_back(ristretto255::Subtract(point, mapped));
    multiples.push_back(ristretto255::Multiply(scalar, ristretto255::Add(point, mapped)));
  }
  test::OnEveryCodePath([&] {
    std::vector<Point> batch = points;
    ristretto255::SubtractMappedEach(uniform, batch);
    EXPECT_EQ(batch, differences);
    batch = points;
    ristretto255::AddMappedAndMultiplyEach(scalar, uniform, batch);
    EXPECT_EQ(batch, multiples);
    batch[5] = ristretto255::Subtract({}, ristretto255::HashToPoint(points[5]));
    EXPECT_ERROR(ristretto255::AddMappedAndMultiplyEach(scalar, uniform, batch), ProtocolError,
                 "bad point");
  });
}

TEST(Ristretto255, BatchesRefuseWhatIsNoElement) {
  test::Random random(1);
  const Point valid = ristretto255::RandomPoint();
  Point high = valid, minus_one, unreduced;
  high.back() |= 128;
  minus_one.fill(0xff);
  minus_one.front() = 0xec;  // Its y is zero.
  minus_one.back() = 0x7f;
  unreduced = minus_one;
  unreduced.front() = 0xee;
  std::vector<Point> bad = {{}, {1}, high, minus_one, unreduced}, good;
  while (bad.size() < 60) {
    Point point;
    for (uint8_t& byte : point) byte = static_cast<uint8_t>(2 * random.Between(0, 63));
    (crypto_core_ristretto255_is_valid_point(point.data()) == 1 ? good : bad).push_back(point);
  }
  ASSERT_GT(good.size(), 5);
  for (const Scalar& scalar : {Scalar{}, minus_one}) {
    EXPECT_ERROR(ristretto255::MultiplyEach({&scalar, 1}, good), UsageError, "a scalar must be");
  }
  test::OnEveryCodePath([&] {
    ristretto255::CheckEach(good);
    for (size_t i = 0; i < bad.size(); ++i) {
      std::vector<Point> points(5, valid);
      points[i % points.size()] = bad[i];
      EXPECT_ERROR(ristretto255::CheckEach(points), ProtocolError, "not an element");
      if (i >= points.size()) continue;
      EXPECT_ERROR(ristretto255::MultiplyEach(std::vector<Scalar>{{3}}, points), ProtocolError,
                   "not an element");
    }
  });
}

}  // namespace
}  // namespace upsi
