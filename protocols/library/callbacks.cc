#include "library/callbacks.h"

#include <cstddef>
#include <memory>
#include <utility>

#include "core/error.h"
#include "library/arguments.h"

namespace upsi::library {
namespace {

constexpr size_t kFirstTransportSize =
    offsetof(upsi_transport, close) + sizeof(upsi_transport::close);

class CallbackTransport final : public Transport {
 public:
  CallbackTransport(const upsi_transport& app, std::string peer, Callbacks& callbacks)
      : app_(app), peer_(std::move(peer)), callbacks_(callbacks) {
    if (app_.open(app_.context, &connection_) != 0) callbacks_.Fail("cannot connect to " + peer_);
  }
  CallbackTransport(const CallbackTransport&) = delete;
  CallbackTransport& operator=(const CallbackTransport&) = delete;
  ~CallbackTransport() override { app_.close(connection_); }

  void Write(ByteView bytes) override {
    while (!bytes.empty()) {
      const ptrdiff_t result = app_.write(connection_, bytes.data(), bytes.size());
      bytes = bytes.subspan(Moved(result, bytes.size(), "write to"));
    }
  }

  void Read(std::span<uint8_t> bytes) override {
    while (!bytes.empty()) {
      const ptrdiff_t result = app_.read(connection_, bytes.data(), bytes.size());
      if (result == 0) callbacks_.Fail(peer_ + " closed the connection");
      bytes = bytes.subspan(Moved(result, bytes.size(), "read from"));
    }
  }

 private:
  size_t Moved(ptrdiff_t result, size_t size, const char* action) const {
    if (result > 0 && std::cmp_less_equal(result, size)) return static_cast<size_t>(result);
    callbacks_.Fail(std::string("cannot ") + action + " " + peer_ + ": the callback returned " +
                    std::to_string(result) + " for " + std::to_string(size) + " bytes");
  }

  upsi_transport app_;
  std::string peer_;
  Callbacks& callbacks_;
  void* connection_ = nullptr;
};

}  // namespace

session::Connector Callbacks::ConnectorFor(const upsi_transport* transport,
                                           const std::string& name) {
  const upsi_transport app = CopyVersioned(transport, kFirstTransportSize, name);
  if (!app.open || !app.read || !app.write || !app.close) {
    throw ArgumentError(name + " lacks one of the callbacks open, read, write and close");
  }
  return [this, app](const std::string& peer) {
    return std::make_unique<CallbackTransport>(app, peer, *this);
  };
}

void Callbacks::Fail(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = message;
  throw ProtocolError(message);
}

}  // namespace upsi::library
