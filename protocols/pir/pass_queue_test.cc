#include "pir/pass_queue.h"

#include <future>

#include "testing/support.h"

namespace upsi {
namespace {

// GCC 12's std::counting_semaphore can miss a release.
class Semaphore {
 public:
  void Release(int count = 1) {
    const std::scoped_lock lock(mutex_);
    count_ += count;
    changed_.notify_all();
  }

  void Acquire() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return count_ > 0; });
    --count_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int count_ = 0;
};

// A queue whose passes double each number, and end only when the test lets them.
class PassQueueTest : public ::testing::Test {
 protected:
  using Queue = PassQueue<int>;

  std::future<size_t> Join(int& number, const Queue::Progress& progress = {}) {
    return std::async(std::launch::async,
                      [this, &number, progress] { return queue_.Join(number, progress); });
  }

  void AwaitWaiting(size_t count) const {
    while (queue_.waiting() < count) std::this_thread::yield();
  }

  Semaphore started_, may_end_;
  Queue queue_{[this](std::span<int* const> numbers, const Queue::Progress& progress) {
    started_.Release();
    progress(1);
    may_end_.Acquire();
    for (int* const number : numbers) {
      if (*number < 0) throw UsageError("a negative number");
      *number *= 2;
    }
    progress(2);
  }};
};

TEST_F(PassQueueTest, ALoneQueryStartsAtOnceAndLaterOnesShareTheNextPass) {
  std::array numbers = {1, 2, 3, 4};
  auto first = Join(numbers[0]);
  started_.Acquire();
  std::array later = {Join(numbers[1]), Join(numbers[2]), Join(numbers[3])};
  AwaitWaiting(3);
  may_end_.Release(2);
  EXPECT_EQ(first.get(), 1);
  for (auto& each : later) EXPECT_EQ(each.get(), 3);
  EXPECT_EQ(numbers, (std::array{2, 4, 6, 8}));
}

TEST_F(PassQueueTest, AClientThatStallsOrFailsHoldsUpNeitherItsPassNorTheNext) {
  std::array numbers = {1, 2, 3, 4, 5};
  Semaphore reported, may_go_on;
  auto first = Join(numbers[0]);
  started_.Acquire();
  auto stalled = Join(numbers[1], [&](uint64_t /*steps*/) {
    reported.Release();
    may_go_on.Acquire();
  });
  auto failed = Join(numbers[2], [&](uint64_t /*steps*/) {
    reported.Release();
    throw ProtocolError("the client has gone");
  });
  auto sound = Join(numbers[3]);
  AwaitWaiting(3);
  may_end_.Release();
  reported.Acquire();
  reported.Acquire();
  may_end_.Release(2);
  EXPECT_EQ(first.get(), 1);
  EXPECT_EQ(sound.get(), 3);
  EXPECT_ERROR(failed.get(), ProtocolError, "has gone");
  EXPECT_EQ(Join(numbers[4]).get(), 1);
  may_go_on.Release();
  EXPECT_EQ(stalled.get(), 3);
  EXPECT_EQ(numbers, (std::array{2, 4, 6, 8, 10}));
}

TEST_F(PassQueueTest, GoesOnAfterAPassThatFailed) {
  std::array numbers = {-1, 1};
  may_end_.Release(2);
  EXPECT_ERROR(queue_.Join(numbers[0]), UsageError, "negative");
  EXPECT_EQ(queue_.Join(numbers[1]), 1);
  EXPECT_EQ(numbers[1], 2);
}

}  // namespace
}  // namespace upsi
