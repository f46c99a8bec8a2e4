#include "serve/editions.h"

#include <utility>

namespace upsi::serve {

void Editions::Publish(Pointer edition) {
  RetirePrevious();
  {
    const std::scoped_lock lock(mutex_);
    std::swap(current_, edition);
    previous_ = edition;
  }
  published_.notify_all();
}

void Editions::RetirePrevious() {
  Pointer previous;  // Freed after the lock, since that may take long.
  const std::scoped_lock lock(mutex_);
  previous = std::exchange(previous_, {}).lock();
  if (previous) previous->is_retired = true;
}

Editions::Pointer Editions::Current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

Editions::Pointer Editions::AwaitOtherThan(RandomId held, double seconds) const {
  std::unique_lock lock(mutex_);
  published_.wait_for(lock, std::chrono::duration<double>(seconds),
                      [&] { return current_->edition.id != held; });
  return current_;
}

Editions::Pointer Editions::Await(RandomId id, double seconds) const {
  Pointer found;
  std::unique_lock lock(mutex_);
  const bool exists = published_.wait_for(lock, std::chrono::duration<double>(seconds), [&] {
    found = current_->edition.id == id ? current_ : previous_.lock();
    return found && found->edition.id == id;
  });
  return exists ? found : nullptr;
}

}  // namespace upsi::serve
