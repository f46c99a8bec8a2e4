#include <set>

#include "group/schnorr_comb.h"
#include "oprf/naor_reingold.h"
#include "oprf/nr_pads.h"
#include "ot/random_ot.h"
#include "testing/parts.h"

namespace upsi {
namespace {

using test::InTheClear;
using test::MakeOprf;
using ::testing::HasSubstr;

TEST(NaorReingold, PlainIsEquation1) {
  // With a_j = j + 2, the item with bits 0 and 9 has the exponent a_0·a_1·a_10 = 2·3·12.
  Bytes key(size_t{129} * 32);
  for (size_t j = 0; j < 129; ++j) key[32 * j + 31] = j + 2;
  const Bytes item = ToBytes({0x201, 0});
  EXPECT_EQ(ToHex(MakeOprf("ecc-nr")->Plain(key, item)), ToHex(p256::Curve().MultiplyBase({{72}})));
  for (const uint64_t bits : {2048, 3072}) {
    Bytes expected(bits / 8);
    SchnorrGroup::OfSize(bits).PowerOfGenerator({{72}}, expected);
    EXPECT_EQ(MakeOprf("nr", {{{"modulus_bits", bits}}})->Plain(key, item), expected);
  }

  key[63] = 0;
  EXPECT_ERROR(NrKey::Parse(key), UsageError, "scalar 1 of the Naor-Reingold key is zero");
  EXPECT_ERROR(NrKey::Parse(Bytes(16)), UsageError, "129 scalars of 32 bytes");
  EXPECT_ERROR(MakeOprf("nr", {{{"modulus_bits", uint64_t{2560}}}}), UsageError, "2048 or 3072");
}

TEST(NaorReingold, TablesGiveWhatTheConstantTimeCodeDoes) {
  for (const auto& [name, count] : {std::pair{"ecc-nr", 2100}, {"nr", 40}}) {
    const auto tables = MakeOprf(name, {{{"encrypt", "tables"}}});
    const auto constant_time = MakeOprf(name);
    const Bytes key = tables->NewKey();
    const std::vector<Block> items = test::Random(1).Blocks(count);
    const std::vector<Block> values = InTheClear(*tables, key, items);
    EXPECT_TRUE(values == InTheClear(*constant_time, key, items));
    EXPECT_EQ(values.back(), Sha256().Add(tables->Plain(key, AsBytes(items.back()))).FinishBlock());
    EXPECT_THAT(constant_time->Caveats(), Not(Contains(HasSubstr("indexes tables"))));
    EXPECT_THAT(tables->Caveats(), Contains(HasSubstr("indexes tables")));
  }
  EXPECT_THAT(MakeOprf("nr")->Caveats(), Contains(HasSubstr("112 bits")));
}

TEST(SchnorrComb, GivesWhatOpenSslDoes) {
  Uint256 largest = p256::kOrder;
  SubtractInPlace(largest, {{1}});
  for (const size_t bits : {2048, 3072}) {
    const SchnorrGroup& group = SchnorrGroup::OfSize(bits);
    const SchnorrComb comb(group);
    for (const Uint256& exponent : {Uint256{{1}}, Uint256{{0, 1}}, largest, p256::RandomScalar()}) {
      Bytes power(bits / 8), expected(bits / 8);
      comb.PowerOfGenerator(exponent, power);
      group.PowerOfGenerator(exponent, expected);
      EXPECT_EQ(power, expected);
    }
  }
}

// The server sends `h`, and m = r_{1-b} throughout, which unmasks to zero where y[j] is 1.
std::string ClientError(const std::string& name, bool plain, ByteView h) {
  const auto oprf = MakeOprf(name, {{{"transfer", plain ? "plain" : "correlated"}}});
  const auto ot = test::MakePart<OtExtension>("kos");
  const auto server = [&](const Session& session) {
    const RandomOtsSent ots = SendRandomOts(session, *ot, 1, kBlocksPerPad);
    if (plain) session.channel.Send(h);
    Block b;
    session.channel.Receive(b);
    std::vector<Uint256> m(plain ? 2 * kBlockBits : kBlockBits);
    for (size_t j = 0; j < kBlockBits; ++j) m[j] = PadAt(ots.pads[1 - b.Bit(j)], j);
    session.channel.Send(m);
    if (!plain) session.channel.Send(h);
  };
  const auto client = [&](const Session& session) {
    const auto party = oprf->NewClient(ot.get());
    party->Base(session, 1);
    party->Online(session, std::vector<Block>{{1, 0}});
  };
  return test::RunParties(server, client).client_error;
}

TEST(NaorReingold, ClientRefusesABadElementButNoBadFactor) {
  Bytes generator(256), two(256);
  SchnorrGroup::OfSize(2048).PowerOfGenerator({{1}}, generator);
  two.back() = 2;  // In Z_p*, but not in the subgroup.
  for (const bool plain : {false, true}) {
    EXPECT_EQ(ClientError("ecc-nr", plain, p256::Curve().MultiplyBase({{1}})), "");
    EXPECT_THAT(ClientError("ecc-nr", plain, p256::Point{}), HasSubstr("bad point"));
    EXPECT_EQ(ClientError("nr", plain, generator), "");
    EXPECT_THAT(ClientError("nr", plain, two), HasSubstr("bad element"));
  }
}

// Two items with the same h would share their r, and together give away a factor of the key.
TEST(NaorReingold, PlainTransferBlindsEachItemAnew) {
  constexpr size_t kItems = 65;
  const auto oprf = MakeOprf("ecc-nr", {{{"transfer", "plain"}}});
  const auto ot = test::MakePart<OtExtension>("iknp");
  const auto server = oprf->NewServer(oprf->NewKey(), ot.get());
  std::set<p256::Point> distinct;
  for (int base_phase = 0; base_phase < 2; ++base_phase) {
    test::RunHonestly([&](const Session& session) { server->Base(session, kItems); },
                      [&](const Session& session) {
                        ot->Receive(session, kItems);
                        for (const size_t count : {kItems - 1, size_t{1}}) {
                          std::vector<p256::Point> h(count);
                          session.channel.Receive(h);
                          distinct.insert(h.begin(), h.end());
                        }
                      });
  }
  EXPECT_EQ(distinct.size(), 2 * kItems);
}

TEST(NaorReingold, PadsOutOfRangeAreRejectedNotReduced) {
  EXPECT_EQ(PadToScalar({{5}}), Uint256{{5}});
  Uint256 above = p256::kOrder;
  AddInPlace(above, {{5}});
  for (const Uint256& pad : {Uint256{}, p256::kOrder, above}) {
    EXPECT_TRUE(p256::IsScalar(PadToScalar(pad)));
    EXPECT_NE(PadToScalar(pad), Uint256{{5}});
  }
}

}  // namespace
}  // namespace upsi
