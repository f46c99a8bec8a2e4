#include <bit>

#include "core/simd.h"
#include "ot/small_vole.h"

UPSI_KERNEL_BEGIN
namespace {

// Wides in flight. Eight registers keep the AES units busy, and more would be spilled. The portable
// path takes more, because OpenSSL is slow to change its key.
#if defined(UPSI_PATH_portable)
constexpr size_t kDepth = 4;
#else
constexpr size_t kDepth = 8 / Wide::kRegisters;
#endif
constexpr size_t kTileBlocks = kDepth * kLanes;

// The same kTileBlocks blocks of u and of each column.
struct Tile {
  Wide counters[kDepth];
  Wide u[kDepth];
  Wide columns[kMostFieldBits][kDepth];
};

UPSI_INLINE void AddPrg(const AesKey& seed, const Wide (&counters)[kDepth], Wide (&sum)[kDepth]) {
  Wide r[kDepth];
  UPSI_UNROLL for (size_t d = 0; d < kDepth; ++d) r[d] = counters[d];
  Encrypt(seed, r);
  UPSI_UNROLL for (size_t d = 0; d < kDepth; ++d) sum[d] ^= r[d];
}

// The sums over every x but 0, at two XORs for each whatever k is. In the Gray code, step n flips
// bit i = ctz(n) of x for all later steps, so it adds the sum of their r_x to column i.
UPSI_INLINE void SumTile(std::span<const AesKey> seeds, size_t k, uint64_t first, Tile& tile) {
  UPSI_UNROLL for (size_t d = 0; d < kDepth; ++d) {
    tile.counters[d] = CountUp({first + d * kLanes, 0});
    tile.u[d] = {};
    for (size_t i = 0; i < k; ++i)
      Store(Broadcast({}), reinterpret_cast<Block*>(&tile.columns[i][d]));
  }
  for (size_t n = seeds.size() - 1; n > 0; --n) {
    AddPrg(seeds[n ^ (n >> 1)], tile.counters, tile.u);
    Wide* column = tile.columns[std::countr_zero(n)];
    UPSI_UNROLL for (size_t d = 0; d < kDepth; ++d) column[d] ^= tile.u[d];
  }
}

}  // namespace

void VoleOfAll(std::span<const AesKey> seeds, std::span<Block> u, Block* columns) {
  const size_t k = std::countr_zero(seeds.size()), height = u.size();
  Tile tile;
  for (size_t first = 0; first < height; first += kTileBlocks) {
    SumTile(seeds, k, first, tile);
    AddPrg(seeds[0], tile.counters, tile.u);
    for (size_t d = 0, at = first; d < kDepth && at < height; ++d, at += kLanes) {
      Store(tile.u[d], &u[at], height - at);
      for (size_t i = 0; i < k; ++i) {
        Store(tile.columns[i][d], columns + i * height + at, height - at);
      }
    }
  }
}

void VoleOfAllButOne(std::span<const AesKey> seeds, uint64_t delta, std::span<const Block> c,
                     Block* columns) {
  const size_t k = std::countr_zero(seeds.size()), height = c.size();
  Tile tile;
  for (size_t first = 0; first < height; first += kTileBlocks) {
    SumTile(seeds, k, first, tile);
    for (size_t d = 0, at = first; d < kDepth && at < height; ++d, at += kLanes) {
      const Wide correction = Load(&c[at], height - at);
      for (size_t i = 0; i < k; ++i) {
        const Wide mask = SpreadBit0(Broadcast({delta >> i, 0}));
        Store(tile.columns[i][d] ^ (correction & mask), columns + i * height + at, height - at);
      }
    }
  }
}

UPSI_KERNEL_END
