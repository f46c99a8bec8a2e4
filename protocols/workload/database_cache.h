// A database that is cached between the runs of one build. The format may change with any commit.
#pragma once

#include <memory>
#include <string>

#include "psi/protocol.h"

namespace upsi {

// The file holds the key, so only its owner can read it, and it appears whole or not at all.
// `label` identifies the items and the parameters.
void StoreDatabase(const Database& database, const std::string& label, const std::string& path);

// Throws ProtocolError if the file is malformed or has another label. Other damage goes unnoticed:
// whoever keeps the file has to checksum it.
std::unique_ptr<Database> LoadDatabase(const Protocol& protocol, const std::string& label,
                                       const std::string& path);

}  // namespace upsi
