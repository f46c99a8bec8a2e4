// Prepares a phone's cores for timed work. An idle phone lowers its clocks and parks its big cores,
// so a short phase would otherwise measure the governor.
#pragma once

#include "party/job.h"

namespace upsi {

// The order is a ping's "warm_up", such as {"cores": [4, 5, 6, 7], "threads": 1}, and the result
// is the pong's.
//
// Keeps the order's `threads` busy for a tenth of a second, and meanwhile pins the whole process to
// its `cores`, unless that list is empty. A kernel refuses cores that are parked until load wakes
// them, so the first call in a process goes on for up to a second. A refusal is not an error.
//
// Returns the `core` that the caller is then on, with its clock `mhz` and the limit `cap_mhz` under
// that load. A clock that the kernel does not tell is null.
Json WarmUp(const Json& order);

// The core that runs the calling thread.
unsigned CurrentCore();

}  // namespace upsi
