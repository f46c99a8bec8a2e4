// An object supports an optional feature by also deriving from that feature's interface.
#pragma once

#include <string>

#include "core/error.h"

namespace upsi {

// `object` as an optional interface, which names its feature in kFeature. Throws UsageError if the
// object does not implement it.
template <class Interface, class Object>
Interface& AsInterface(Object& object) {
  auto* const found = dynamic_cast<Interface*>(&object);
  if (found == nullptr) {
    throw UsageError(std::string("this protocol does not support ") + Interface::kFeature);
  }
  return *found;
}

}  // namespace upsi
