// The database of oprf_driver.h: a key, and for each region a filter of its items' PRF values.
#pragma once

#include <memory>

#include "psi/protocol.h"

namespace upsi {

// As Driver's Encrypt and Load. Only a database of one region can be padded. Without a `key`, it
// draws one.
std::unique_ptr<Database> EncryptOprfDatabase(const Protocol& protocol, const ItemSet& items,
                                              Meter& meter, const EncryptOptions& options,
                                              std::optional<Bytes> key = std::nullopt);
std::unique_ptr<Database> LoadOprfDatabase(const Protocol& protocol, Channel& file);

// As Driver::ExpectedValues.
std::vector<Block> ExpectedOprfValues(const Protocol& protocol, ByteView key,
                                      std::span<const Block> items, size_t threads);

}  // namespace upsi
