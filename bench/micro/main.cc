// upsi-micro. With arguments it is a Google Benchmark program like any other. Without, it takes a
// job as upsi-party does, so that every target can run it; party/questions.h gives the role
// "micro".

#include <nlohmann/json.hpp>
#include <sstream>

#include "party/control.h"
#include "party/file_server.h"
#include "party/questions.h"
#include "party/selftest.h"
#include "party/start.h"
#include "party/warm_up.h"
#include "suite.h"

namespace upsi::micro {

void Add(const std::string& name, const std::function<void(State&)>& run) {
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns it.
  benchmark::RegisterBenchmark(name.c_str(), run)->MeasureProcessCPUTime();
}

namespace {

void SetUp() {
  StartProcess();
  AddPrimitives();
  AddParts();
}

// What Google Benchmark prints with these arguments, in its JSON format.
std::string Output(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "upsi-micro");
  std::vector<char*> pointers;
  pointers.reserve(arguments.size());
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  int count = pointers.size();
  benchmark::Initialize(&count, pointers.data());
  if (count > 1) throw UsageError(std::string("unknown argument ") + pointers[1]);
  std::ostringstream output;
  benchmark::JSONReporter reporter;
  reporter.SetOutputStream(&output);
  benchmark::RunSpecifiedBenchmarks(&reporter);
  return output.str();
}

void DoJob(const Json& job) {
  const std::string role = Text(job, "role");
  if (role == "micro") {
    control::StartWatching();
    Json result = Json::object();
    if (job.contains("warm_up")) result["warm_up"] = WarmUp(job["warm_up"]);
    result["output"] = Output(job.at("arguments"));
    result["last_core"] = CurrentCore();
    control::Emit("result", std::move(result));
  } else if (role == "list") {
    control::Emit("result", ListParts());
  } else if (role == "selftest") {
    control::Emit("result", SelfTest());
  } else if (role == "keeper") {
    RunFileServer(job);
  } else {
    throw UsageError("unknown role '" + role + "'");
  }
}

}  // namespace

extern "C" int MicroMain(int argc, char** argv) {
  try {
    SetUp();
    if (argc > 1) {
      benchmark::Initialize(&argc, argv);
      if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
      benchmark::RunSpecifiedBenchmarks();
      return 0;
    }
    DoJob(control::ReadJob());
  } catch (const std::exception& error) {
    control::Emit("error", {{"kind", "failure"}, {"message", error.what()}});
    control::Exit(1);
  }
  control::Exit(0);
}

}  // namespace upsi::micro
