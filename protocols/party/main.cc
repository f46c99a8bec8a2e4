// upsi-party: a JSON job in, progress and a JSON result out. docs/party.md is the contract.

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <sodium.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/cpu.h"
#include "core/error.h"
#include "party/conform.h"
#include "party/control.h"
#include "party/keeper.h"
#include "party/probe.h"
#include "party/questions.h"
#include "party/roles.h"
#include "party/selftest.h"
#include "party/verify.h"

namespace upsi {
namespace {

void SetUpLibraries() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium cannot start");
  // A host's openssl.cnf may name providers to load, and must not change what is measured.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  // OpenSSL loads its providers on first use, which belongs in no phase.
  EVP_MD_free(EVP_MD_fetch(nullptr, "SHA256", nullptr));
  const char* forced = std::getenv("UPSI_CODE_PATH");
  if (forced != nullptr && *forced != '\0') ForceCodePath(forced);
}

void CheckRegistrations() {
  if (!RegistrationErrors().empty()) throw UsageError(RegistrationErrors().front());
  for (const auto& [name, part] : Registry<Driver>()) {
    if (Registry<Oprf>().contains(name)) throw UsageError("two parts are named '" + name + "'");
  }
}

void DoJob() {
  const Json json = control::ReadJob();
  const std::string role = Text(json, "role");
  SetUpLibraries();
  CheckRegistrations();
  if (role == "list") {
    control::Emit("result", ListParts());
  } else if (role == "check") {
    control::Emit("result", CheckJob(Job::Parse(json)));
  } else if (role == "prf") {
    control::Emit("result", PlainPrf(json));
  } else if (role == "verify") {
    control::StartWatching();
    control::Emit("result", ExpectedDigest(json));
  } else if (role == "conform") {
    control::Emit("result", Conform(json));
  } else if (role == "selftest") {
    control::Emit("result", SelfTest());
  } else if (role == "keeper") {
    RunKeeper(json);
  } else if (role == "server" || role == "second-server" || role == "client") {
    const Job job = Job::Parse(json);
    control::StartWatching();
    (role == "server" ? RunServer : role == "client" ? RunClient : RunSecondServer)(job);
  } else if (role == "probe-server" || role == "probe-client") {
    control::StartWatching();
    RunProbe(json, /*is_server=*/role == "probe-server");
  } else {
    throw UsageError("unknown role '" + role + "'");
  }
}

[[noreturn]] void Fail(const char* kind, const std::exception& error, int code) {
  control::Emit("error", {{"kind", kind}, {"message", error.what()}});
  control::Exit(code);
}

}  // namespace
}  // namespace upsi

int main() {
  try {
    upsi::DoJob();
  } catch (const upsi::UsageError& error) {
    upsi::Fail("usage", error, 2);
  } catch (const upsi::BusyError& error) {
    upsi::Fail("busy", error, 3);
  } catch (const std::exception& error) {
    upsi::Fail("failure", error, 1);
  }
  upsi::control::Exit(0);
}
