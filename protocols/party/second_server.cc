// The second server of a protocol that has two. Its job names no set and no file, and all that it
// knows of the database is what the first server sends it.

#include <nlohmann/json.hpp>

#include "net/tcp.h"
#include "party/control.h"
#include "party/roles.h"
#include "party/steps.h"
#include "session/second_server.h"

namespace upsi {

void RunSecondServer(const Job& job) {
  if (job.set_file || job.load_database) {
    throw UsageError("the second server takes no set and no database");
  }
  TimedSteps steps(job);
  Listener listener(job.host, job.port);
  session::SecondServer server(
      steps.protocol(), job.SessionOptions(steps.protocol()),
      steps.Accept(listener, job.token, job.server_size),
      steps.Dial(job.other_host, job.other_port, job.servers_token, job.server_size));
  steps.Ready(job.server_size, {{"port", listener.port()}});
  while (!server.done()) steps.RunNext(server);
  control::AwaitCommand("finish");
  control::Emit("result", {{"peak_memory", PeakMemory()}});
}

}  // namespace upsi
