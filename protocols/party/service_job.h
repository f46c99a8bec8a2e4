// The roles "serve", "discover" and "load".
#pragma once

#include "party/job.h"
#include "serve/tls.h"

namespace upsi {

// From {"host", "port"} and, for TLS, "authorities" and "name". Throws UsageError.
serve::Remote RemoteFrom(const Json& json);

// The job, and if it has the key "service", with its protocol as the role "serve" runs it.
Job JobAsServed(const Json& json);

// Takes a run's job with "state", optionally the "admitted" names, and an object "service":
//
//   certificate, key   both in PEM; or "self_signed", the name for a new certificate
//   item_kind          how the set was read, which clients are told
//   follow             for a second server, the first, as for RemoteFrom
//   the members of serve::Limits
//
// Without a "set_file" it encrypts a synthetic set, which may be padded, and does not store it.
// Its "ready" has "port", "size", "protocol", "certificate" and, for a synthetic set, "filter". It
// may say {"event": "log", "message": "..."} at any time. Its commands:
//
//   admit    takes "admitted"
//   reload   takes "set_file", and gives "size" and "facts", or "failure"
//   stats    gives "cpu_seconds", "memory", "peak_memory" and serve::Server::Counts
void RunServe(const Json& json);

// Simulates clients of the role "serve" with the same "seed", sizes and "padded". "threads" is for
// each discovery. The job's object "load" has:
//
//   servers                   one or two, as for RemoteFrom; the first with its "protocol"
//   at_once                   the threads, each of which runs one discovery at a time
//   arrivals, seconds         so many discoveries arrive within that time; 0 is a closed loop
//   returning, new_contacts   as for `upsi load`
//   stored_clients, folder    how many returning clients take turns, and a folder for their state,
//                             which the caller removes
//
// It says "ready" when each returning client has had its first discovery. The command "run" is
// answered by the harness's LoadDone, and "finish" ends the process.
void RunLoad(const Json& json);

// Takes "server" and "second_server" as for RemoteFrom, "set_file", "state", "protocol" and
// "timeout_seconds". Gives "matches", "evaluated", "sent", "received", "terms" and "caveats".
// Without a "set_file" it gives only the terms, and without a "server" the client's "name".
Json RunDiscover(const Json& json);

}  // namespace upsi
