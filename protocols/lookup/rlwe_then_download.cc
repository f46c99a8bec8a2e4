// The hybrid of Kales et al., Appendix A: a new client's first discovery is by the lookup rlwe, and
// needs no download. Its first update downloads the filter, and from then on it is a client of the
// lookup download.
//
//   setup    as rlwe
//   update   client → server   whether it holds the filter; then the download's update or setup
//   online   client → server   whether it holds the filter; then as rlwe, if it does not
//
// The server keeps nothing about a client, so the client says which way it goes.

#include "lookup/lookup.h"
#include "lookup/rlwe.h"

namespace upsi {
namespace {

void SendWay(Channel& channel, bool holds_filter) {
  channel.Send(static_cast<uint8_t>(holds_filter));
}

bool ReceiveWay(Channel& channel) {
  uint8_t holds_filter = 0;
  channel.Receive(holds_filter);
  if (holds_filter > 1) throw ProtocolError("bad lookup: it is neither by rlwe nor by download");
  return holds_filter == 1;
}

// One for each of the two lookups.
template <class T>
struct Ways {
  std::unique_ptr<T> pir;
  std::unique_ptr<T> download;

  T& Of(bool holds_filter) const { return holds_filter ? *download : *pir; }
};

class HybridServer final : public LookupServer {
 public:
  explicit HybridServer(Ways<LookupServer> ways) : ways_(std::move(ways)) {}

  void Setup(const Session& session) override { ways_.pir->Setup(session); }

  void Online(const Session& session) override {
    ways_.Of(ReceiveWay(session.channel)).Online(session);
  }

  void Update(const Session& session) override {
    ReceiveWay(session.channel) ? ways_.download->Update(session) : ways_.download->Setup(session);
  }

 private:
  Ways<LookupServer> ways_;
};

class HybridDatabase final : public LookupDatabase {
 public:
  explicit HybridDatabase(Ways<LookupDatabase> ways) : ways_(std::move(ways)) {}

  void Preprocess(Meter& meter, size_t threads) override { ways_.pir->Preprocess(meter, threads); }

  std::unique_ptr<LookupServer> NewServer() const override {
    return std::make_unique<HybridServer>(
        Ways<LookupServer>{ways_.pir->NewServer(), ways_.download->NewServer()});
  }

 private:
  Ways<LookupDatabase> ways_;
};

class HybridClient final : public LookupClient {
 public:
  explicit HybridClient(Ways<LookupClient> ways) : ways_(std::move(ways)) {}

  void Setup(const Session& session) override {
    holds_filter_ = false;
    ways_.pir->Setup(session);
  }

  std::vector<bool> Online(const Session& session, std::span<const Block> values) override {
    SendWay(session.channel, holds_filter_);
    if (holds_filter_) session.channel.Flush();
    return current().Online(session, values);
  }

  void Update(const Session& session) override {
    SendWay(session.channel, holds_filter_);
    if (holds_filter_) return ways_.download->Update(session);
    ways_.download->Setup(session);
    holds_filter_ = true;
    ++session.meter.facts["update_downloads"];
  }

  void Save(Channel& stream) const override {
    SendWay(stream, holds_filter_);
    current().Save(stream);
  }

  void Load(Channel& saved) override {
    const bool holds_filter = ReceiveWay(saved);
    ways_.Of(holds_filter).Load(saved);
    holds_filter_ = holds_filter;
  }

  uint64_t StorageBytes() const override { return current().StorageBytes(); }
  std::optional<FilledFilter> HeldFilter() const override { return current().HeldFilter(); }

 private:
  LookupClient& current() const { return ways_.Of(holds_filter_); }

  Ways<LookupClient> ways_;
  bool holds_filter_ = false;
};

class RlweThenDownload final : public Lookup {
 public:
  explicit RlweThenDownload(const Settings& settings)
      : ways_{Registry<Lookup>().at("rlwe").make(settings),
              Registry<Lookup>().at("download").make({})} {}

  std::unique_ptr<LookupDatabase> NewDatabase(const VersionedFilter& filter) const override {
    return std::make_unique<HybridDatabase>(
        Ways<LookupDatabase>{ways_.pir->NewDatabase(filter), ways_.download->NewDatabase(filter)});
  }

  std::unique_ptr<LookupClient> NewClient(const FilterScheme& scheme,
                                          uint64_t largest_set) const override {
    return std::make_unique<HybridClient>(Ways<LookupClient>{
        ways_.pir->NewClient(scheme, largest_set), ways_.download->NewClient(scheme, largest_set)});
  }

  // Both are a new client's.
  LookupCost ExpectedCost(const FilterPlan& plan, uint64_t client_size) const override {
    LookupCost cost = ways_.pir->ExpectedCost(plan, client_size);
    cost.client_memory += ways_.download->ExpectedCost(plan, client_size).client_memory;
    return cost;
  }

  Traffic ExpectedUpdate(const FilterPlan& plan, uint64_t /*changes*/) const override {
    return ways_.download->ExpectedCost(plan, 0).setup;
  }

 private:
  Ways<Lookup> ways_;
};

PartInfo Info() {
  PartInfo info = RlweInfo();
  info.name = "rlwe-then-download";
  info.summary = "rlwe for the first discovery, and the download in the first update";
  info.offers = {"later-download"};
  return info;
}

const Registration<Lookup, RlweThenDownload> kRegistration(Info());

}  // namespace
}  // namespace upsi
