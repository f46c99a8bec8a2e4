#pragma once

#include <span>

#include "core/buffer.h"
#include "core/cpu.h"
#include "group/p256.h"

namespace upsi::p256 {

// Multiplies the generator by many scalars at once: one table entry for each window of a scalar,
// summed in affine coordinates, with one inversion shared by the whole batch.
class BaseTable {
 public:
  // 64 MiB of table. Wider windows lose more in the cache than they save.
  static constexpr size_t kWidestWindow = 16;

  // The window that makes building the table and `count` multiplications cheapest together.
  static size_t BestWindow(uint64_t count);

  static uint64_t MemoryBytes(size_t window_bits);

  BaseTable(size_t window_bits, size_t threads);

  // products[i] = scalars[i]·G, for scalars in Z_q*. Batches of a thousand pay best. Thread-safe.
  // NOT constant-time: it indexes memory by the scalars.
  void Multiply(std::span<const Uint256> scalars, std::span<Point> products) const;

  // The same, with no branch and no address that depends on a scalar. It reads half of the table
  // for each scalar, so the window should be narrow.
  void MultiplyInConstantTime(std::span<const Uint256> scalars, std::span<Point> products) const;

 private:
  void FillWindow(size_t window);

  size_t window_bits_;
  Buffer<Affine> entries_;
};

struct TableView {
  size_t windows;
  size_t window_bits;
  // Entry (w << window_bits) + d is d·2^(w·window_bits)·G, for d > 0, in the Montgomery form of
  // group/field_p256_wide.h.
  std::span<const Affine> entries;
};

}  // namespace upsi::p256

namespace upsi {

// Two summands always differ in x: they are ±a·G and ±b·G with 0 < a < b and a + b below the order.
UPSI_DECLARE_KERNELS(void SumTableEntries(const p256::TableView& table,
                                          std::span<const Uint256> scalars,
                                          std::span<p256::Point> products);)
// Its digits are signed, so the windows must reach above the top bit of a scalar, or to bit 255.
UPSI_DECLARE_KERNELS(void SumTableEntriesInConstantTime(const p256::TableView& table,
                                                        std::span<const Uint256> scalars,
                                                        std::span<p256::Point> products);)

}  // namespace upsi
