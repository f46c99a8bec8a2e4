// The database of an OPRF that offers "client-key". It only keeps the items: each client's Setup
// encrypts them under that client's key, fills a filter, and brings it to the second server, if
// there is one. The result is that client's PsiServer::client_database, which has the key and takes
// the updates.
#pragma once

#include "psi/protocol.h"

namespace upsi {

// As Driver's Encrypt and Load.
std::unique_ptr<Database> NewClientKeyDatabase(const Protocol& protocol, const ItemSet& items,
                                               const EncryptOptions& options);
std::unique_ptr<Database> LoadClientKeyDatabase(const Protocol& protocol, Channel& file);

}  // namespace upsi
