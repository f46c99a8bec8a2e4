#include "psi/oprf_driver.h"

#include "psi/client_key.h"
#include "psi/oprf_database.h"
#include "psi/oprf_server.h"

namespace upsi {
namespace {

// Additional filters are never taken back.
uint64_t ReceiveFilterCount(Channel& channel, uint64_t known) {
  uint64_t count = 0;
  channel.Receive(count);
  if (count < known) throw ProtocolError("bad update: the server has fewer filters than before");
  return count;
}

class Client final : public PsiClient {
 public:
  Client(const Protocol& protocol, uint64_t server_size)
      : protocol_(protocol),
        regions_(protocol.options().regions),
        largest_set_(server_size + protocol.options().updates),
        oprf_(protocol.oprf().NewClient(protocol.ot())) {
    lookups_.resize(regions_.In(regions_.chosen()).size());
    for (auto& lookup : lookups_) lookup = NewLookup();
  }

  void Base(const Session& session, size_t capacity) override { oprf_->Base(session, capacity); }

  void Setup(const Session& session) override {
    SendChoice(session.channel);
    if (protocol_.options().adds_filters) {
      lookups_.clear();
      TakeAdded(session);
      asked_ = lookups_.size();
      return;
    }
    for (const auto& lookup : lookups_) lookup->Setup(session);
  }

  std::vector<Block> Evaluate(const Session& session, std::span<const Block> items) override {
    return oprf_->Online(session, items);
  }

  std::vector<Block> Stream(const Streams& streams, size_t capacity,
                            std::span<const Block> items) override {
    std::vector<Block> values;
    SideBySide(
        streams, [&] { Setup(streams.setup); },
        [&] { values = oprf_->BaseAndOnline(streams.base, streams.online, capacity, items); });
    return values;
  }

  std::vector<bool> Find(const Session& session, std::span<const Block> values) override {
    return FindFrom(0, session, values);
  }

  std::vector<bool> FindAdded(const Session& session, std::span<const Block> values) override {
    if (!protocol_.options().adds_filters) return std::vector<bool>(values.size());
    session.channel.Send(asked_);
    if (session.third_party != nullptr) {
      session.third_party->Send(asked_);
      session.third_party->Flush();
    }
    std::vector<bool> found = FindFrom(asked_, session, values);
    asked_ = lookups_.size();
    return found;
  }

  void Update(const Session& session) override {
    if (protocol_.options().adds_filters) return TakeAdded(session);
    SendChoice(session.channel);
    for (const auto& lookup : lookups_) lookup->Update(session);
  }

  Precomputation& precomputation() override { return *oprf_; }

  void Save(Channel& file) const override {
    for (const auto& lookup : lookups_) lookup->Save(file);
  }

  void Restore(Channel& file) override {
    for (const auto& lookup : lookups_) lookup->Load(file);
  }

  uint64_t StorageBytes() const override {
    uint64_t bytes = oprf_->StorageBytes();
    for (const auto& lookup : lookups_) bytes += lookup->StorageBytes();
    return bytes;
  }

 private:
  std::unique_ptr<LookupClient> NewLookup() const {
    return protocol_.lookup().NewClient(protocol_.filter(), largest_set_);
  }

  void TakeAdded(const Session& session) {
    const uint64_t known = lookups_.size();
    session.channel.Send(known);
    const uint64_t count = ReceiveFilterCount(session.channel, known);
    for (const auto& lookup : lookups_) lookup->Update(session);  // One may have lost its hints.
    while (lookups_.size() < count) {
      std::unique_ptr<LookupClient> lookup = NewLookup();
      lookup->Setup(session);
      lookups_.push_back(std::move(lookup));
    }
  }

  std::vector<bool> FindFrom(size_t first, const Session& session, std::span<const Block> values) {
    std::vector<bool> found(values.size());
    for (const auto& lookup : std::span(lookups_).subspan(first)) {
      const std::vector<bool> here = lookup->Online(session, values);
      for (size_t i = 0; i < found.size(); ++i) found[i] = found[i] || here[i];
    }
    return found;
  }

  void SendChoice(Channel& channel) const {
    if (regions_.is_split()) channel.Send(regions_.chosen());
  }

  const Protocol& protocol_;
  const Regions& regions_;
  uint64_t largest_set_;
  std::unique_ptr<OprfClient> oprf_;
  // One for each chosen region, or for the first filter and each additional one.
  std::vector<std::unique_ptr<LookupClient>> lookups_;
  uint64_t asked_ = 0;  // The filters before this one are not new to FindAdded.
};

class Second final : public SecondServer {
 public:
  Second(const Protocol& protocol, uint64_t server_size)
      : protocol_(protocol), largest_set_(server_size + protocol.options().updates) {}

  void Follow(Channel& first_server) override {
    const uint64_t count = ReceiveFilterCount(first_server, lookups_.size());
    for (size_t i = 0; i < count; ++i) {
      if (i == lookups_.size()) {
        lookups_.push_back(protocol_.lookup().NewSecondServer(protocol_.filter(), largest_set_));
      }
      lookups_[i]->Follow(first_server);
    }
  }

  void Find(const Session& session) override {
    for (const auto& lookup : lookups_) lookup->Online(session);
  }

  void FindAdded(const Session& session) override {
    if (!protocol_.options().adds_filters) return;
    const uint64_t first = ReceiveKnownFilters(session.channel, lookups_.size());
    for (const auto& lookup : std::span(lookups_).subspan(first)) lookup->Online(session);
  }

 private:
  const Protocol& protocol_;
  uint64_t largest_set_;
  std::vector<std::unique_ptr<SecondLookupServer>> lookups_;
};

// Each batch has a filter of its own, for which the client is set up and asks all of its values.
void AddCostOfAdditionalFilters(const Protocol& protocol, const Workload& work, RunCost& cost) {
  const uint64_t batches = protocol.options().batches;
  const FilterPlan filter = protocol.filter().Plan(DivideRoundingUp(work.updates, batches));
  const LookupCost lookup = protocol.lookup().ExpectedCost(filter, work.client_size);
  const Traffic each = lookup.setup + lookup.online;
  cost.update = {batches * each.to_client, batches * each.to_server};
  cost.server_memory += batches * filter.memory_bytes;
  cost.client_memory += batches * lookup.client_memory;
  cost.second_server_memory += batches * lookup.second_server_memory;
}

class OprfDriver final : public Driver {
 public:
  std::vector<Block> ExpectedValues(const Protocol& protocol, ByteView key, ByteView /*witness*/,
                                    std::span<const Block> items, size_t threads) const override {
    return ExpectedOprfValues(protocol, key, items, threads);
  }

  std::unique_ptr<Database> Encrypt(const Protocol& protocol, const ItemSet& items, Meter& meter,
                                    const EncryptOptions& options) const override {
    if (protocol.Offers("client-key")) return KeepForEachClient(protocol, items, options);
    return EncryptOprfDatabase(protocol, items, meter, options);
  }

  std::unique_ptr<Database> Load(const Protocol& protocol, Channel& file) const override {
    if (protocol.Offers("client-key")) return LoadForEachClient(protocol, file);
    return LoadOprfDatabase(protocol, file);
  }

  std::unique_ptr<PsiClient> NewClient(const Protocol& protocol,
                                       uint64_t server_size) const override {
    return std::make_unique<Client>(protocol, server_size);
  }

  std::unique_ptr<SecondServer> NewSecondServer(const Protocol& protocol,
                                                uint64_t server_size) const override {
    return std::make_unique<Second>(protocol, server_size);
  }

  RunCost ExpectedCost(const Protocol& protocol, const Workload& work) const override {
    const OprfCost prepared = protocol.oprf().ExpectedCost(work.server_size, work.capacity);
    const uint64_t runs = std::max<uint64_t>(prepared.ot_extensions, 1);
    const uint64_t blocks =
        prepared.ots ? DivideRoundingUp(*prepared.ots, kBlockBits) : work.capacity;
    const Traffic ot = protocol.ot() != nullptr
                           ? protocol.ot()->ExpectedTraffic(DivideRoundingUp(blocks, runs))
                           : Traffic{};
    RunCost cost = {
        .base = prepared.base + Traffic{runs * ot.to_client, runs * ot.to_server},
        .online = protocol.oprf().ExpectedCost(work.server_size, work.client_size).online,
        .server_memory = prepared.server_memory,
        .client_memory = prepared.client_memory};

    // Prefixes do not tell how a file falls into regions, so it counts as one that is downloaded.
    const Regions regions =
        protocol.options().regions.by_prefix() ? Regions() : protocol.options().regions;
    for (size_t r = 0; r < regions.list().size(); ++r) {
      const uint64_t percent = regions.list()[r].percent;
      const FilterPlan filter = protocol.PlanFilter(work.server_size * percent / 100, work.stored);
      const LookupCost lookup = protocol.lookup().ExpectedCost(filter, work.client_size);
      cost.server_memory += filter.memory_bytes + filter.loading_bytes + lookup.server_memory;
      cost.database_bytes += filter.compressed_bytes;
      if ((regions.chosen() >> r & 1) == 0) continue;
      cost.setup = cost.setup + lookup.setup;
      cost.online = cost.online + lookup.online;
      cost.update =
          cost.update + protocol.lookup().ExpectedUpdate(filter, work.updates * percent / 100);
      cost.client_memory += lookup.client_memory;
      cost.second_server_memory += lookup.second_server_memory;
    }
    if (protocol.options().adds_filters) AddCostOfAdditionalFilters(protocol, work, cost);
    return cost;
  }
};

}  // namespace

std::unique_ptr<Driver> NewOprfDriver() { return std::make_unique<OprfDriver>(); }

}  // namespace upsi
