#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "psi/protocol.h"

namespace upsi {

// How many of the items each region holds.
std::vector<uint64_t> CountByRegion(const Regions& regions, const ItemSet& items);

// Turns about `count` items into PRF values, and adds the time of that work to the meter.
class Encryptor {
 public:
  Encryptor(const Protocol& protocol, ByteView key, uint64_t count, Meter& meter,
            const EncryptOptions& options);

  // Replaces each item with its value.
  void Encrypt(std::span<Block> items);

  // Inserts the values of the region's items, and then the padding.
  void Fill(Filter& filter, const ItemSet& items, size_t region);

 private:
  template <class Read, class Transform>
  void Insert(Filter& filter, uint64_t positions, const Read& read, const Transform& encrypt);
  void Count(size_t values);

  const Regions& regions_;
  Meter& meter_;
  EncryptOptions options_;
  uint64_t count_;
  std::mutex mutex_;
  uint64_t done_ = 0;
  std::unique_ptr<BulkPrf> prf_;
};

}  // namespace upsi
