#include "pir/batch_scan.h"

#include "testing/support.h"

namespace upsi {
namespace {

TEST(BatchScan, ABandGivesTheSumsOfItsRowsOnEveryCodePath) {
  test::Random random(1);
  for (const auto& [bins, record_bytes, rows] :
       {std::tuple<size_t, size_t, size_t>{1, 128, kBandRows},
        {2, 12, kBandRows},
        {37, 120, 1},
        {37, 120, kBandRows - 1},
        {200, 128, kBandRows}}) {
    const std::vector<Block> table = random.Blocks((rows * bins + 1) * kLanes);
    const uint8_t* const records = AsBytes(table).data();
    std::vector<uint64_t> choices(kGroups * bins);
    for (uint64_t& word : choices) word = random.NextBlock().low;
    const BatchCode code(bins, 1000, random.NextBlock());
    ASSERT_TRUE(code.has_unit_strides());
    BandScan band = {records, record_bytes,   bins,           rows,
                     {},      choices.data(), 64 - kBandRows, nullptr};
    const std::vector<Block> before = random.Blocks(choices.size() * kLanes);
    std::vector<Block> expected = before;
    for (size_t row = 0; row < rows; ++row) {
      band.maps[row] = code.MapsOf(row);
      portable::AddRow({records + row * bins * record_bytes, record_bytes, bins, band.maps[row],
                        choices.data(), band.bit + row, expected.data(), 1});
    }
    test::OnEveryCodePath([&] {
      std::vector<Block> sums = before;
      band.sums = sums.data();
      UPSI_KERNEL(AddBand)(band);
      EXPECT_EQ(sums, expected);
    });
  }
}

}  // namespace
}  // namespace upsi
