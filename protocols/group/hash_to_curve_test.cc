// Against the vectors of RFC 9380. Without their files, one of each kind is checked.

#include "group/expand_message.h"
#include "group/p256_hash.h"
#include "testing/support.h"
#include "testing/vectors.h"

namespace upsi {
namespace {

using test::kNoVectors, test::Members, test::ReadVectors;

std::string Expand(const std::string& message, const std::string& domain, size_t size) {
  Bytes output(size);
  ExpandMessage(AsBytes(message), domain, output);
  return ToHex(output);
}

std::string Coordinate(const Uint256& value) {
  return "0x" + ToHex(p256::Field::FromMontgomery(value).ToBigEndian());
}

TEST(ExpandMessage, GivesTheFirstVectorOfTheRfc) {
  EXPECT_EQ(Expand("", "QUUX-V01-CS02-with-expander-SHA256-128", 32),
            "68a985b87eb6b46952128911f2a4412bbc302a9d759667f87f7a21d803f07235");
}

TEST(ExpandMessage, GivesAVectorWithALongDomainAndOneWithSha512) {
  std::string domain = "QUUX-V01-CS02-with-expander-SHA256-128-long-DST-";
  domain.resize(256, '1');
  EXPECT_EQ(Expand("abc", domain, 32),
            "52dbf4f36cf560fca57dedec2ad924ee9c266341d8f3d6afe5171733b16bbb12");
  const std::string message = "abc";
  Bytes output(32);
  ExpandMessage512(AsBytes(message), "QUUX-V01-CS02-with-expander-SHA512-256", output);
  EXPECT_EQ(ToHex(output), "0da749f12fbe5483eb066a5f595055679b976e93abe9be6f0f6318bce7aca8dc");
}

TEST(ExpandMessage, GivesEveryVectorOfTheRfc) {
  for (const std::string name : {"SHA256_38", "SHA256_256", "SHA512_38"}) {
    const std::string json = ReadVectors("rfc9380/expand_message_xmd_" + name);
    if (json.empty()) GTEST_SKIP() << kNoVectors;
    const auto messages = Members(json, "msg"), outputs = Members(json, "uniform_bytes");
    ASSERT_EQ(messages.size(), 10);
    for (size_t i = 0; i < messages.size(); ++i) {
      Bytes output(outputs.at(i).size() / 2);
      (name == "SHA512_38" ? ExpandMessage512 : ExpandMessage)(AsBytes(messages[i]),
                                                               Members(json, "DST").at(0), output);
      EXPECT_EQ(ToHex(output), outputs[i]);
    }
  }
}

TEST(HashToP256, GivesTheFirstVectorOfTheRfc) {
  const p256::Affine point = p256::HashToCurve({}, "QUUX-V01-CS02-with-P256_XMD:SHA-256_SSWU_RO_");
  EXPECT_EQ(Coordinate(point.x),
            "0x2c15230b26dbc6fc9a37051158c95b79656e17a1a920b11394ca91c44247d3e4");
  EXPECT_EQ(Coordinate(point.y),
            "0x8a7a74985cc5c776cdfe4b1f19884970453912e9d31528c060be9ab5c43e8415");
}

TEST(HashToP256, GivesEveryVectorOfTheRfc) {
  const std::string json = ReadVectors("rfc9380/P256_XMD_SHA-256_SSWU_RO");
  if (json.empty()) GTEST_SKIP() << kNoVectors;
  const auto messages = Members(json, "msg"), x = Members(json, "x"), y = Members(json, "y");
  ASSERT_EQ(messages.size(), 5);
  for (size_t i = 0; i < messages.size(); ++i) {  // A vector has the points P, Q0 and Q1.
    const p256::Affine point = p256::HashToCurve(AsBytes(messages[i]), Members(json, "dst").at(0));
    EXPECT_EQ(Coordinate(point.x), x.at(3 * i));
    EXPECT_EQ(Coordinate(point.y), y.at(3 * i));
  }
}

TEST(HashToP256, BatchesGiveTheSamePoints) {
  const std::string domain = "QUUX-V01-CS02-with-P256_XMD:SHA-256_SSWU_RO_";
  const Bytes text(131, 'a');
  std::vector<ByteView> messages;
  std::vector<p256::Affine> expected;
  expected.reserve(text.size());
  for (size_t size = 0; size < text.size(); ++size) {
    expected.push_back(p256::HashToCurve(messages.emplace_back(text.data(), size), domain));
  }
  test::OnEveryCodePath([&] {
    const std::vector<p256::Affine> points = p256::HashEachToCurve(messages, domain);
    EXPECT_EQ(Coordinate(points.at(0).x),
              "0x2c15230b26dbc6fc9a37051158c95b79656e17a1a920b11394ca91c44247d3e4");
    EXPECT_EQ(ToHex(AsBytes(points)), ToHex(AsBytes(expected)));
  });
}

TEST(HashToP256, LandsOnTheCurve) {
  for (uint64_t message = 0; message < 200; ++message) {
    const p256::Affine point = p256::HashToCurve(AsBytes(message), "a test");
    ASSERT_EQ(p256::Decode(p256::Encode(point)).y, point.y);
  }
}

}  // namespace
}  // namespace upsi
