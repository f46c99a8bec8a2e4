// ECC-NR: the Naor-Reingold PRF on P-256, with compressed points.

#include <algorithm>

#include "group/p256_batch.h"
#include "oprf/group_settings.h"
#include "oprf/nr_oprf.h"

namespace upsi {
namespace {

using p256::Point;

// Calls multiply(products), and lays those end to end.
template <class Multiply>
void WriteProducts(size_t count, std::span<uint8_t> powers, const Multiply& multiply) {
  std::vector<Point> products(count);
  multiply(products);
  std::ranges::copy(AsBytes(products), powers.begin());
}

class Curve final : public NrGroup {
 public:
  explicit Curve(const p256::Library& library) : library_(library) {}

  size_t element_bytes() const override { return sizeof(Point); }

  void PowersOfGenerator(std::span<const Uint256> exponents,
                         std::span<uint8_t> powers) const override {
    WriteProducts(exponents.size(), powers,
                  [&](std::span<Point> products) { library_.MultiplyBase(exponents, products); });
  }

  void Powers(std::span<const Uint256> exponents, ByteView bases,
              std::span<uint8_t> powers) const override {
    const std::vector<p256::Affine> points = p256::DecodeEach(bases);
    WriteProducts(exponents.size(), powers, [&](std::span<Point> products) {
      library_.Multiply(exponents, points, products);
    });
  }

  Table NewTable(uint64_t count, size_t threads) const override {
    return [table = library_.NewTable(count, threads)](std::span<const Uint256> exponents,
                                                       std::span<uint8_t> powers) {
      WriteProducts(exponents.size(), powers,
                    [&](std::span<Point> products) { table(exponents, products); });
    };
  }

  uint64_t TableBytes(uint64_t count) const override { return library_.TableBytes(count); }

 private:
  const p256::Library& library_;
};

class EccNr final : public NrOprf {
 public:
  explicit EccNr(const Settings& settings)
      : NrOprf(settings, std::make_unique<Curve>(CurveLibraryOf(settings))),
        library_(CurveLibraryOf(settings)) {
    if (settings.Choice("encrypt") == "constant-time" && !library_.is_constant_time()) {
      throw UsageError("oprf.encrypt=constant-time cannot be had with curve_library=" +
                       settings.Choice("curve_library"));
    }
  }

  // Without a constant-time library, the caveat about the tables would understate the matter.
  std::vector<std::string> Caveats() const override {
    return library_.is_constant_time() ? NrOprf::Caveats() : library_.Caveats();
  }

 private:
  const p256::Library& library_;
};

const Registration<Oprf, EccNr> kRegistration({
    .name = "ecc-nr",
    .summary = "the Naor-Reingold PRF on P-256, by OT (Kales et al., Figure 2)",
    .client_security = Security::kMalicious,
    .needs = {"ot"},
    .offers = {"server-key", "stored-state"},
    .parameters = NrOprf::Parameters({CurveLibraryParameter(/*in_batches=*/true)}),
    .hardness = RestsOn({{"decisional Diffie-Hellman"}, 128}),
});

}  // namespace
}  // namespace upsi
