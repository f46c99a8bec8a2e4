// A client's name, and its proof that the name is its own.
//
// The secret is an Ed25519 key, and the name is a hash of the public key. So a server needs no
// registration, stores nothing with which anyone could pose as a client, and nobody can take a name
// before its owner does.
#pragma once

#include <array>
#include <string>

#include "core/secret.h"
#include "core/sha256.h"
#include "state/folder.h"

namespace upsi::service {

struct Proof {
  std::array<uint8_t, crypto_sign_PUBLICKEYBYTES> key = {};  // All zero without a name.
  std::array<uint8_t, crypto_sign_BYTES> signature = {};

  bool has_name() const { return key != decltype(key){}; }
  // 32 hexadecimal digits.
  std::string Name() const;
  bool Signs(const Digest& message) const;
};

// The file "identity".
class Identity {
 public:
  // Holds the folder as StateFolder does, and draws and stores a secret if it has none.
  explicit Identity(const std::string& path);

  std::string Name() const { return unsigned_.Name(); }
  Proof Sign(const Digest& message) const;

 private:
  StateFolder folder_;
  Proof unsigned_;
  Secret<std::array<uint8_t, crypto_sign_SECRETKEYBYTES>> secret_;
};

}  // namespace upsi::service
