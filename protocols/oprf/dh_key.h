// The server's part of every Diffie-Hellman protocol here: an exponent α, and F(x) = H(x)^α.
#pragma once

#include "core/secret.h"
#include "group/dh_group.h"
#include "oprf/blinding.h"

namespace upsi {

class DhKey {
 public:
  // Throws UsageError unless `exponent` is one of the group's.
  DhKey(const DhGroup& group, ByteView exponent);

  const DhGroup& group() const { return group_; }
  ByteView exponent() const { return *exponent_; }

  // H(item)^exponent.
  Bytes Encrypt(ByteView item) const;

  // element^exponent, in place. Throws ProtocolError on an invalid element.
  void Raise(std::span<uint8_t> element) const { group_.Power(*exponent_, element); }

 private:
  const DhGroup& group_;
  Secret<Bytes> exponent_;
};

// Raises whatever valid elements the client sends.
class DhServer final : public BatchBlindingServer {
 public:
  DhServer(const DhGroup& group, ByteView key)
      : BatchBlindingServer(group.element_bytes()), key_(group, key) {}

 private:
  void CheckEach(ByteView elements) const override { key_.group().CheckEach(elements); }

  void RaiseEach(std::span<uint8_t> elements) const override {
    key_.group().PowerEach(key_.exponent(), elements);
  }

  DhKey key_;
};

}  // namespace upsi
