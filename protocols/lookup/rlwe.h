#pragma once

#include "core/part.h"

namespace upsi {

// What the lookup rlwe declares, for a lookup that is built on it.
PartInfo RlweInfo();

}  // namespace upsi
