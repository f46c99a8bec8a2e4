#include "load/watched_connections.h"

#include <algorithm>

#include "core/meter.h"

namespace upsi::load {
namespace {

class WatchedTransport final : public Transport {
 public:
  WatchedTransport(std::unique_ptr<Transport> inner, ConnectionCount& count, double& waited_seconds)
      : inner_(std::move(inner)), count_(count), waited_seconds_(waited_seconds) {
    count_.Opened();
  }
  WatchedTransport(const WatchedTransport&) = delete;
  WatchedTransport& operator=(const WatchedTransport&) = delete;
  ~WatchedTransport() override { count_.Closed(Now() - opened_); }

  void Write(ByteView bytes) override {
    const double started = Now();
    inner_->Write(bytes);
    waited_seconds_ += Now() - started;
  }

  void Read(std::span<uint8_t> bytes) override {
    const double started = Now();
    inner_->Read(bytes);
    waited_seconds_ += Now() - started;
  }

 private:
  std::unique_ptr<Transport> inner_;
  ConnectionCount& count_;
  double& waited_seconds_;
  double opened_ = Now();
};

}  // namespace

void ConnectionCount::Opened() {
  const std::scoped_lock lock(mutex_);
  most_open_ = std::max(most_open_, ++open_);
}

void ConnectionCount::Closed(double seconds_open) {
  const std::scoped_lock lock(mutex_);
  --open_;
  seconds_open_ += seconds_open;
}

uint64_t ConnectionCount::most_open() const {
  const std::scoped_lock lock(mutex_);
  return most_open_;
}

double ConnectionCount::seconds_open() const {
  const std::scoped_lock lock(mutex_);
  return seconds_open_;
}

session::Connector Watched(session::Connector connector, ConnectionCount& count,
                           double& waited_seconds) {
  return [connector = std::move(connector), &count, &waited_seconds](const std::string& peer) {
    const double started = Now();
    std::unique_ptr<Transport> inner = connector(peer);
    waited_seconds += Now() - started;
    return std::make_unique<WatchedTransport>(std::move(inner), count, waited_seconds);
  };
}

}  // namespace upsi::load
