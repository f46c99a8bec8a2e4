#include "oprf/group_settings.h"
#include "psi/protocol.h"
#include "state/stored_parameters.h"
#include "testing/parts.h"

namespace upsi {
namespace {

using p256::Point;
using ::testing::HasSubstr;

class Miracl : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const Parameter parameter = CurveLibraryParameter();
    const auto absent = parameter.unavailable.find(GetParam());
    if (absent != parameter.unavailable.end()) GTEST_SKIP() << absent->second;
  }

  Choice With(const std::string& oprf, std::map<std::string, Value> settings = {}) const {
    settings["oprf.curve_library"] = GetParam();
    return {.oprf = oprf, .settings = settings};
  }

  const Settings settings_ = {{{"curve_library", GetParam()}}};
};

TEST_P(Miracl, MultipliesAsOpenSslDoes) {
  const p256::Library &library = CurveLibraryOf(settings_), &openssl = p256::OpenSsl();
  ASSERT_NE(&library, &openssl);
  std::vector<Uint256> scalars = {{{1}},          {{2}},        {{256}},
                                  {{0, 0, 0, 1}}, p256::kOrder, p256::kOrder};
  scalars[4].limb[0] -= 1;
  scalars[5].limb[0] -= 2;
  // Enough that some x begins with a zero byte, most times.
  while (scalars.size() < 300) scalars.push_back(p256::RandomScalar());
  std::vector<Point> expected(scalars.size()), got(scalars.size()), from_table(scalars.size());
  openssl.MultiplyBase(scalars, expected);
  library.MultiplyBase(scalars, got);
  library.NewTable(scalars.size(), 1)(scalars, from_table);
  EXPECT_EQ(got, expected);
  EXPECT_EQ(from_table, expected);

  std::vector<p256::Affine> points = {p256::Decode({2})};  // The one with x = 0.
  for (size_t i = 1; i < scalars.size(); ++i) points.push_back(p256::Decode(expected[i - 1]));
  openssl.Multiply(scalars, points, expected);
  library.Multiply(scalars, points, got);
  EXPECT_EQ(got, expected);
}

TEST_P(Miracl, TalksToAnOpenSslPartyInEitherRole) {
  const auto ot = test::MakePart<OtExtension>("kos");
  const std::vector<Block> items = test::Random(1).Blocks(70);
  for (const char* name : {"ecc-nr", "ecc-dh-oprf"}) {
    const auto openssl = test::MakeOprf(name), miracl = test::MakeOprf(name, settings_);
    const Bytes key = openssl->NewKey();
    const std::vector<Block> expected = test::InTheClear(*openssl, key, items);
    EXPECT_EQ(test::InTheClear(*miracl, key, items), expected) << name;
    for (const auto& parties :
         {std::array{openssl.get(), miracl.get()}, std::array{miracl.get(), openssl.get()},
          std::array{miracl.get(), miracl.get()}}) {
      test::RunHonestly(
          [&](const Session& session) {
            const auto server = parties[0]->NewServer(key, ot.get());
            server->Base(session, items.size());
            server->Online(session);
          },
          [&](const Session& session) {
            const auto client = parties[1]->NewClient(ot.get());
            client->Base(session, items.size());
            EXPECT_EQ(client->Online(session, items), expected) << name;
          },
          {.server_threads = 3, .client_threads = 2});
    }
  }
}

TEST_P(Miracl, RefusesAPointOffTheCurve) {
  const DhCurve& group = P256Group(CurveLibraryOf(settings_));
  Point beyond_the_prime;
  beyond_the_prime.fill(0xff);
  beyond_the_prime[0] = 2;
  for (Point point : {Point{}, beyond_the_prime}) {
    EXPECT_ERROR(group.Power(group.RandomExponent(), point), ProtocolError, "bad point");
  }
}

TEST_P(Miracl, ChangesNeitherTheHandshakeNorStoredState) {
  for (const char* name : {"ecc-nr", "ecc-dh", "ecc-dh-oprf"}) {
    const Protocol openssl({.oprf = name}), miracl(With(name));
    EXPECT_EQ(miracl.Describe({"oprf"}), openssl.Describe({"oprf"}));
    EXPECT_TRUE(StoredParametersOf(miracl).at("oprf.curve_library").is_ignored);
  }
}

TEST_P(Miracl, PromisesNothingThatItLacks) {
  EXPECT_ERROR(Protocol(With("ecc-dh", {{"oprf.curve", "k283"}})), UsageError, "OpenSSL only");
  const bool is_classic = GetParam() == "miracl-classic";
  EXPECT_EQ(Protocol(With("ecc-nr")).parameters().at("oprf.encrypt"),
            Value(is_classic ? "tables" : "constant-time"));
  if (!is_classic) return;
  EXPECT_ERROR(Protocol(With("ecc-nr", {{"oprf.encrypt", "constant-time"}})), UsageError,
               "cannot be had");
  for (const char* name : {"ecc-nr", "ecc-dh", "ecc-dh-oprf"}) {
    EXPECT_THAT(Protocol(With(name)).Caveats(), Contains(HasSubstr("not constant-time")));
  }
}

INSTANTIATE_TEST_SUITE_P(Backend, Miracl, ::testing::Values("miracl", "miracl-classic"),
                         [](const auto& form) {
                           return form.param == "miracl" ? "core" : "classic";
                         });

// Cached databases are labelled with this text.
TEST(CurveLibrary, IsNoPartOfADescription) {
  EXPECT_EQ(Protocol({.oprf = "ecc-dh"}).Describe({"oprf"}), "oprf=ecc-dh oprf.curve='p256' ");
}

}  // namespace
}  // namespace upsi
