#include "session/library.h"

#include <openssl/evp.h>
#include <sodium.h>

#include "psi/protocol.h"

namespace upsi::session {

void StartLibrary() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium cannot start");
  // OpenSSL loads its providers on first use, which belongs in no phase.
  EVP_MD_free(EVP_MD_fetch(nullptr, "SHA256", nullptr));
  if (!RegistrationErrors().empty()) throw UsageError(RegistrationErrors().front());
  for (const auto& [name, part] : Registry<Driver>()) {
    if (Registry<Oprf>().contains(name)) throw UsageError("two parts are named '" + name + "'");
  }
}

}  // namespace upsi::session
