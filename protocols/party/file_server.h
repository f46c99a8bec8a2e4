// The role "keeper": a file server for targets that share no file system with the harness.
#pragma once

#include "party/job.h"

namespace upsi {

// Makes a private folder in the job's "parent", and says "ready" with its path as "folder". It
// obeys these commands until standard input ends, or until SIGTERM or SIGHUP. Then, or after a
// failure, it removes the folder.
//
//   append   adds "text" to the file "name"
//   remove   removes the file "name", or a folder with all in it
//   list     gives "names" and "free_bytes"
//   read     gives the "text" of any "path"; empty if that is unreadable
void RunFileServer(const Json& job);

}  // namespace upsi
