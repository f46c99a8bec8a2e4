#include "psi/protocol.h"
#include "testing/support.h"

namespace upsi {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

auto Mentions(const std::string& text) { return Contains(HasSubstr(text)); }

TEST(ThreatModel, HintsThatAreUpdatedInPlaceNeedASemiHonestClient) {
  for (const auto& [lookup, in_place] : {std::pair{"checklist", Security::kSemiHonest},
                                         {"singlepass", Security::kSemiHonest},
                                         {"dpf", Security::kMalicious},
                                         {"batch-dpf", Security::kMalicious},
                                         {"download", Security::kMalicious}}) {
    Choice choice = {.oprf = "gc-aes", .lookup = lookup};
    EXPECT_EQ(Protocol(choice).ClientSecurity(), Security::kMalicious);
    EXPECT_THAT(Protocol(choice).Caveats(), Not(Mentions("joined and left")));
    choice.settings["psi.updates"] = uint64_t{10};
    EXPECT_EQ(Protocol(choice).ClientSecurity(), in_place) << lookup;
    EXPECT_THAT(Protocol(choice).Caveats(), Mentions("joined and left"));
    choice.settings["psi.update_method"] = "additional";
    EXPECT_EQ(Protocol(choice).ClientSecurity(), Security::kMalicious);
  }
}

TEST(ThreatModel, CaveatsHaveTheLimitsOfEachPart) {
  const auto caveats = [](const Choice& choice) { return Protocol(choice).Caveats(); };
  EXPECT_THAT(caveats({.oprf = "gc-aes"}), Mentions("111 bits"));
  EXPECT_THAT(caveats({.oprf = "gc-lowmc"}), Mentions("114 bits"));
  EXPECT_THAT(caveats({.oprf = "gc-aes", .lookup = "batch-dpf"}), Mentions("is an estimate"));
  for (const char* ot : {"kos", "softspoken"}) {
    EXPECT_THAT(caveats({.oprf = "ecc-nr", .ot = ot}), Mentions("must bar a client"));
  }
  EXPECT_THAT(caveats({.oprf = "ecc-nr", .ot = "iknp"}), Not(Mentions("must bar a client")));
  Choice checklist = {.oprf = "gc-aes", .lookup = "checklist"};
  EXPECT_THAT(caveats(checklist), Not(Mentions("coverage")));
  checklist.settings["lookup.coverage"] = 0.9999;
  EXPECT_THAT(caveats(checklist), Mentions("coverage"));
}

TEST(ThreatModel, ChecklistNamesTheTimingOfThreadsUnlessItHasOnePartition) {
  Choice choice = {.oprf = "gc-aes", .lookup = "checklist"};
  EXPECT_THAT(Protocol(choice).Caveats(), Mentions("several client threads"));
  choice.settings["lookup.partitions"] = uint64_t{1};
  EXPECT_THAT(Protocol(choice).Caveats(), Not(Mentions("several client threads")));
}

TEST(ThreatModel, LookupsWithHintsSayWhatHetzEtAlLeaveOpen) {
  for (const char* lookup : {"checklist", "singlepass"}) {
    Choice choice = {.oprf = "gc-aes", .lookup = lookup};
    EXPECT_THAT(Protocol(choice).Caveats(), Mentions("no proof against a malicious client"));
    choice.settings["psi.updates"] = uint64_t{10};
    EXPECT_THAT(Protocol(choice).Caveats(), Mentions("no formal security"));
    EXPECT_THAT(Protocol(choice).Caveats(), Mentions("irrelevant in their setting"));
  }
}

}  // namespace
}  // namespace upsi
