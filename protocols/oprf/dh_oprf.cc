// Diffie-Hellman as an OPRF, so that the server builds the filter: the protocol of Resende and
// Aranha (Kales et al., §6.2), on a NIST curve in place of their GLS-254.
//
//   Server, key α                            Client, item y
//   Base                                     r random; keeps r and 1/r
//   Online              ◀── a ──             a = H(y)^r
//            b = a^α    ── b ──▶             F(y) = b^(1/r), which is H(y)^α

#include <algorithm>

#include "oprf/dh_key.h"
#include "oprf/group_settings.h"

namespace upsi {
namespace {

void HashEach(const DhGroup& group, ByteView elements, std::span<Block> values) {
  const size_t size = group.element_bytes();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = HashElement(elements.subspan(i * size, size));
}

class DhPrf final : public BulkPrf {
 public:
  DhPrf(const DhGroup& group, ByteView key) : key_(group, key) {}

  void Evaluate(std::span<const Block> items, std::span<Block> values) const override {
    Bytes elements(items.size() * key_.group().element_bytes());
    key_.group().HashAndPowerEach(key_.exponent(), items, elements);
    HashEach(key_.group(), elements, values);
  }

 private:
  DhKey key_;
};

// A pad is r and then 1/r.
class DhOprfClient final : public BatchBlindingClient {
 public:
  explicit DhOprfClient(const DhCurve& curve)
      : BatchBlindingClient(curve.element_bytes(), 2 * curve.exponent_bytes()), curve_(curve) {}

 private:
  size_t half() const { return curve_.exponent_bytes(); }

  void DrawPads(std::span<uint8_t> pads) const override {
    for (size_t at = 0; at < pads.size(); at += 2 * half()) {
      std::ranges::copy(*Secret(curve_.RandomExponent()), &pads[at]);
    }
    Secret<Bytes> inverses = Halves(pads, 0);
    curve_.InvertEach(*inverses);
    for (size_t at = 0; at < inverses->size(); at += half()) {
      std::copy_n(&(*inverses)[at], half(), &pads[2 * at + half()]);
    }
  }

  bool IsPad(ByteView pad) const override {
    return curve_.IsExponent(pad.first(half())) && curve_.IsExponent(pad.last(half()));
  }

  // The part of each pad that begins at `offset`.
  Secret<Bytes> Halves(ByteView pads, size_t offset) const {
    Secret<Bytes> halves(Bytes(pads.size() / 2));
    for (size_t at = 0; at < halves->size(); at += half()) {
      std::copy_n(&pads[2 * at + offset], half(), &(*halves)[at]);
    }
    return halves;
  }

  void BlindEach(std::span<const Block> items, ByteView pads,
                 std::span<uint8_t> elements) const override {
    curve_.HashAndPowerEach(*Halves(pads, 0), items, elements);
  }

  void UnblindEach(std::span<const Block> /*items*/, ByteView pads, std::span<uint8_t> elements,
                   std::span<Block> values) const override {
    curve_.PowerEach(*Halves(pads, half()), elements);
    HashEach(curve_, elements, values);
  }

  const DhCurve& curve_;
};

class DhOprf final : public Oprf {
 public:
  explicit DhOprf(const Settings& settings)
      : curve_(CurveOf(settings)), caveats_(CurveCaveats(settings)) {}

  // OpenSSL sets itself up on first use.
  void LoadConstants() override { Plain(NewKey(), {}); }

  Bytes NewKey() const override { return curve_.RandomExponent(); }

  Bytes Plain(ByteView key, ByteView input) const override {
    return DhKey(curve_, key).Encrypt(input);
  }

  std::vector<Block> PlainValues(ByteView key, std::span<const Block> items) const override {
    return ValuesOf(items, [&](Block item) { return HashElement(Plain(key, AsBytes(item))); });
  }

  std::unique_ptr<BulkPrf> NewBulkPrf(ByteView key, uint64_t /*count*/,
                                      size_t /*threads*/) const override {
    return std::make_unique<DhPrf>(curve_, key);
  }

  std::unique_ptr<OprfServer> NewServer(ByteView key, const OtExtension* /*ot*/) const override {
    return std::make_unique<DhServer>(curve_, key);
  }

  std::unique_ptr<OprfClient> NewClient(const OtExtension* /*ot*/) const override {
    return std::make_unique<DhOprfClient>(curve_);
  }

  OprfCost ExpectedCost(uint64_t /*server_size*/, uint64_t client_size) const override {
    return BlindingCost(client_size, curve_.element_bytes(), 2 * curve_.exponent_bytes());
  }

  std::vector<std::string> Caveats() const override { return caveats_; }

 private:
  const DhCurve& curve_;
  std::vector<std::string> caveats_;
};

const Registration<Oprf, DhOprf> kRegistration({
    .name = "ecc-dh-oprf",
    .summary = "blinded Diffie-Hellman on a curve; the server builds the filter (Resende, Aranha)",
    .client_security = Security::kSemiHonest,
    .offers = {"server-key", "stored-state"},
    .parameters = {CurveParameter(), CurveLibraryParameter(/*in_batches=*/true)},
    .hardness = RestsOn({{"one-more gap Diffie-Hellman"}, 128}),
});

}  // namespace
}  // namespace upsi
