#include "pir/puncturable_set.h"

#include <numeric>

#include "testing/support.h"

namespace upsi {
namespace {

// With one word of working memory nearly every member is compared, and with 32 only a repeat.
TEST(PuncturableSet, ARepeatedMemberIsFoundAtAnyPlaceOnEveryCodePath) {
  test::OnEveryCodePath([] {
    for (const size_t words : {1, 32}) {
      std::vector<uint32_t> seen(words), members(139);
      std::iota(members.begin(), members.end(), 1000);
      EXPECT_TRUE(UPSI_KERNEL(AreDistinct)(members, seen));
      for (const size_t from : {0, 63, 64, 138}) {
        for (size_t to = 0; to < members.size(); ++to) {
          std::vector<uint32_t> repeating = members;
          repeating[to] = members[from];
          EXPECT_EQ(UPSI_KERNEL(AreDistinct)(repeating, seen), from == to) << from << " " << to;
        }
      }
    }
  });
}

}  // namespace
}  // namespace upsi
