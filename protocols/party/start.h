#pragma once

namespace upsi {

// Starts the library for measurements, on the code path that UPSI_CODE_PATH names, if it is set.
// If UPSI_LOCAL_SOCKETS is set, a party that dials a port of 127.0.0.1 first tries the abstract
// Unix socket whose name is that value followed by the port.
void StartProcess();

}  // namespace upsi
