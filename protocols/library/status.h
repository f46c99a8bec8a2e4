// Exceptions as the statuses and messages of upsi.h.
#pragma once

#include "library/callbacks.h"
#include "library/upsi.h"

namespace upsi::library {

// Call it in a catch block. It allocates nothing. `error` may be null.
upsi_status ReportCurrentException(const Callbacks& callbacks, upsi_error* error) noexcept;

}  // namespace upsi::library
