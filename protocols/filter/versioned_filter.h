// A filter that changes: the server's side, which keeps a log, and a client's copy, which follows.
//
//   client                                  server
//     the version that it holds   ------->
//                                 <-------  the changes since that version, or the whole filter
//
// A change travels in the filter's own short form (Kales et al., §4.1; Kiss et al., §2).
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/part.h"
#include "filter/filter.h"
#include "filter/filter_check.h"
#include "net/session.h"

namespace upsi {

struct FilterVersion {
  uint64_t number = 0;  // How many batches of changes led to it.
  // Random. It tells apart the versions of two servers, or of one that went back to a backup.
  uint64_t stamp = 0;

  friend bool operator==(const FilterVersion&, const FilterVersion&) = default;
};

// That of someone who has nothing yet.
inline constexpr FilterVersion kNoVersion = {~uint64_t{0}, 0};

std::string ToText(FilterVersion version);

// What travels, and is stored, ahead of a filter.
struct FilterState {
  FilterVersion version;
  FilterSize size;     // What the filter was made for.
  uint64_t items = 0;  // What it holds.
};

// Throws ProtocolError if it is impossible, or of a filter larger than a set of `largest_set`
// needs.
FilterState ReceiveFilterState(const FilterScheme& scheme, uint64_t largest_set, Channel& channel);

// The same for a file that also holds the filter, so that its own size is the bound.
FilterState ReceiveStateOfAnySize(const FilterScheme& scheme, Channel& channel);

// For planning: an update by that many insertions and deletions, if they cause no rebuild.
Traffic ExpectedUpdateTraffic(const FilterPlan& plan, uint64_t changes);

// The server's side. The scheme must outlive it.
class VersionedFilter {
 public:
  // Inserts the PRF values of a whole set into an empty filter.
  using Fill = std::function<void(Filter&)>;

  // Version 0, where `fill` inserts `items` values.
  VersionedFilter(const FilterScheme& scheme, uint64_t items, const Fill& fill);

  // Reads what Save wrote. Throws ProtocolError if that is malformed, or of other parameters.
  // Damaged tags go unnoticed: whoever keeps the stream has to checksum it.
  VersionedFilter(const FilterScheme& scheme, Channel& saved);
  void Save(Channel& stream) const;

  const Filter& filter() const { return *filter_; }
  const FilterState& state() const { return state_; }
  FilterPlan plan() const { return scheme_.PlanHolding(state_.size, state_.items); }

  // Makes the next version, if there are any changes. Each erased value must be in the set: a
  // filter cannot always tell, and would then lose another. Where it can tell, it throws
  // UsageError.
  //
  // A filter that would be too full, or cannot erase, is replaced by one that `refill` fills with
  // the set as it is after the changes. If that throws, the version before still stands.
  void Apply(const Changes& changes, const Fill& refill, size_t threads);

  // From now on Apply inserts in that many batches, and keeps the edits of each. Only for parts
  // that offer "buckets". Save leaves the edits out.
  void KeepEdits(uint64_t batches) { edit_batches_ = batches; }

  // Those that lead from a version to this one, or nothing if they are not all known.
  std::optional<std::vector<const BucketEdits*>> EditsSince(FilterVersion version) const;

  // The other ends of FilterCopy's Download and Update.
  void ServeDownload(const Session& session) const;
  void ServeUpdate(const Session& session) const;

  // For each value that is looked up, at the number of items that it holds now.
  double FalsePositiveRate() const;

  // The filter's, and "change_bits", "filter_version", "filter_items" and "filter_doublings".
  std::map<std::string, uint64_t> Facts() const;

 private:
  struct Step {
    FilterVersion from;
    Changes changes;
    std::vector<BucketEdits> edits = {};
  };

  struct PackedUpdate;

  // The changes from a version of the log, or from the current one. Thread-safe.
  std::shared_ptr<const PackedUpdate> PackSince(FilterVersion held) const;
  bool ApplyInPlace(Step& step, size_t threads);
  void Rebuild(uint64_t items, const Fill& refill);
  void TrimLog();

  const FilterScheme& scheme_;
  FilterState state_;
  std::unique_ptr<Filter> filter_;
  std::deque<Step> log_;  // Oldest first. It goes back as far as an update beats a download.
  uint64_t logged_ = 0;   // The values in it.
  uint64_t edit_batches_ = 0;

  // Clients that hold the same version share their update, and the latest one is kept.
  mutable std::mutex packing_;
  mutable std::map<uint64_t, std::weak_ptr<const PackedUpdate>> packed_;
  mutable std::shared_ptr<const PackedUpdate> last_packed_;
};

// A client's side. After a ProtocolError it is as it was. The scheme must outlive it.
class FilterCopy {
 public:
  // It refuses, before it takes any memory, a filter larger than a set of `largest_set` items
  // needs.
  FilterCopy(const FilterScheme& scheme, uint64_t largest_set)
      : scheme_(scheme), largest_set_(largest_set) {}

  void Download(const Session& session);

  // Moves to the server's version. Throws ProtocolError if the update is malformed or starts from
  // another version. Notes the facts "update_erased", "update_inserted" and "update_downloads".
  void Update(const Session& session);

  // Load reads what Save wrote, and fails as VersionedFilter's constructor does.
  void Save(Channel& stream) const;
  void Load(Channel& saved);

  // These, Update and Save throw UsageError until a Download or a Load has succeeded.
  const Filter& filter() const;
  FilledFilter filled() const;

  const FilterState& state() const { return state_; }

  // The size of the compressed form.
  uint64_t StorageBytes() const { return compressed_bytes_; }

 private:
  void RequireFilter() const;
  void Receive(Channel& channel, Meter& meter);
  void Follow(const Session& session, FilterVersion to, ChangeCounts counts);

  const FilterScheme& scheme_;
  uint64_t largest_set_;
  FilterState state_;
  std::unique_ptr<Filter> filter_;
  uint64_t compressed_bytes_ = 0;
};

}  // namespace upsi
