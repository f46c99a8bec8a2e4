// upsi-party: a JSON job in, progress and a JSON result out. docs/reference/party.md is the
// contract.

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "party/conform.h"
#include "party/control.h"
#include "party/file_server.h"
#include "party/probe.h"
#include "party/questions.h"
#include "party/relay.h"
#include "party/roles.h"
#include "party/selftest.h"
#include "party/service_job.h"
#include "party/start.h"
#include "party/verify.h"

namespace upsi {
namespace {

void DoJob() {
  const Json json = control::ReadJob();
  const std::string role = Text(json, "role");
  StartProcess();
  if (role == "list") {
    control::Emit("result", ListParts());
  } else if (role == "check") {
    control::Emit("result", CheckJob(JobAsServed(json)));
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
    RunFileServer(json);
  } else if (role == "server" || role == "second-server" || role == "client") {
    const Job job = Job::Parse(json);
    control::StartWatching();
    (role == "server" ? RunServer : role == "client" ? RunClient : RunSecondServer)(job);
  } else if (role == "probe-server" || role == "probe-client") {
    control::StartWatching();
    RunProbe(json, /*is_server=*/role == "probe-server");
  } else if (role == "serve") {
    control::StartWatching();
    RunServe(json);
  } else if (role == "load") {
    control::StartWatching();
    RunLoad(json);
  } else if (role == "discover") {
    control::StartWatching();
    control::Emit("result", RunDiscover(json));
  } else if (role == "relay") {
    control::StartWatching();
    RunRelay(json);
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
