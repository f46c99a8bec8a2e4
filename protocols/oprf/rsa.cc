// RSA-PSI: blind RSA signatures as an OPRF (Kiss et al., Figure 1), with a full-domain hash H.
//
//   Server, key d                            Client, item y
//   Base                ── N ──▶             r random; keeps r^e and 1/r
//   Online              ◀── a ──             a = H(y)·r^e
//            b = a^d    ── b ──▶             F(y) = b / r, which is H(y)^d

#include "core/error.h"
#include "group/rsa_key.h"
#include "oprf/blinding.h"
#include "oprf/group_settings.h"

namespace upsi {
namespace {

Bignum FullDomainHash(const Modulus& n, ByteView item) { return n.Hash(item, "upsi-rsa-fdh"); }

Bytes Signature(const RsaKey& key, ByteView item) {
  Bytes value(key.modulus().bytes());
  ToBigEndian(FullDomainHash(key.modulus(), item), value);
  key.Sign(value);
  return value;
}

bool IsInRange(const Modulus& n, const Bignum& value) {
  return !BN_is_zero(value.get()) && BN_cmp(value.get(), n.get()) < 0;
}

Bignum Decode(const Modulus& n, ByteView bytes) {
  Bignum value = FromBigEndian(bytes);
  if (IsInRange(n, value)) return value;
  throw ProtocolError("bad RSA value from the peer: out of the range from 1 to N - 1");
}

class Signer final : public BulkPrf {
 public:
  Signer(ByteView key, size_t bits) : key_(key, bits) {}

  void Evaluate(std::span<const Block> items, std::span<Block> values) const override {
    for (size_t i = 0; i < items.size(); ++i) {
      values[i] = HashElement(Signature(key_, AsBytes(items[i])));
    }
  }

 private:
  RsaKey key_;
};

class RsaServer final : public BlindingServer {
 public:
  RsaServer(ByteView key, size_t bits) : BlindingServer(bits / 8), key_(key, bits) {}

  void Base(const Session& session, size_t capacity) override {
    Bytes n(key_.modulus().bytes());
    ToBigEndian(CopyOf(key_.modulus().get()), n);
    session.channel.Send(n);
    session.channel.Flush();
    BlindingServer::Base(session, capacity);
  }

 private:
  void Check(ByteView element) const override { Decode(key_.modulus(), element); }
  void RaiseToKey(std::span<uint8_t> element) const override { key_.Sign(element); }

  RsaKey key_;
};

// A pad is r^e and then 1/r, in Montgomery form, so that each takes one multiplication online.
class RsaClient final : public BlindingClient {
 public:
  explicit RsaClient(size_t bits) : BlindingClient(bits / 8, 2 * bits / 8), n_bytes_(bits / 8) {}

  void Base(const Session& session, size_t capacity) override {
    ReceiveModulus(session.channel);
    BlindingClient::Base(session, capacity);
  }

  void Save(Channel& file) const override {
    file.Send(n_bytes_);
    BlindingClient::Save(file);
  }

  void Restore(Channel& file, size_t capacity, size_t spent) override {
    ReceiveModulus(file);
    BlindingClient::Restore(file, capacity, spent);
  }

  uint64_t StorageBytes() const override { return size() + BlindingClient::StorageBytes(); }

 private:
  size_t size() const { return n_bytes_.size(); }

  void ReceiveModulus(Channel& from) {
    Forget();
    from.Receive(n_bytes_);
    if (n_bytes_.front() < 0x80 || n_bytes_.back() % 2 == 0) {
      throw ProtocolError("bad RSA modulus: not an odd number of " + std::to_string(8 * size()) +
                          " bits");
    }
    n_ = std::make_unique<Modulus>(FromBigEndian(n_bytes_));
  }

  void DrawPads(std::span<uint8_t> pads) const override {
    const auto half = [&](size_t i) { return pads.subspan(i * size(), size()); };
    const Bignum e = NewBignum();
    CheckOpenSsl(BN_set_word(e.get(), kRsaExponent));

    std::vector<Bignum> r(pads.size() / (2 * size()));
    for (size_t i = 0; i < r.size(); ++i) {
      r[i] = n_->Random();
      ToBigEndian(n_->ToMontgomery(n_->PublicPower(r[i], e)), half(2 * i));
    }
    n_->InvertEach(r, [this](const Bignum& product) { return Invert(product); });
    for (size_t i = 0; i < r.size(); ++i) ToBigEndian(n_->ToMontgomery(r[i]), half(2 * i + 1));
  }

  Bignum Invert(const Bignum& value) const {
    BN_set_flags(value.get(), BN_FLG_CONSTTIME);
    Bignum inverse(BN_mod_inverse(nullptr, value.get(), n_->get(), Scratch()));
    if (inverse) return inverse;
    ERR_clear_error();
    throw ProtocolError("bad RSA modulus: it has a small factor");
  }

  bool IsPad(ByteView pad) const override {
    return IsInRange(*n_, FromBigEndian(pad.first(size()))) &&
           IsInRange(*n_, FromBigEndian(pad.last(size())));
  }

  void Blind(Block item, ByteView pad, std::span<uint8_t> element) const override {
    Bignum a = FullDomainHash(*n_, AsBytes(item));
    n_->MontgomeryMultiply(a, FromBigEndian(pad.first(size())));
    ToBigEndian(a, element);
  }

  Block Unblind(std::span<uint8_t> element, ByteView pad) const override {
    Bignum b = Decode(*n_, element);
    n_->MontgomeryMultiply(b, FromBigEndian(pad.last(size())));
    ToBigEndian(b, element);
    return HashElement(element);
  }

  Bytes n_bytes_;
  std::unique_ptr<Modulus> n_;
};

class Rsa final : public Oprf {
 public:
  explicit Rsa(const Settings& settings) : bits_(ModulusBits(settings)) {}

  Bytes NewKey() const override { return RsaKey::Random(bits_); }

  Bytes Plain(ByteView key, ByteView input) const override {
    const RsaKey parsed(key, bits_);
    RsaKey::CheckPrimes(key);
    return Signature(parsed, input);
  }

  std::vector<Block> PlainValues(ByteView key, std::span<const Block> items) const override {
    const RsaKey parsed(key, bits_);  // Plain would test the primes again for each item.
    return ValuesOf(items,
                    [&](Block item) { return HashElement(Signature(parsed, AsBytes(item))); });
  }

  std::unique_ptr<BulkPrf> NewBulkPrf(ByteView key, uint64_t /*count*/,
                                      size_t /*threads*/) const override {
    return std::make_unique<Signer>(key, bits_);
  }

  std::unique_ptr<OprfServer> NewServer(ByteView key, const OtExtension* /*ot*/) const override {
    return std::make_unique<RsaServer>(key, bits_);
  }

  std::unique_ptr<OprfClient> NewClient(const OtExtension* /*ot*/) const override {
    return std::make_unique<RsaClient>(bits_);
  }

  OprfCost ExpectedCost(uint64_t /*server_size*/, uint64_t client_size) const override {
    const size_t size = bits_ / 8;
    OprfCost cost = BlindingCost(client_size, size, 2 * size);
    cost.base.to_client = size;
    cost.client_memory += client_size * 4 * size;  // Each r and a product, until r is inverted.
    return cost;
  }

  std::vector<std::string> Caveats() const override { return ModulusCaveats(bits_); }

 private:
  size_t bits_;
};

const Registration<Oprf, Rsa> kRegistration({
    .name = "rsa",
    .summary = "blind RSA signatures with a full-domain hash (Kiss et al., Figure 1)",
    .client_security = Security::kSemiHonest,
    .offers = {"server-key", "stored-state"},
    .parameters = {ModulusBitsParameter()},
    .hardness = RestsOnModulus("one-more RSA"),
});

}  // namespace
}  // namespace upsi
