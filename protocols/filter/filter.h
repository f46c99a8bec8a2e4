// How the server's PRF values are stored. A filter may take them to be uniform.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/block.h"
#include "core/error.h"
#include "core/meter.h"
#include "filter/buckets.h"
#include "filter/value_source.h"
#include "net/channel.h"

namespace upsi {

struct ChangeCounts {
  uint64_t erased = 0;
  uint64_t inserted = 0;

  uint64_t total() const { return erased + inserted; }
};

// PRF values that leave a set, and then those that join it.
struct Changes {
  std::vector<Block> erased = {};
  std::vector<Block> inserted = {};

  ChangeCounts counts() const { return {erased.size(), inserted.size()}; }
};

// A multiset of PRF values with false positives and no false negatives.
class Filter {
 public:
  virtual ~Filter() = default;

  // Never fails and never drops a value.
  virtual void Insert(std::span<const Block> values, size_t threads) = 0;

  // The same for a whole set. By default it calls Insert for batch after batch.
  virtual void InsertAll(const ValueSource& source, size_t threads);

  // After the last Insert of a set, so that a filter which is built at once is built in its time.
  virtual void Seal(size_t /*threads*/) {}

  // Takes out one copy of a value that was inserted, and returns false if there is none. Only for
  // parts that offer "delete".
  virtual bool Erase(Block value) = 0;

  // For each value, whether it may have been inserted.
  virtual std::vector<bool> Contains(std::span<const Block> values) const = 0;

  // What a filter that was made alike needs of each value, in its plan's `change_bits`.
  virtual Bytes Pack(const Changes& changes) const = 0;

  // Makes the changes, all or none. `packed` must have the length that the counts give it. Returns
  // false if something to be erased is not there, and throws ProtocolError if a field is out of
  // range.
  virtual bool ApplyPacked(ByteView packed, ChangeCounts counts, size_t threads) = 0;

  // Streams the compressed form, in constant extra memory.
  virtual void Send(Channel& channel, Meter& meter) const = 0;

  // Fills an empty filter from Send of one that was made alike, and returns the size of the
  // compressed form. Throws ProtocolError if it is malformed; drop the filter then.
  virtual uint64_t Receive(Channel& channel, Meter& meter) = 0;

  // Counts for the record.
  virtual std::map<std::string, uint64_t> Facts() const = 0;

  // An upper bound on the false-positive rate of this very filter, which holds `items` values,
  // where that rate varies around the rate of its plan.
  virtual std::optional<double> BuiltRate(uint64_t /*items*/, double /*planned_rate*/) const {
    return std::nullopt;
  }

  // These two are only for parts that offer "buckets". Edit is ApplyPacked for a filter of less
  // than 2^32 buckets, and gives nothing where that gives false.
  virtual Buckets buckets() const { throw UsageError("this filter has no buckets"); }
  virtual std::optional<BucketEdits> Edit(const Changes& /*changes*/, size_t /*threads*/) {
    throw UsageError("this filter has no buckets");
  }
};

// Makes the source's values on all threads, and gives them to `take` batch after batch.
void MakeInBatches(const ValueSource& source, size_t threads,
                   const std::function<void(std::span<const Block>)>& take);

// What a filter is made for: a set of `items`, and twice the room for each time that it filled up.
struct FilterSize {
  uint64_t items = 0;
  uint64_t doublings = 0;
};

struct FilterPlan {
  double false_positive_rate = 0;  // For each value that is looked up.
  uint64_t memory_bytes = 0;
  uint64_t compressed_bytes = 0;
  uint64_t most_items = 0;   // With more it is full.
  uint64_t change_bits = 0;  // For each insertion or deletion in an update; 0 if it takes none.
  bool can_erase = false;
  std::map<std::string, uint64_t> derived;  // The parameters that follow from the number of items.
  BucketShape shape = {};                   // Of a part that offers "buckets".
  uint64_t loading_bytes = 0;               // The memory that InsertAll takes besides.
  uint64_t stashed = 0;                     // The entries that are expected outside the buckets.
};

// A kind of filter with its parameters set.
class FilterScheme {
 public:
  virtual ~FilterScheme() = default;

  // All throw UsageError if the parameters do not allow a filter of that size.
  virtual FilterPlan PlanHolding(FilterSize size, uint64_t items) const = 0;
  virtual std::unique_ptr<Filter> NewOfSize(FilterSize size) const = 0;

  // These two are only for parts that offer "buckets", with less than 2^32 of them. BucketsOf gives
  // the choices of one value after those of another. FindIn is Filter::Contains for a client that
  // has `read` those buckets, in that order, and the stash.
  virtual std::vector<uint32_t> BucketsOf(FilterSize /*size*/,
                                          std::span<const Block> /*values*/) const {
    throw UsageError("this filter has no buckets");
  }
  virtual std::vector<bool> FindIn(FilterSize /*size*/, std::span<const Block> /*values*/,
                                   Buckets /*read*/) const {
    throw UsageError("this filter has no buckets");
  }

  FilterPlan Plan(uint64_t items) const { return PlanHolding({items}, items); }
  std::unique_ptr<Filter> New(uint64_t items) const { return NewOfSize({items}); }

  // `size`, doubled until it has room for `items`.
  FilterSize Grown(FilterSize size, uint64_t items) const {
    while (PlanHolding(size, items).most_items < items) ++size.doublings;
    return size;
  }

 protected:
  // `count` of something in a filter that never filled up, for a filter of that size.
  static uint64_t Doubled(uint64_t count, FilterSize size) {
    constexpr uint64_t kLimitBits = 42;  // So that no number of bits overflows.
    if (size.doublings > kLimitBits || count > uint64_t{1} << (kLimitBits - size.doublings)) {
      throw UsageError("a filter cannot have more than 2^42 items or buckets");
    }
    return count << size.doublings;
  }
};

}  // namespace upsi
