#include "service/identity.h"

#include "core/random.h"

namespace upsi::service {

std::string Proof::Name() const { return ToHex(AsBytes(Sha256().Add(key).FinishBlock())); }

bool Proof::Signs(const Digest& message) const {
  return crypto_sign_verify_detached(signature.data(), message.data(), message.size(),
                                     key.data()) == 0;
}

Identity::Identity(const std::string& path) : folder_(path, {}) {
  constexpr const char* kFile = "identity";
  Secret<std::array<uint8_t, crypto_sign_SEEDBYTES>> seed;
  if (!folder_.Read(kFile, [&](Channel& file) { file.Receive(*seed); })) {
    FillRandom(*seed);
    folder_.Write(kFile, [&](Channel& file) { file.Send(*seed); });
  }
  crypto_sign_seed_keypair(unsigned_.key.data(), secret_->data(), seed->data());
}

Proof Identity::Sign(const Digest& message) const {
  Proof proof = unsigned_;
  crypto_sign_detached(proof.signature.data(), nullptr, message.data(), message.size(),
                       secret_->data());
  return proof;
}

}  // namespace upsi::service
