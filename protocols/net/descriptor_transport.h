#pragma once

#include <string>

#include "net/descriptor.h"
#include "net/transport.h"

namespace upsi {

// The transport over a stream socket or a file. The timeout bounds each whole Write or Read, so a
// peer cannot extend it by sending a byte at a time.
class DescriptorTransport final : public Transport {
 public:
  // `peer` names the other end in errors: "the server".
  DescriptorTransport(Descriptor descriptor, std::string peer, double timeout_seconds);

  void Write(ByteView bytes) override;
  void Read(std::span<uint8_t> bytes) override;
  std::optional<uint64_t> BytesLeft() const override;

 private:
  size_t Moved(ssize_t result, short event, double started) const;

  Descriptor descriptor_;
  std::string peer_;
  double timeout_seconds_;
  bool is_socket_;
};

}  // namespace upsi
