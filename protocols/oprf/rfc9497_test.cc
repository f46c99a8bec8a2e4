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

// The fields have their names in the file of vectors. A vector with a proof is for verifiable mode.
void CheckOneVector(const std::string& name, const Suite& suite,
                    const std::map<std::string, std::string>& fields) {
  std::ostringstream json;
  for (const auto& [field, hex] : fields) json << '"' << field << "\": \"" << hex << '"';
  test::OnEveryCodePath(
      [&] { EXPECT_EQ(CheckVectors(json.str(), name, suite, fields.contains("proof")), 1); });
}

// RFC 9497, A.1.1.1.
TEST(Rfc9497, GivesARistretto255VectorInBaseMode) {
  CheckOneVector(
      "oprf-ristretto255", Ristretto255Sha512(),
      {{"skSm", "5ebcea5ee37023ccb9fc2d2019f9d7737be85591ae8652ffa9ef0f4d37063b0e"},
       {"Input", "00"},
       {"Blind", "64d37aed22a27f5191de1c1d69fadb899d8862b58eb4220029e036ec4c1f6706"},
       {"BlindedElement", "609a0ae68c15a3cf6903766461307e5c8bb2f95e7e6550e1ffa2dc99e412803c"},
       {"EvaluationElement", "7ec6578ae5120958eb2db1745758ff379e77cb64fe77b0b2d8cc917ea0869c7e"},
       {"Output",
        "527759c3d9366f277d8c6020418d96bb393ba2afb20ff90df23fb7708264e2f3"
        "ab9135e3bd69955851de4b1f9fe8a0973396719b7912ba9ee8aa7d0b5e24bcf6"}});
}

// RFC 9497, A.1.2.1.
TEST(Rfc9497, GivesARistretto255VectorInVerifiableMode) {
  CheckOneVector(
      "oprf-ristretto255", Ristretto255Sha512(),
      {{"skSm", "e6f73f344b79b379f1a0dd37e07ff62e38d9f71345ce62ae3a9bc60b04ccd909"},
       {"pkSm", "c803e2cc6b05fc15064549b5920659ca4a77b2cca6f04f6b357009335476ad4e"},
       {"Input", "00"},
       {"Blind", "64d37aed22a27f5191de1c1d69fadb899d8862b58eb4220029e036ec4c1f6706"},
       {"BlindedElement", "863f330cc1a1259ed5a5998a23acfd37fb4351a793a5b3c090b642ddc439b945"},
       {"EvaluationElement", "aa8fa048764d5623868679402ff6108d2521884fa138cd7f9c7669a9a014267e"},
       {"Output",
        "b58cfbe118e0cb94d79b5fd6a6dafb98764dff49c14e1770b566e42402da1a7d"
        "a4d8527693914139caee5bd03903af43a491351d23b430948dd50cde10d32b3c"},
       {"proof",
        "ddef93772692e535d1a53903db24367355cc2cc78de93b3be5a8ffcc6985dd06"
        "6d4346421d17bf5117a2a1ff0fcb2a759f58a539dfbe857a40bce4cf49ec600d"},
       {"r", "222a5e897cf59db8145db8d16e597e8facb80ae7d4e26d9881aa6f61d645fc0e"}});
}

// RFC 9497, A.3.1.1.
TEST(Rfc9497, GivesAP256VectorInBaseMode) {
  CheckOneVector(
      "oprf-p256", P256Sha256(),
      {{"skSm", "159749d750713afe245d2d39ccfaae8381c53ce92d098a9375ee70739c7ac0bf"},
       {"Input", "00"},
       {"Blind", "3338fa65ec36e0290022b48eb562889d89dbfa691d1cde91517fa222ed7ad364"},
       {"BlindedElement", "03723a1e5c09b8b9c18d1dcbca29e8007e95f14f4732d9346d490ffc195110368d"},
       {"EvaluationElement", "030de02ffec47a1fd53efcdd1c6faf5bdc270912b8749e783c7ca75bb412958832"},
       {"Output", "a0b34de5fa4c5b6da07e72af73cc507cceeb48981b97b7285fc375345fe495dd"}});
}

// RFC 9497, A.3.2.1.
TEST(Rfc9497, GivesAP256VectorInVerifiableMode) {
  CheckOneVector(
      "oprf-p256", P256Sha256(),
      {{"skSm", "ca5d94c8807817669a51b196c34c1b7f8442fde4334a7121ae4736364312fca6"},
       {"pkSm", "03e17e70604bcabe198882c0a1f27a92441e774224ed9c702e51dd17038b102462"},
       {"Input", "00"},
       {"Blind", "3338fa65ec36e0290022b48eb562889d89dbfa691d1cde91517fa222ed7ad364"},
       {"BlindedElement", "02dd05901038bb31a6fae01828fd8d0e49e35a486b5c5d4b4994013648c01277da"},
       {"EvaluationElement", "0209f33cab60cf8fe69239b0afbcfcd261af4c1c5632624f2e9ba29b90ae83e4a2"},
       {"Output", "0412e8f78b02c415ab3a288e228978376f99927767ff37c5718d420010a645a1"},
       {"proof",
        "e7c2b3c5c954c035949f1f74e6bce2ed539a3be267d1481e9ddb178533df4c26"
        "64f69d065c604a4fd953e100b856ad83804eb3845189babfa5a702090d6fc5fa"},
       {"r", "f9db001266677f62c095021db018cd8cbb55941d4073698ce45c405d1348b7b1"}});
}

// RFC 9496, A.1.
TEST(Ristretto255, GivesFiveTimesTheGenerator) {
  EXPECT_EQ(ToHex(ristretto255::MultiplyBase({5})),
            "e882b131016b52c1d3337080187cf768423efccbb517bb495ab812c4160ff44e");
}

TEST(Rfc9497, RefusesABadKeyAndALongInput) {
  const auto oprf = test::MakeOprf("oprf-ristretto255", {{{"mode", "verifiable"}}});
  const Bytes key = Joined("e6f73f344b79b379f1a0dd37e07ff62e38d9f71345ce62ae3a9bc60b04ccd909");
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
  std::vector<Scalar> scalars = {{1}, {2}, {8}, {9}, {16}, last, eights};
  // The kernels multiply by half of a scalar, and this one's half is the last.
  crypto_core_ristretto255_scalar_add(scalars.emplace_back().data(), last.data(), last.data());
  std::vector<Uniform> uniform(131);  // More than share an inversion.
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
  });
}

// A sum that is the identity can be any of four points of the curve.
TEST(Ristretto255, BatchesRefuseASumThatIsTheIdentity) {
  std::vector<Point> points(24);
  std::vector<Uniform> uniform(points.size());
  ristretto255::RandomPoints(points);
  std::ranges::transform(points, uniform.begin(), ristretto255::HashToUniform);
  test::OnEveryCodePath([&] {
    for (size_t i = 0; i < points.size(); ++i) {
      std::vector<Point> batch = points;
      batch[i] = ristretto255::Subtract({}, ristretto255::HashToPoint(points[i]));
      EXPECT_ERROR(ristretto255::AddMappedAndMultiplyEach({2}, uniform, batch), ProtocolError,
                   "bad point");
    }
  });
}

TEST(Ristretto255, AnIdentityInABatchLeavesTheOtherProductsRight) {
  const Scalar scalar = ristretto255::RandomScalar();
  std::vector<Uniform> uniform(19);
  std::vector<Point> expected(uniform.size());
  for (size_t i = 0; i < uniform.size(); ++i) {
    if (i % 5 == 0) continue;  // Zeros map to the identity.
    uniform[i] = ristretto255::HashToUniform(AsBytes(i));
    expected[i] = ristretto255::Multiply(scalar, ristretto255::HashToPoint(AsBytes(i)));
  }
  test::OnEveryCodePath([&] {
    std::vector<Point> products(uniform.size());
    ristretto255::MapAndMultiplyEach({&scalar, 1}, uniform, products);
    EXPECT_EQ(products, expected);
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
