// The roles that answer with one line and need no peer. Besides those below:
//
//   verify     takes a run's job with the client's "set_file", the server's "key" and the client's
//              "witness", and gives the expected "outputs_digest"
//   conform    takes a "check": batches, outputs, capacity, deadlock, damage or transcript. It
//              prints a "progress" line for each "trial", and then the outcome.
//   selftest   gives "architecture", "page_bytes", "extensions", "code_path", "code_paths" and
//              "passed", after known-answer tests
//   micro      (only upsi-micro) takes Google Benchmark's "arguments" and optionally "warm_up", and
//              gives its "output", "last_core" and the outcome of "warm_up"
#pragma once

#include "party/job.h"

namespace upsi {

// The role "list" gives "build", "code_path", "code_paths", "takes_load" and "parts", such as
//
//   {"axis": "oprf", "name": "gc-lowmc", "default": false, "summary": "...", "caveat": "...",
//    "client_security": "malicious", "server_security": "semi-honest", "default_ot": "",
//    "needs": ["ot"], "offers": ["server-key"], "parameters": [{"name": "sboxes", "help": "...",
//    "default": 1, "min": 1, "max": 42, "choices": []}]}
//
// "unavailable" says how to get a part or choice that this build lacks. A protocol with "driver"
// has no lookup, and a filter or OT only if it needs one. The axis "psi" has the phases' settings.
Json ListParts();

// The role "check" refuses a run's job, or completes it: its parts, "parameters", "servers",
// "threat_model", "is_ideal", "key_per_client", "false_positive_rate", "regions", and an "estimate"
// of each party's memory and each phase's bytes, which serves only for planning. With regions or
// state the filters' sizes are unknown, so it derives no parameters and gives a rate of 0.
Json CheckJob(const Job& job);

// The role "prf" takes "protocol", "settings", and "key" and "input" in hex. It gives "output".
Json PlainPrf(const Json& json);

}  // namespace upsi
