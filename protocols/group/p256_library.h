// The library that does P-256's scalar multiplications. All give the same points. Hashing to the
// curve and checking a peer's point are ours with every one.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "group/p256.h"

namespace upsi::p256 {

// Scalars lie in Z_q*, and the spans of a call have one size. Thread-safe.
class Library {
 public:
  using Table = std::function<void(std::span<const Uint256> scalars, std::span<Point> products)>;

  virtual ~Library() = default;

  virtual void MultiplyBase(std::span<const Uint256> scalars, std::span<Point> products) const = 0;
  virtual void Multiply(std::span<const Uint256> scalars, std::span<const Affine> points,
                        std::span<Point> products) const = 0;

  // Whether the time of those two is meant not to depend on the scalars.
  virtual bool is_constant_time() const { return true; }

  // MultiplyBase for about `count` scalars in all, from a table that it indexes by them.
  virtual Table NewTable(uint64_t count, size_t threads) const = 0;
  virtual uint64_t TableBytes(uint64_t count) const = 0;

  virtual std::vector<std::string> Caveats() const { return {}; }
};

// With our own BaseTable.
const Library& OpenSsl();

// The same, but for whole batches on x86's vectors, where our own kernels are the faster.
const Library& Vectors();

// Whether our kernels beat scalar code on the active code path, for a batch of that size.
bool KernelsAreFaster(size_t count);

// Null in a build without that library. They are defined in backends/.
const Library* MiraclCore();
const Library* MiraclClassic();

}  // namespace upsi::p256

namespace upsi {

// As Library::Multiply, in constant time.
UPSI_DECLARE_KERNELS(void MultiplyOnP256(std::span<const Uint256> scalars,
                                         std::span<const p256::Affine> points,
                                         std::span<p256::Point> products);)

}  // namespace upsi
