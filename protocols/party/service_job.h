// What the roles "serve", "discover" and "load" share. docs/reference/party.md has the keys.
#pragma once

#include "party/job.h"
#include "serve/tls.h"

namespace upsi {

// From {"host", "port"} and, for TLS, "authorities" and "name". Throws UsageError.
serve::Remote RemoteFrom(const Json& json);

// The job, and if it has the key "service", with its protocol as the role "serve" runs it.
Job JobAsServed(const Json& json);

void RunServe(const Json& json);
void RunLoad(const Json& json);
Json RunDiscover(const Json& json);

}  // namespace upsi
