// One filter for each region, updated in place. If there are several regions, the client names the
// ones that it wants before each setup and each update.

#include "psi/encryptor.h"
#include "psi/filter_set.h"

namespace upsi {
namespace {

class RegionServer final : public FilterSetServer {
 public:
  RegionServer(const Regions& regions, const Filters& filters) : regions_(regions) {
    for (const auto& filter : filters) lookups_.push_back(filter->NewServer());
  }

  void Setup(const Session& session) override {
    ReceiveChoice(session.channel);
    for (const size_t region : chosen_) lookups_[region]->Setup(session);
  }

  void Find(const Session& session) override {
    for (const size_t region : chosen_) lookups_[region]->Online(session);
  }

  void Update(const Session& session) override {
    ReceiveChoice(session.channel);
    for (const size_t region : chosen_) lookups_[region]->Update(session);
  }

 private:
  void ReceiveChoice(Channel& channel) {
    if (!regions_.is_split()) return;
    Regions::Mask mask = 0;
    channel.Receive(mask);
    chosen_ = regions_.In(mask);
  }

  const Regions& regions_;
  LookupServers lookups_;
  std::vector<size_t> chosen_ = {0};
};

class RegionClient final : public FilterSetClient {
 public:
  RegionClient(const Protocol& protocol, uint64_t largest_set)
      : regions_(protocol.options().regions) {
    lookups_.resize(regions_.In(regions_.chosen()).size());
    for (auto& lookup : lookups_) {
      lookup = protocol.lookup().NewClient(protocol.filter(), largest_set);
    }
  }

  void Setup(const Session& session) override {
    SendChoice(session.channel);
    for (const auto& lookup : lookups_) lookup->Setup(session);
  }

  void Update(const Session& session) override {
    SendChoice(session.channel);
    for (const auto& lookup : lookups_) lookup->Update(session);
  }

 private:
  void SendChoice(Channel& channel) const {
    if (regions_.is_split()) channel.Send(regions_.chosen());
  }

  const Regions& regions_;
};

class RegionFilters final : public FilterSet {
 public:
  explicit RegionFilters(const Protocol& protocol)
      : protocol_(protocol), regions_(protocol.options().regions) {}

  void Apply(const SetChange& change, ByteView key, Filters& filters, Meter& meter,
             size_t threads) const override {
    std::vector<Changes> by_region(filters.size());
    for (const Block item : change.erased) by_region.at(regions_.Of(item)).erased.push_back(item);
    for (const Block item : change.inserted) {
      by_region.at(regions_.Of(item)).inserted.push_back(item);
    }
    Encryptor encryptor(protocol_, key, change.erased.size() + change.inserted.size(), meter,
                        {.threads = threads});
    for (size_t region = 0; region < filters.size(); ++region) {
      VersionedFilter& filter = filters[region]->versioned();
      Changes& changes = by_region[region];
      encryptor.Encrypt(changes.erased);
      encryptor.Encrypt(changes.inserted);
      const uint64_t size = filter.state().items + changes.inserted.size() - changes.erased.size();
      const auto refill = [&](Filter& rebuilt) {
        const uint64_t real = CountByRegion(regions_, *change.result)[region];
        Meter unused;
        Encryptor(protocol_, key, real, unused, {.threads = threads, .padding = size - real})
            .Fill(rebuilt, *change.result, region);
      };
      const ScopedTimer timer(meter, "insert");
      if (protocol_.lookup().uses_edits()) filter.KeepEdits(protocol_.options().batches);
      filter.Apply(changes, refill, threads);
    }
  }

  std::unique_ptr<FilterSetServer> NewServer(const Filters& filters) const override {
    return std::make_unique<RegionServer>(regions_, filters);
  }

  std::unique_ptr<FilterSetClient> NewClient(uint64_t largest_set) const override {
    return std::make_unique<RegionClient>(protocol_, largest_set);
  }

 private:
  const Protocol& protocol_;
  const Regions& regions_;
};

}  // namespace

std::unique_ptr<FilterSet> NewRegionFilters(const Protocol& protocol) {
  return std::make_unique<RegionFilters>(protocol);
}

}  // namespace upsi
