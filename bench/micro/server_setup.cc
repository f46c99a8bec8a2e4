// The server setup of the public-key protocols, beside the least that OpenSSL needs for an item:
// one hash into the group, one secret exponentiation, one encoding. The bare side shares no code
// with the protocols, and keeps all of its objects from one item to the next.
//
// The two sides take turns, so that a busy machine slows both. The counters are medians over the
// turns: microseconds an item, and their ratio.

#include <benchmark/benchmark.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/obj_mac.h>
#include <openssl/rsa.h>

#include <algorithm>

#include "core/openssl.h"
#include "psi/driver.h"
#include "psi/protocol.h"
#include "workload/synthetic_sets.h"

namespace upsi {
namespace {

constexpr int kTurns = 7;

using Number = Owned<BIGNUM, BN_free>;

class Bare {
 public:
  virtual ~Bare() = default;
  virtual void Encrypt(Block item) = 0;

 protected:
  explicit Bare(size_t bytes) : hash_(bytes), output_(bytes + 1) {}

  // Fills hash_ with SHAKE256 of the item and a counter.
  void Hash(Block item, uint8_t counter = 0) {
    CheckOpenSsl(EVP_DigestInit_ex2(digest_.get(), shake_.get(), nullptr));
    CheckOpenSsl(EVP_DigestUpdate(digest_.get(), &item, sizeof(item)));
    CheckOpenSsl(EVP_DigestUpdate(digest_.get(), &counter, 1));
    CheckOpenSsl(EVP_DigestFinalXOF(digest_.get(), hash_.data(), hash_.size()));
  }

  Bytes hash_;
  Bytes output_;
  Number x_{BN_new()};
  Number key_{BN_new()};
  Owned<BN_CTX, BN_CTX_free> scratch_{BN_CTX_new()};

 private:
  Owned<EVP_MD, EVP_MD_free> shake_{EVP_MD_fetch(nullptr, "SHAKE256", nullptr)};
  Owned<EVP_MD_CTX, EVP_MD_CTX_free> digest_{EVP_MD_CTX_new()};
};

class BareRsa final : public Bare {
 public:
  explicit BareRsa(size_t bits)
      : Bare(bits / 8),
        pair_(CheckOpenSsl(EVP_RSA_gen(bits))),
        signer_(EVP_PKEY_CTX_new_from_pkey(nullptr, pair_.get(), nullptr)) {
    CheckOpenSsl(EVP_PKEY_sign_init(signer_.get()) > 0);
    CheckOpenSsl(EVP_PKEY_CTX_set_rsa_padding(signer_.get(), RSA_NO_PADDING) > 0);
  }

  void Encrypt(Block item) override {
    Hash(item);
    hash_[0] &= 0x7f;
    size_t size = output_.size();
    CheckOpenSsl(EVP_PKEY_sign(signer_.get(), output_.data(), &size, hash_.data(), hash_.size()) >
                 0);
  }

 private:
  Owned<EVP_PKEY, EVP_PKEY_free> pair_;
  Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> signer_;
};

class BareDh final : public Bare {
 public:
  explicit BareDh(size_t bits)
      : Bare(bits / 8),
        p_(bits == 2048 ? BN_get_rfc3526_prime_2048(nullptr) : BN_get_rfc3526_prime_3072(nullptr)) {
    CheckOpenSsl(BN_rand(key_.get(), 256, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY));
    CheckOpenSsl(BN_MONT_CTX_set(montgomery_.get(), p_.get(), scratch_.get()));
  }

  void Encrypt(Block item) override {
    Hash(item);
    BIGNUM* x = CheckOpenSsl(BN_bin2bn(hash_.data(), hash_.size(), x_.get()));
    CheckOpenSsl(BN_mod_sqr(x, x, p_.get(), scratch_.get()));
    CheckOpenSsl(BN_mod_exp_mont_consttime(power_.get(), x, key_.get(), p_.get(), scratch_.get(),
                                           montgomery_.get()));
    CheckOpenSsl(BN_bn2binpad(power_.get(), output_.data(), hash_.size()) > 0);
  }

 private:
  Number p_;
  Number power_{BN_new()};
  Owned<BN_MONT_CTX, BN_MONT_CTX_free> montgomery_{BN_MONT_CTX_new()};
};

// OpenSSL has no hash to a curve. The cheapest that can be made of it tries hashes for x.
class BareCurve final : public Bare {
 public:
  BareCurve(int nid, int bits)
      : Bare((bits + 7) / 8), bits_(bits), curve_(CheckOpenSsl(EC_GROUP_new_by_curve_name(nid))) {
    CheckOpenSsl(BN_rand_range(key_.get(), EC_GROUP_get0_order(curve_.get())));
  }

  void Encrypt(Block item) override {
    const EC_GROUP* curve = curve_.get();
    BN_CTX* scratch = scratch_.get();
    for (uint8_t counter = 0;; ++counter) {
      Hash(item, counter);
      hash_[0] &= 0xff >> (8 * hash_.size() - bits_);
      CheckOpenSsl(BN_bin2bn(hash_.data(), hash_.size(), x_.get()));
      if (EC_POINT_set_compressed_coordinates(curve, point_.get(), x_.get(), 0, scratch) == 1)
        break;
      ERR_clear_error();
    }
    for (BN_ULONG h = BN_get_word(EC_GROUP_get0_cofactor(curve)); h > 1; h /= 2) {
      CheckOpenSsl(EC_POINT_dbl(curve, point_.get(), point_.get(), scratch));
    }
    CheckOpenSsl(EC_POINT_mul(curve, product_.get(), nullptr, point_.get(), key_.get(), scratch));
    CheckOpenSsl(EC_POINT_point2oct(curve, product_.get(), POINT_CONVERSION_COMPRESSED,
                                    output_.data(), output_.size(), scratch));
  }

 private:
  size_t bits_;
  Owned<EC_GROUP, EC_GROUP_free> curve_;
  Owned<EC_POINT, EC_POINT_free> point_{EC_POINT_new(curve_.get())};
  Owned<EC_POINT, EC_POINT_free> product_{EC_POINT_new(curve_.get())};
};

// The phase as a party runs it on one thread, but for drawing the key, which no timer covers.
double SecondsOfOurs(const Protocol& protocol, const ItemSet& items) {
  Meter meter;
  protocol.driver().Encrypt(protocol, items, meter, {});
  return meter.timers["read"] + meter.timers["encrypt"] + meter.timers["insert"];
}

double SecondsOfBare(Bare& bare, const ItemSet& items) {
  std::vector<Block> blocks(items.size());
  items.Read(0, blocks);
  const double started = Now();
  for (const Block item : blocks) bare.Encrypt(item);
  return Now() - started;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void ServerSetup(benchmark::State& state, const Choice& choice, Bare&& bare) {
  Protocol protocol(choice);
  protocol.LoadConstants();
  const uint64_t count = state.range(0);
  std::vector<double> ours, theirs, ratios;
  while (state.KeepRunning()) {
    const std::unique_ptr<ItemSet> items = SyntheticSets{ours.size(), count, 0}.Server();
    ours.push_back(SecondsOfOurs(protocol, *items));
    theirs.push_back(SecondsOfBare(bare, *items));
    ratios.push_back(ours.back() / theirs.back());
    state.SetIterationTime(ours.back());
  }
  state.counters["ours_us"] = 1e6 * Median(ours) / count;
  state.counters["openssl_us"] = 1e6 * Median(theirs) / count;
  state.counters["ratio"] = Median(ratios);
}

Choice Bits(const char* name, uint64_t bits) {
  return {.oprf = name, .settings = {{"oprf.modulus_bits", bits}}};
}

Choice Curve(const char* name, const char* curve) {
  return {.oprf = name, .settings = {{"oprf.curve", curve}}};
}

#define SERVER_SETUP(name, items, ...)              \
  BENCHMARK_CAPTURE(ServerSetup, name, __VA_ARGS__) \
      ->Arg(items)                                  \
      ->Iterations(kTurns)                          \
      ->UseManualTime()                             \
      ->Unit(benchmark::kMillisecond)

SERVER_SETUP(rsa_2048, 256, Bits("rsa", 2048), BareRsa(2048));
SERVER_SETUP(rsa_3072, 64, Bits("rsa", 3072), BareRsa(3072));
SERVER_SETUP(dh_2048, 256, Bits("dh", 2048), BareDh(2048));
SERVER_SETUP(dh_3072, 128, Bits("dh", 3072), BareDh(3072));
SERVER_SETUP(ecc_dh_p256, 2048, Curve("ecc-dh", "p256"), BareCurve(NID_X9_62_prime256v1, 256));
SERVER_SETUP(ecc_dh_k283, 128, Curve("ecc-dh", "k283"), BareCurve(NID_sect283k1, 283));
SERVER_SETUP(ecc_dh_oprf_p256, 2048, Curve("ecc-dh-oprf", "p256"),
             BareCurve(NID_X9_62_prime256v1, 256));

}  // namespace
}  // namespace upsi
