// The role "keeper": a file server for targets that share no file system with the harness.
#pragma once

#include "party/job.h"

namespace upsi {

// Makes a private folder, and obeys the commands of docs/reference/party.md until standard input
// ends or a signal asks it to stop. Then, or after a failure, it removes the folder.
void RunFileServer(const Json& job);

}  // namespace upsi
