// How the first server's table reaches the second: as a copy over their channel, or, on one host,
// as memory that both map, so that the largest tables need their size only once.
#pragma once

#include <memory>

#include "core/buffer.h"
#include "core/part.h"
#include "net/channel.h"

namespace upsi {

class Mirroring {
 public:
  static Parameter TableParameter();

  explicit Mirroring(const Settings& settings) : way_(settings.Choice("table")) {}

  bool Shares(uint64_t table_bytes) const;

  // `table` is all of a Buffer. To share it, its pages are replaced by equal ones that another
  // process can map, with no second copy at any time.
  void Send(Channel& channel, ByteView table) const;

 private:
  std::string way_;
};

// The second server's table.
class MirroredTable {
 public:
  // The other end of Send. Throws ProtocolError if a shared table is out of reach.
  MirroredTable(Channel& channel, uint64_t table_bytes, const Mirroring& mirroring);

  ByteView bytes() const { return bytes_; }

  // Empty if the table is shared, since it then changes with the first server's.
  std::span<uint8_t> copy() { return copy_; }

 private:
  struct Detach {
    void operator()(const void* pages) const;
  };

  Buffer<uint8_t> copy_;
  std::unique_ptr<const void, Detach> shared_;
  ByteView bytes_;
};

}  // namespace upsi
