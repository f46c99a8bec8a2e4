// What can be tested of an OPRF from outside, within one process. It finds mistakes, and proves
// nothing. Each check throws std::runtime_error, which says what it saw.
#pragma once

#include <functional>

#include "plugin/loopback.h"

namespace upsi {

class Conformance {
 public:
  // Called as each trial begins, with the seconds after which the trial counts as hung.
  using Begin = std::function<void(const std::string& trial, double seconds)>;

  // No trial between honest parties may take longer than `timeout_seconds`.
  Conformance(const OprfUnderTest& subject, double timeout_seconds, Begin begin);

  // The protocol gives the plain PRF's values.
  void CheckBatches() const;

  // The values look uniform, and depend on the key and on each bit of the item. A random function
  // fails with a chance below 2^-30.
  void CheckOutputs() const;

  // A base phase serves no more items than its capacity: one of the parties refuses a request for
  // more, and with a key for all clients the server refuses by itself.
  void CheckCapacity() const;

  // A large batch gets through a connection with small buffers. It cannot if both parties send
  // much before either receives.
  void CheckDeadlock() const;

  // Damages one message at a time. Any error and any wrong value is fine: the caller looks out for
  // a crash or a hang. Returns the number of trials.
  size_t CheckDamage(const std::function<void()>& after_honest_run) const;

  // A run between honest parties.
  LoopbackRun Observe(std::span<const Block> items) const;

 private:
  LoopbackRun Honest(const std::string& trial, const std::vector<std::span<const Block>>& requests,
                     size_t threads) const;
  Bytes AnotherKey() const;
  std::vector<Block> InTheClear(ByteView key, std::span<const Block> items) const;

  OprfUnderTest subject_;
  double timeout_seconds_;
  Begin begin_;
  Bytes key_;
};

}  // namespace upsi
