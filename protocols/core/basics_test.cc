#include "core/buffer.h"
#include "core/cpu.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/sha256.h"
#include "core/sha512.h"
#include "testing/support.h"

namespace upsi {
namespace {

TEST(Sha256, MatchesFips180AndStartsOver) {
  Sha256 hash;
  for (int use = 0; use < 2; ++use) {
    EXPECT_EQ(ToHex(hash.Add(std::string("a")).Add(std::string("bc")).Finish()),
              "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  }
}

TEST(Sha512, MatchesFips180AndStartsOver) {
  Sha512 hash;
  for (int use = 0; use < 2; ++use) {
    EXPECT_EQ(ToHex(hash.Add(std::string("a")).Add(std::string("bc")).Finish()),
              "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a"
              "2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f");
  }
}

TEST(Hex, RefusesAnythingButPairsOfDigits) {
  EXPECT_EQ(FromHex("00fF", "it"), (Bytes{0, 255}));
  EXPECT_EQ(FromHex("", "it"), Bytes{});
  for (const char* bad : {"0", "abc", "0g", "00 11", "0x00"}) {
    EXPECT_ERROR(FromHex(bad, "the key"), UsageError, "the key must be pairs of hex digits");
  }
}

TEST(Random, NeverRepeats) { EXPECT_NE(RandomBlock(), RandomBlock()); }

TEST(ParallelFor, CoversEachIndexOnce) {
  for (const size_t threads : {1, 2, 3, 16}) {
    for (const size_t count : {0, 1, 2, 10}) {
      std::vector<int> visits(count);
      ParallelFor(threads, count, [&](size_t begin, size_t end) {
        EXPECT_LT(begin, end);
        for (size_t i = begin; i < end; ++i) ++visits[i];
      });
      EXPECT_EQ(visits, std::vector<int>(count, 1));
    }
  }
}

TEST(ParallelFor, PassesOnAnExceptionFromAnotherThread) {
  const auto work = [](size_t begin, size_t /*end*/) {
    if (begin > 0) throw ProtocolError("from the second");
  };
  EXPECT_ERROR(ParallelFor(2, 2, work), ProtocolError, "from the second");
}

TEST(ParallelFor, WorksWithinItselfAndAfterAnException) {
  const auto fail = [](size_t /*begin*/, size_t /*end*/) { throw ProtocolError("from all"); };
  EXPECT_ERROR(ParallelFor(3, 3, fail), ProtocolError, "from all");
  std::atomic<size_t> visits = 0;
  ParallelFor(3, 3, [&](size_t /*begin*/, size_t /*end*/) {
    ParallelFor(2, 10, [&](size_t begin, size_t end) { visits += end - begin; });
  });
  EXPECT_EQ(visits, 30);
}

TEST(Buffer, HasBothEndsAroundTheSizeOfAHugePage) {
  for (const size_t size : {(1 << 20) - 1, 1 << 20, 2 << 20, (2 << 20) + 1, (3 << 20) + 1}) {
    Buffer<uint8_t> buffer(size);
    EXPECT_EQ(std::exchange(buffer[0], 1) + std::exchange(buffer[size - 1], 1), 0);
  }
}

TEST(Buffer, StartsAsZeros) {
  const Buffer<uint32_t> buffer(1000);
  EXPECT_EQ(std::count(buffer.begin(), buffer.end(), 0), 1000);
}

TEST(CodePath, UnknownOneIsRefused) {
  EXPECT_ERROR(ForceCodePath("mmx"), UsageError, "no code path 'mmx'; it has portable");
}

}  // namespace
}  // namespace upsi
