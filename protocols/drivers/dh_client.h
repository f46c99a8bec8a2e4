#pragma once

#include <memory>

#include "filter/filter.h"
#include "group/dh_group.h"
#include "psi/driver.h"

namespace upsi {

// The client of DH-PSI (dh.cc), with a new key β. If Setup, Update or Restore throws, it is as it
// was. It refuses a set of more than `largest_set` items. The scheme must outlive it.
std::unique_ptr<PsiClient> NewDhClient(const DhGroup& group, const FilterScheme& scheme,
                                       uint64_t largest_set);

}  // namespace upsi
