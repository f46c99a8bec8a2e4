#include "serve/acceptor.h"

#include <sys/resource.h>

#include <algorithm>

#include "core/error.h"
#include "core/meter.h"

namespace upsi::serve {
namespace {

// A connection holds its socket, its account's folder, and a file in it twice.
void AllowFilesFor(uint64_t connections) {
  constexpr uint64_t kFilesEach = 4, kOtherFiles = 32;
  const uint64_t wanted = kFilesEach * (connections + Limits::kSpareConnections) + kOtherFiles;
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  if (files.rlim_max < wanted || setrlimit(RLIMIT_NOFILE, &files) != 0) {
    throw UsageError(std::to_string(connections) + " connections need " + std::to_string(wanted) +
                     " open files, and `ulimit -Hn` allows " + std::to_string(files.rlim_max));
  }
}

std::string Checked(const std::string& host, bool has_certificate) {
  if (!IsLoopback(host) && !has_certificate) {
    throw UsageError("without a certificate the server listens only on loopback, not on " + host);
  }
  return host;
}

}  // namespace

Acceptor::Acceptor(const std::string& host, uint16_t port,
                   const std::optional<Certificate>& certificate, const Limits& limits)
    : tls_(certificate), limits_(limits), listener_(Checked(host, certificate.has_value()), port) {
  AllowFilesFor(limits.most_connections);
}

void Acceptor::Start(Handler handler) {
  handler_ = std::move(handler);
  thread_ = std::jthread([this](const std::stop_token& stop) { AcceptUntil(stop); });
}

void Acceptor::AcceptUntil(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPause{100};
  while (!stop.stop_requested()) {
    try {
      Descriptor socket = listener_.AcceptAny(kPause);
      workers_.remove_if([](const Worker& worker) { return worker.is_done.load(); });
      if (socket.valid()) Hand(std::move(socket));
    } catch (const std::exception&) {
      // The system is short of files, threads or memory, until some connections have ended.
      ++dropped_;
      std::this_thread::sleep_for(kPause);
    }
  }
}

void Acceptor::Hand(Descriptor socket) {
  if (open_ >= limits_.most_connections + Limits::kSpareConnections) {
    ++dropped_;
    return;
  }
  const auto seconds = static_cast<double>(limits_.request_seconds);
  const Timeouts timeouts = {seconds, Now() + seconds};
  auto connection = std::make_unique<Connection>(std::move(socket), tls_ ? tls_->New() : nullptr,
                                                 "the client", timeouts);
  std::list<Worker> added(1);
  const uint64_t open = ++open_;
  try {
    added.front().thread = std::jthread(
        [this, open, &is_done = added.front().is_done, own = std::move(connection)]() mutable {
          handler_(std::move(own), open > limits_.most_connections);
          --open_;
          is_done = true;
        });
  } catch (...) {
    --open_;
    throw;
  }
  workers_.splice(workers_.end(), added);
  most_open_ = std::max(most_open_.load(), open);
}

}  // namespace upsi::serve
