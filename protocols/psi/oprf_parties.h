// The client and the servers of oprf_driver.h. Each joins its side of the OPRF and of the lookups.
#pragma once

#include <memory>

#include "psi/filter_set.h"
#include "psi/optional_interfaces.h"

namespace upsi {

std::unique_ptr<PsiClient> NewOprfClient(const Protocol& protocol, uint64_t server_size);

// Where the key is the client's own, it serves only the lookups, and client_key.cc runs the OPRF.
std::unique_ptr<PsiServer> NewOprfServer(const Protocol& protocol, ByteView key,
                                         const Filters& filters);

std::unique_ptr<SecondPsiServer> NewOprfSecondServer(const Protocol& protocol,
                                                     uint64_t server_size);

}  // namespace upsi
