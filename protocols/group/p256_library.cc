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
  void Multiply(std::span<const Uint256> scalars, std::span<const Affine> points,
                std::span<Point> products) const override {
    // With fewer than four lanes at work, it is not known to beat OpenSSL's assembly.
    const CodePath path = ActiveCodePath();
    if (path == CodePath::kPortable || path == CodePath::kNeon || scalars.size() < 4) {
      return OpenSslLibrary::Multiply(scalars, points, products);
    }
    UPSI_KERNEL(MultiplyOnP256)(scalars, points, products);
  }
};

}  // namespace

const Library& Vectors() {
  static const VectorLibrary kLibrary;
  return kLibrary;
}

const Library& OpenSsl() {
  static const OpenSslLibrary kLibrary;
  return kLibrary;
}

}  // namespace upsi::p256
