// A download adds 80 bytes of headers to a filter, and 8 for each 2^16 cuckoo slots or 256 KiB of
// Bloom cells. The request for an update has 24 bytes. Its answer adds 56, and 8 for each 256 KiB.
// Versions have a random stamp, so a restored server is detected.
//
// A cuckoo filter is full at the highest of its first load, `load` + 0.01, and 0.9 (0.8 with
// buckets of two, 0.4 with buckets of one). An Elias–Fano filter with a mean of b is full at b + √b
// items for each bucket. A Bloom filter is full at twice its `fpr`.

#include "filter/versioned_filter.h"

#include <algorithm>
#include <iterator>

#include "core/buffer.h"
#include "core/error.h"
#include "core/random.h"
#include "filter/pieces.h"

namespace upsi {
namespace {

// The server's answer to a client's version. Behind it come the packed changes, or else a download.
struct UpdateHeader {
  FilterVersion from;  // kNoVersion announces a download, and the rest is then zero.
  FilterVersion to;
  ChangeCounts counts;
};

// What is saved ahead of the values of each step of the log.
struct StepHeader {
  FilterVersion from;
  ChangeCounts counts;
};

FilterVersion After(FilterVersion version) { return {version.number + 1, RandomBlock().low}; }

FilterPlan PlanOf(const FilterScheme& scheme, const FilterState& state) {
  return scheme.PlanHolding(state.size, state.items);
}

uint64_t PackedBytes(const FilterPlan& plan, uint64_t changes) {
  return DivideRoundingUp(changes * plan.change_bits, 8);
}

FilterState ReceivePossibleState(const FilterScheme& scheme, Channel& channel) {
  FilterState state;
  channel.Receive(state);
  try {
    if (state.items > PlanOf(scheme, state).most_items) {
      throw UsageError("it claims more items than it has room for");
    }
  } catch (const UsageError& error) {
    throw ProtocolError(std::string("bad filter: ") + error.what());
  }
  return state;
}

// The bytes of an empty filter, and halved, since a plan is only an estimate.
void ExpectFilterInFile(const FilterScheme& scheme, FilterSize size, const Channel& channel) {
  channel.ExpectInFile(scheme.PlanHolding(size, 0).compressed_bytes / 2, 1);
}

// Whether a filter that holds `items` can take the changes in place.
bool Fits(const FilterPlan& plan, uint64_t items, ChangeCounts counts) {
  if (plan.change_bits == 0) return counts.erased == 0 && counts.inserted == 0;
  return counts.erased <= (plan.can_erase ? items : 0) &&
         counts.inserted <= plan.most_items - (items - counts.erased);
}

// Leaves out each pair of an insertion and a deletion of one value. What is then erased was there
// before all of the changes, and the order shows nothing of when an item came or went.
Changes Net(Changes all) {
  std::ranges::sort(all.erased);
  std::ranges::sort(all.inserted);
  Changes net;
  std::ranges::set_difference(all.erased, all.inserted, std::back_inserter(net.erased));
  std::ranges::set_difference(all.inserted, all.erased, std::back_inserter(net.inserted));
  return net;
}

}  // namespace

std::string ToText(FilterVersion version) {
  return "version " + std::to_string(version.number) + " (" + ToHex(AsBytes(version.stamp)) + ")";
}

FilterState ReceiveStateOfAnySize(const FilterScheme& scheme, Channel& channel) {
  const FilterState state = ReceivePossibleState(scheme, channel);
  ExpectFilterInFile(scheme, state.size, channel);
  return state;
}

FilterState ReceiveFilterState(const FilterScheme& scheme, uint64_t largest_set, Channel& channel) {
  const FilterState state = ReceivePossibleState(scheme, channel);
  const auto [items, doublings] = state.size;
  // A filter is doubled only when a set does not fit.
  if (items > largest_set ||
      (doublings > 0 && scheme.PlanHolding({items, doublings - 1}, 0).most_items >= largest_set)) {
    throw ProtocolError("bad filter: too large for a set of " + std::to_string(largest_set) +
                        " items");
  }
  return state;
}

Traffic ExpectedUpdateTraffic(const FilterPlan& plan, uint64_t changes) {
  return {.to_client =
              sizeof(UpdateHeader) + std::min(PackedBytes(plan, changes), plan.compressed_bytes),
          .to_server = sizeof(FilterVersion)};
}

VersionedFilter::VersionedFilter(const FilterScheme& scheme, uint64_t items, const Fill& fill)
    : scheme_(scheme),
      state_{.version = {0, RandomBlock().low}, .size = {items}, .items = items},
      filter_(scheme.New(items)) {
  fill(*filter_);
}

VersionedFilter::VersionedFilter(const FilterScheme& scheme, Channel& saved)
    : scheme_(scheme),
      state_(ReceiveStateOfAnySize(scheme, saved)),
      filter_(scheme.NewOfSize(state_.size)) {
  Meter unused;
  filter_->Receive(saved, unused);
  uint64_t steps = 0;
  saved.Receive(steps);
  if (steps > 0 && plan().change_bits == 0) {
    throw ProtocolError("bad filter: it has a log, but takes no updates");
  }
  for (; steps > 0; --steps) {
    StepHeader header = {};
    saved.Receive(header);
    if (steps > state_.version.number || header.from.number != state_.version.number - steps) {
      throw ProtocolError("bad filter: its log does not lead to its version");
    }
    log_.push_back({header.from,
                    {.erased = ReceiveList<Block>(saved, header.counts.erased),
                     .inserted = ReceiveList<Block>(saved, header.counts.inserted)}});
    logged_ += header.counts.total();
  }
}

void VersionedFilter::Save(Channel& stream) const {
  Meter unused;
  ServeDownload({stream, unused, 1});
  stream.Send(uint64_t{log_.size()});
  for (const auto& [from, changes, edits] : log_) {
    stream.Send(StepHeader{from, changes.counts()});
    SendInPieces(stream, AsBytes(changes.erased));
    SendInPieces(stream, AsBytes(changes.inserted));
  }
  stream.Flush();
}

void VersionedFilter::Apply(const Changes& changes, const Fill& refill, size_t threads) {
  const ChangeCounts counts = changes.counts();
  if (counts.total() == 0) return;
  constexpr const char* kNotHeld = "cannot delete an item that is not in the server's set";
  if (counts.erased > state_.items) throw UsageError(kNotHeld);

  const uint64_t items = state_.items - counts.erased + counts.inserted;
  if (!Fits(PlanOf(scheme_, state_), state_.items, counts)) {
    Rebuild(items, refill);
  } else if (Step step = {state_.version, changes}; ApplyInPlace(step, threads)) {
    log_.push_back(std::move(step));
    logged_ += counts.total();
  } else {
    throw UsageError(kNotHeld);
  }
  state_.items = items;
  state_.version = After(state_.version);
  TrimLog();
}

bool VersionedFilter::ApplyInPlace(Step& step, size_t threads) {
  const Changes& changes = step.changes;
  if (edit_batches_ == 0) {
    return filter_->ApplyPacked(filter_->Pack(changes), changes.counts(), threads);
  }
  const auto boundary = [&](uint64_t batch) {
    return changes.inserted.data() + changes.inserted.size() * batch / edit_batches_;
  };
  for (uint64_t batch = 0; batch < edit_batches_; ++batch) {
    // Only erasing can fail, so it all goes first.
    std::optional<BucketEdits> edits =
        filter_->Edit({.erased = batch == 0 ? changes.erased : std::vector<Block>(),
                       .inserted = {boundary(batch), boundary(batch + 1)}},
                      threads);
    if (!edits) return false;
    step.edits.push_back(*std::move(edits));
  }
  return true;
}

std::optional<std::vector<const BucketEdits*>> VersionedFilter::EditsSince(
    FilterVersion version) const {
  auto step = std::ranges::find(log_, version, &Step::from);
  if (step == log_.end() && version != state_.version) return std::nullopt;
  std::vector<const BucketEdits*> all;
  for (; step != log_.end(); ++step) {
    if (step->edits.empty()) return std::nullopt;
    for (const BucketEdits& edits : step->edits) all.push_back(&edits);
  }
  return all;
}

void VersionedFilter::Rebuild(uint64_t items, const Fill& refill) {
  const FilterSize size = scheme_.Grown(state_.size, items);
  std::unique_ptr<Filter> filter = scheme_.NewOfSize(size);
  refill(*filter);
  filter_ = std::move(filter);
  state_.size = size;
  log_.clear();
  logged_ = 0;
}

void VersionedFilter::TrimLog() {
  const FilterPlan plan = PlanOf(scheme_, state_);
  for (; PackedBytes(plan, logged_) > plan.compressed_bytes; log_.pop_front()) {
    logged_ -= log_.front().changes.counts().total();
  }
}

void VersionedFilter::ServeDownload(const Session& session) const {
  session.channel.Send(state_);
  filter_->Send(session.channel, session.meter);
}

struct VersionedFilter::PackedUpdate {
  UpdateHeader header;
  Bytes bytes;
};

std::shared_ptr<const VersionedFilter::PackedUpdate> VersionedFilter::PackSince(
    FilterVersion held) const {
  const std::scoped_lock lock(packing_);
  std::weak_ptr<const PackedUpdate>& shared = packed_[held.number];
  if (auto update = shared.lock(); update && update->header.to == state_.version) return update;

  Changes changes;
  for (auto step = std::ranges::find(log_, held, &Step::from); step != log_.end(); ++step) {
    std::ranges::copy(step->changes.erased, std::back_inserter(changes.erased));
    std::ranges::copy(step->changes.inserted, std::back_inserter(changes.inserted));
  }
  changes = Net(std::move(changes));
  shared = last_packed_ = std::make_shared<const PackedUpdate>(
      PackedUpdate{{held, state_.version, changes.counts()}, filter_->Pack(changes)});
  return last_packed_;
}

void VersionedFilter::ServeUpdate(const Session& session) const {
  FilterVersion held;
  session.channel.Receive(held);
  if (held != state_.version && std::ranges::find(log_, held, &Step::from) == log_.end()) {
    session.channel.Send(UpdateHeader{kNoVersion, {}, {}});
    ServeDownload(session);
    return;
  }

  std::shared_ptr<const PackedUpdate> update;
  {
    const ScopedTimer timer(session.meter, "pack");
    update = PackSince(held);
  }
  session.channel.Send(update->header);
  SendInPieces(session.channel, update->bytes);
  session.channel.Flush();
}

double VersionedFilter::FalsePositiveRate() const {
  return PlanOf(scheme_, state_).false_positive_rate;
}

std::map<std::string, uint64_t> VersionedFilter::Facts() const {
  std::map<std::string, uint64_t> facts = filter_->Facts();
  facts["change_bits"] = PlanOf(scheme_, state_).change_bits;
  facts["filter_version"] = state_.version.number;
  facts["filter_items"] = state_.items;
  facts["filter_doublings"] = state_.size.doublings;
  return facts;
}

void FilterCopy::Download(const Session& session) { Receive(session.channel, session.meter); }

void FilterCopy::Update(const Session& session) {
  RequireFilter();
  session.channel.Send(state_.version);
  UpdateHeader header = {};
  session.channel.Receive(header);
  const bool is_download = header.from == kNoVersion;
  if (is_download) {
    Download(session);
  } else {
    if (header.from != state_.version) {
      throw ProtocolError("bad update: it starts from " + ToText(header.from) +
                          ", but the client's filter is at " + ToText(state_.version));
    }
    Follow(session, header.to, header.counts);
  }
  session.meter.facts["update_downloads"] += is_download ? 1 : 0;
  session.meter.facts["update_erased"] += header.counts.erased;
  session.meter.facts["update_inserted"] += header.counts.inserted;
}

void FilterCopy::Follow(const Session& session, FilterVersion to, ChangeCounts counts) {
  const FilterPlan before = PlanOf(scheme_, state_);
  if (!Fits(before, state_.items, counts)) {
    throw ProtocolError("bad update: it erases or inserts more than the filter can");
  }
  if (to.number <= state_.version.number && (to != state_.version || counts.total() > 0)) {
    throw ProtocolError("bad update: it does not lead to a later version");
  }
  Buffer<uint8_t> packed(PackedBytes(before, counts.total()));  // Takes up memory as it comes.
  ReceiveInPieces(session.channel, packed);

  const ScopedTimer timer(session.meter, "apply");
  if (!filter_->ApplyPacked(packed, counts, session.threads)) {
    throw ProtocolError("bad update: it erases what the filter does not hold");
  }
  state_.version = to;
  state_.items = state_.items - counts.erased + counts.inserted;
  compressed_bytes_ += PlanOf(scheme_, state_).compressed_bytes - before.compressed_bytes;
}

void FilterCopy::Save(Channel& stream) const {
  RequireFilter();
  stream.Send(state_);
  Meter unused;
  filter_->Send(stream, unused);
}

void FilterCopy::Load(Channel& saved) {
  Meter unused;
  Receive(saved, unused);
}

const Filter& FilterCopy::filter() const {
  RequireFilter();
  return *filter_;
}

FilledFilter FilterCopy::filled() const {
  return {&filter(), state_.items, PlanOf(scheme_, state_).false_positive_rate};
}

void FilterCopy::RequireFilter() const {
  if (!filter_) throw UsageError("the client has no filter: it needs a setup phase that succeeded");
}

void FilterCopy::Receive(Channel& channel, Meter& meter) {
  const FilterState state = ReceiveFilterState(scheme_, largest_set_, channel);
  ExpectFilterInFile(scheme_, state.size, channel);
  std::unique_ptr<Filter> filter = scheme_.NewOfSize(state.size);
  compressed_bytes_ = filter->Receive(channel, meter);
  filter_ = std::move(filter);
  state_ = state;
}

}  // namespace upsi
