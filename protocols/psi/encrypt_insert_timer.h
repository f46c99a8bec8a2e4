#pragma once

#include <mutex>

#include "core/meter.h"

namespace upsi {

// Divides the wall time of a filter's InsertAll among the timers. While any thread is making values
// the time goes to "read" and "encrypt", in the proportion of the threads' own times. The rest goes
// to "insert".
class EncryptInsertTimer {
 public:
  // Calls read(), and encrypt() on what that returns. Thread-safe.
  template <class Read, class Encrypt>
  auto Make(const Read& read, const Encrypt& encrypt) {
    const double started = Enter();
    const auto values = read();
    const double was_read = Now();
    encrypt(values);
    Leave(started, was_read);
    return values;
  }

  void AddTo(Meter& meter) const {
    const double share_of_reading = reading_ > 0 ? reading_ / (reading_ + encrypting_) : 0;
    meter.timers["read"] += making_ * share_of_reading;
    meter.timers["encrypt"] += making_ * (1 - share_of_reading);
    meter.timers["insert"] += Now() - created_ - making_;
  }

 private:
  double Enter() {
    const std::scoped_lock lock(mutex_);
    const double now = Now();
    if (makers_++ == 0) busy_since_ = now;
    return now;
  }

  void Leave(double started, double was_read) {
    const std::scoped_lock lock(mutex_);
    const double now = Now();
    reading_ += was_read - started;
    encrypting_ += now - was_read;
    if (--makers_ == 0) making_ += now - busy_since_;
  }

  std::mutex mutex_;
  size_t makers_ = 0;
  double created_ = Now();
  double busy_since_ = 0;
  double making_ = 0;
  double reading_ = 0, encrypting_ = 0;  // Summed over the threads.
};

}  // namespace upsi
