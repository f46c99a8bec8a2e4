#include "group/p256_library.h"

#include <memory>

#include "group/p256_base_table.h"

namespace upsi::p256 {
namespace {

class OpenSslLibrary : public Library {
 public:
  void MultiplyBase(std::span<const Uint256> scalars, std::span<Point> products) const override {
    Curve curve;
    for (size_t i = 0; i < scalars.size(); ++i) products[i] = curve.MultiplyBase(scalars[i]);
  }

  void Multiply(std::span<const Uint256> scalars, std::span<const Affine> points,
                std::span<Point> products) const override {
    Curve curve;
    for (size_t i = 0; i < scalars.size(); ++i) products[i] = curve.Multiply(scalars[i], points[i]);
  }

  Table NewTable(uint64_t count, size_t threads) const override {
    const auto table = std::make_shared<const BaseTable>(BaseTable::BestWindow(count), threads);
    return [table](std::span<const Uint256> scalars, std::span<Point> products) {
      table->Multiply(scalars, products);
    };
  }

  uint64_t TableBytes(uint64_t count) const override {
    return BaseTable::MemoryBytes(BaseTable::BestWindow(count));
  }
};

class VectorLibrary final : public OpenSslLibrary {
 public:
  void MultiplyBase(std::span<const Uint256> scalars, std::span<Point> products) const override {
    // A batch takes one inversion for each window, which a small batch does not repay.
    constexpr size_t kFewestScalars = 128, kWindowBits = 6;
    if (!KernelsAreFaster(scalars.size()) || scalars.size() < kFewestScalars) {
      return OpenSslLibrary::MultiplyBase(scalars, products);
    }
    static const BaseTable table(kWindowBits, /*threads=*/1);
    table.MultiplyInConstantTime(scalars, products);
  }

  void Multiply(std::span<const Uint256> scalars, std::span<const Affine> points,
                std::span<Point> products) const override {
    if (!KernelsAreFaster(scalars.size())) {
      return OpenSslLibrary::Multiply(scalars, points, products);
    }
    UPSI_KERNEL(MultiplyOnP256)(scalars, points, products);
  }
};

}  // namespace

// With fewer than four lanes, the kernels are not known to beat OpenSSL's assembly.
bool KernelsAreFaster(size_t count) {
  return count >= 4 && ActiveCodePath() != CodePath::kPortable &&
         ActiveCodePath() != CodePath::kNeon;
}

const Library& Vectors() {
  static const VectorLibrary kLibrary;
  return kLibrary;
}

const Library& OpenSsl() {
  static const OpenSslLibrary kLibrary;
  return kLibrary;
}

}  // namespace upsi::p256
