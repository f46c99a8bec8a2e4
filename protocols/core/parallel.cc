#include "core/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "core/meter.h"

namespace upsi {
namespace {

// A thread that stays between tasks, since starting one takes as long as many a task.
class Helper {
 public:
  ~Helper() {
    Start(nullptr);
    thread_.join();
  }

  void Start(std::function<void()> task) {
    task_ = std::move(task);
    SetBusy(true);
  }

  // Waits for the task, and returns what it threw.
  std::exception_ptr Finish() {
    AwaitBusy(false);
    return std::exchange(error_, nullptr);
  }

 private:
  // About what it costs to sleep and be woken. The spinning counts as CPU time.
  static constexpr double kSpinSeconds = 100e-6;

  void Serve() {
    for (AwaitBusy(true); task_; AwaitBusy(true)) {
      try {
        task_();
      } catch (...) {
        error_ = std::current_exception();
      }
      SetBusy(false);
    }
  }

  void SetBusy(bool busy) {
    busy_ = static_cast<int>(busy);
    busy_.notify_all();
  }

  void AwaitBusy(bool busy) const {
    const int other = static_cast<int>(!busy);
    for (const double until = Now() + kSpinSeconds; busy_ == other && Now() < until;) {
      std::this_thread::yield();
    }
    busy_.wait(other);
  }

  std::function<void()> task_;
  std::exception_ptr error_;
  std::atomic<int> busy_ = 0;
  std::thread thread_{&Helper::Serve, this};
};

}  // namespace

void ParallelFor(size_t threads, size_t count, const std::function<void(size_t, size_t)>& work) {
  const size_t parts = std::min(threads, count);
  if (parts == 0) return;
  if (parts == 1) return work(0, count);

  // Taken out while they work, so that `work` may call this function too.
  thread_local std::vector<std::unique_ptr<Helper>> idle;
  std::vector<std::unique_ptr<Helper>> helpers = std::exchange(idle, {});
  while (helpers.size() < parts - 1) helpers.push_back(std::make_unique<Helper>());

  const auto run = [&](size_t part) { work(count * part / parts, count * (part + 1) / parts); };
  for (size_t part = 1; part < parts; ++part) helpers[part - 1]->Start([&run, part] { run(part); });
  std::exception_ptr first_error;
  try {
    run(0);
  } catch (...) {
    first_error = std::current_exception();
  }
  for (size_t part = 1; part < parts; ++part) {
    const std::exception_ptr error = helpers[part - 1]->Finish();
    if (!first_error) first_error = error;
  }
  idle = std::move(helpers);
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace upsi
