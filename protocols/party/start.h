#pragma once

namespace upsi {

// Starts the library for measurements, on the code path that UPSI_CODE_PATH names, if it is set.
void StartProcess();

}  // namespace upsi
