// Lets the clients that wait for a table share one pass over it.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

namespace upsi {

// Runs one pass at a time, for all the queries that are waiting when it starts. A pass starts as
// soon as there is a query, and a query that comes during a pass waits for the next.
//
// The passes run on a thread of the queue's own, which starts with the first. Each client's thread
// stays free to send its answers as they become final, and no connection can hold up a pass.
//
// A Query has been checked, and holds all the memory that it needs, before it joins. So what one
// client sends cannot make a pass fail.
template <class Query>
class PassQueue {
 public:
  // Takes how many steps of a pass are done, a number that only grows.
  using Progress = std::function<void(uint64_t steps)>;
  using Pass = std::function<void(std::span<Query* const> queries, const Progress& progress)>;

  explicit PassQueue(Pass pass) : pass_(std::move(pass)) {}

  // No call of Join may be under way.
  ~PassQueue() {
    {
      const std::scoped_lock lock(mutex_);
      is_closed_ = true;
    }
    joined_.notify_one();
    if (thread_.joinable()) thread_.join();
  }

  // Returns when a pass has answered `query`, with the number of queries in that pass. Any number
  // of threads may call it at once.
  //
  // Meanwhile it calls `progress` on this thread with the pass's latest report. The pass does not
  // wait for that call. What `progress` or the pass throws is thrown here, once the pass has ended.
  size_t Join(Query& query, const Progress& progress = {}) {
    Member member = {.query = &query};
    std::unique_lock lock(mutex_);
    if (!thread_.joinable()) thread_ = std::thread(&PassQueue::Serve, this);
    waiting_.push_back(&member);
    joined_.notify_one();
    std::exception_ptr own_error;
    for (uint64_t seen = 0;;) {
      const auto has_report = [&] { return progress && !own_error && member.steps > seen; };
      member.changed.wait(lock, [&] { return member.queries_in_pass > 0 || has_report(); });
      if (member.queries_in_pass > 0) break;
      seen = member.steps;
      lock.unlock();
      own_error = ErrorOf([&] { progress(seen); });
      lock.lock();
    }
    if (own_error || member.error) std::rethrow_exception(own_error ? own_error : member.error);
    return member.queries_in_pass;
  }

  size_t waiting() const {
    const std::scoped_lock lock(mutex_);
    return waiting_.size();
  }

 private:
  struct Member {
    Query* query;
    std::condition_variable changed = {};
    uint64_t steps = 0;
    size_t queries_in_pass = 0;  // 0 until the pass has ended.
    std::exception_ptr error = {};
  };

  template <class Work>
  static std::exception_ptr ErrorOf(const Work& work) {
    try {
      work();
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  void Serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      joined_.wait(lock, [this] { return is_closed_ || !waiting_.empty(); });
      if (is_closed_) return;
      const std::vector<Member*> members = std::exchange(waiting_, {});
      lock.unlock();
      const std::exception_ptr error = ErrorOf([&] { RunPass(members); });
      lock.lock();
      for (Member* const member : members) {
        member->error = error;
        member->queries_in_pass = members.size();
        member->changed.notify_one();
      }
    }
  }

  void RunPass(const std::vector<Member*>& members) {
    std::vector<Query*> queries(members.size());
    std::ranges::transform(members, queries.begin(), &Member::query);
    pass_(queries, [&](uint64_t steps) {
      const std::scoped_lock lock(mutex_);
      for (Member* const member : members) {
        member->steps = steps;
        member->changed.notify_one();
      }
    });
  }

  Pass pass_;
  mutable std::mutex mutex_;  // For all below, and for every Member.
  std::condition_variable joined_;
  std::vector<Member*> waiting_;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace upsi
