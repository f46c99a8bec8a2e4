// The database of an OPRF that offers "client-key". It only keeps the items: each client's Setup
// encrypts them under that client's key, fills a filter, and brings it to the second server, if
// there is one. Updates and the key are those of the client that was set up last.
#pragma once

#include "psi/protocol.h"

namespace upsi {

// As Driver's Encrypt and Load.
std::unique_ptr<Database> KeepForEachClient(const Protocol& protocol, const ItemSet& items,
                                            const EncryptOptions& options);
std::unique_ptr<Database> LoadForEachClient(const Protocol& protocol, Channel& file);

}  // namespace upsi
