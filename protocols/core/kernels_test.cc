// Each kernel of this folder against its definition, on every code path.

#include "core/aes.h"
#include "core/gf128.h"
#include "core/tccr.h"
#include "core/transpose.h"
#include "testing/support.h"

namespace upsi {
namespace {

using test::BlockFromHex;
using test::OnEveryCodePath;

Block ReferenceAes(const AesKey& key, Block block) {
  internal::EncryptWithOpenSsl(key, AsBytes(block).data(), 1);
  return block;
}

Block ReferenceProduct(Block a, Block b) {
  Block product;
  for (size_t i = 0; i < kBlockBits; ++i) {
    product ^= a.Times(b.Bit(i));
    a = Block{a.low << 1, a.high << 1 | a.Bit(63)} ^ Block { 0x87, 0 }.Times(a.Bit(127));
  }
  return product;
}

TEST(Aes, MatchesFips197) {
  const AesKey appendix_a = ExpandAesKey(BlockFromHex("2b7e151628aed2a6abf7158809cf4f3c"));
  EXPECT_EQ(appendix_a.round_keys.back(), BlockFromHex("d014f9a8c9ee2589e13f0cc8b6630ca6"));
  OnEveryCodePath([] {
    Block block = BlockFromHex("00112233445566778899aabbccddeeff");
    AesEncrypt(ExpandAesKey(BlockFromHex("000102030405060708090a0b0c0d0e0f")), {&block, 1},
               {&block, 1});
    EXPECT_EQ(block, BlockFromHex("69c4e0d86a7b0430d8cdb78070b4c55a"));
  });
}

TEST(Aes, EveryBatchSizeMatchesOpenSsl) {
  test::Random random(1);
  OnEveryCodePath([&] {
    for (size_t size = 0; size < 75; ++size) {
      const AesKey key = ExpandAesKey(random.NextBlock());
      const std::vector<Block> input = random.Blocks(size);
      const uint64_t first = (uint64_t{1} << 32) - 5;
      std::vector<Block> encrypted(size), stream(size);
      AesEncrypt(key, input, encrypted);
      AesCounter(key, first, stream);
      for (size_t i = 0; i < size; ++i) {
        ASSERT_EQ(encrypted[i], ReferenceAes(key, input[i]));
        ASSERT_EQ(stream[i], ReferenceAes(key, {first + i, 0}));
      }
    }
  });
}

TEST(Tccr, FollowsItsFormula) {
  test::Random random(2);
  OnEveryCodePath([&] {
    const AesKey key = ExpandAesKey(random.NextBlock());
    const std::vector<Block> input = random.Blocks(21);
    const Block offset = random.NextBlock();
    std::vector<Block> output(input.size());
    TccrHash(key, input, offset, {1000, 7}, output);
    for (size_t i = 0; i < input.size(); ++i) {
      const Block inner = ReferenceAes(key, input[i] ^ offset);
      ASSERT_EQ(output[i], ReferenceAes(key, inner ^ Block{1000 + i, 7}) ^ inner);
    }
  });
}

// X1 = C·H in test case 2 of McGrew and Viega's GCM, with the bits of each byte reversed.
TEST(Gf128, MatchesGcm) {
  const Block h = test::BlockFromHex("6697d22bf75134dc11325f9a532cd474");
  const Block c = test::BlockFromHex("c0115b73066dc549cf14439d8e4d7f1e");
  OnEveryCodePath([&] {
    EXPECT_EQ(InnerProduct({&c, 1}, {&h, 1}),
              test::BlockFromHex("7a74e362890e461134a10d16caca7bed"));
  });
}

TEST(Gf128, InnerProductMatchesShiftAndAdd) {
  test::Random random(3);
  OnEveryCodePath([&] {
    for (size_t size = 0; size < 20; ++size) {
      const std::vector<Block> a = random.Blocks(size), b = random.Blocks(size);
      Block expected;
      for (size_t i = 0; i < size; ++i) expected ^= ReferenceProduct(a[i], b[i]);
      ASSERT_EQ(InnerProduct(a, b), expected);
    }
  });
}

TEST(Transpose, MovesEveryBit) {
  test::Random random(4);
  OnEveryCodePath([&] {
    const size_t stride = 12, squares = 11;
    const std::vector<Block> columns = random.Blocks(kBlockBits * stride);
    std::vector<Block> rows(kBlockBits * squares), expected(rows.size());
    ColumnsToRows(columns.data(), stride, rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      for (size_t j = 0; j < kBlockBits; ++j) {
        expected[i].AddBit(j, columns[j * stride + i / kBlockBits].Bit(i % kBlockBits));
      }
    }
    EXPECT_TRUE(rows == expected);
  });
}

}  // namespace
}  // namespace upsi
