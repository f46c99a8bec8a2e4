#pragma once

namespace upsi::session {

// Starts libsodium and OpenSSL. Call it before anything else. Throws UsageError if a part failed to
// register, as one does whose name is taken.
void StartLibrary();

}  // namespace upsi::session
