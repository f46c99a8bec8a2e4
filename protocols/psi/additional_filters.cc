// The additional update databases of Hetz et al., §4.3: each batch of insertions goes into a filter
// of its own. In a setup or an update, the client says how many filters it knows, and is set up for
// the rest.

#include "psi/encryptor.h"
#include "psi/filter_set.h"

namespace upsi {
namespace {

// A client's count of filters. Throws ProtocolError if it is more than there are.
uint64_t ReceiveKnownFilters(Channel& client, uint64_t filters) {
  uint64_t known = 0;
  client.Receive(known);
  if (known > filters) throw ProtocolError("the client knows more filters than there are");
  return known;
}

// FindAdded, for the lookups of either server.
template <class Lookups>
void AnswerInNewFilters(const Session& session, const Lookups& lookups) {
  const uint64_t first = ReceiveKnownFilters(session.channel, lookups.size());
  for (const auto& lookup : std::span(lookups).subspan(first)) lookup->Online(session);
}

class AdditionalServer final : public FilterSetServer {
 public:
  explicit AdditionalServer(const Filters& filters) : filters_(filters) {}

  void Setup(const Session& session) override { Update(session); }

  void Find(const Session& session) override {
    for (const auto& lookup : lookups_) lookup->Online(session);
  }

  void Update(const Session& session) override {
    while (lookups_.size() < filters_.size()) {
      lookups_.push_back(filters_[lookups_.size()]->NewServer());
    }
    const uint64_t known = ReceiveKnownFilters(session.channel, lookups_.size());
    session.channel.Send(uint64_t{lookups_.size()});
    for (size_t i = 0; i < lookups_.size(); ++i) {
      i < known ? lookups_[i]->Update(session) : lookups_[i]->Setup(session);
    }
  }

  bool FindAdded(const Session& session) override {
    AnswerInNewFilters(session, lookups_);
    return true;
  }

 private:
  const Filters& filters_;
  LookupServers lookups_;
};

class AdditionalClient final : public FilterSetClient {
 public:
  AdditionalClient(const Protocol& protocol, uint64_t largest_set)
      : protocol_(protocol), largest_set_(largest_set) {}

  void Setup(const Session& session) override {
    lookups_.clear();
    Update(session);
    asked_ = lookups_.size();
  }

  void Update(const Session& session) override {
    const uint64_t known = lookups_.size();
    session.channel.Send(known);
    const uint64_t count = ReceiveFilterCount(session.channel, known);
    // These filters never change, but a lookup that failed has dropped its hints.
    for (const auto& lookup : lookups_) lookup->Update(session);
    while (lookups_.size() < count) {
      auto lookup = protocol_.lookup().NewClient(protocol_.filter(), largest_set_);
      lookup->Setup(session);
      lookups_.push_back(std::move(lookup));
    }
  }

  std::optional<std::vector<bool>> FindAdded(const Session& session,
                                             std::span<const Block> values) override {
    session.channel.Send(asked_);
    if (session.third_party != nullptr) {
      session.third_party->Send(asked_);
      session.third_party->Flush();
    }
    std::vector<bool> found = FindFrom(asked_, session, values);
    asked_ = lookups_.size();
    return found;
  }

 private:
  const Protocol& protocol_;
  uint64_t largest_set_;
  uint64_t asked_ = 0;  // The filters before this one are not new to FindAdded.
};

class AdditionalFilters final : public FilterSet {
 public:
  explicit AdditionalFilters(const Protocol& protocol) : protocol_(protocol) {}

  void Apply(const SetChange& change, ByteView key, Filters& filters, Meter& meter,
             size_t threads) const override {
    std::vector<Block> values = change.inserted;
    Encryptor(protocol_, key, values.size(), meter, {.threads = threads}).Encrypt(values);
    const ScopedTimer timer(meter, "insert");
    const uint64_t batches = protocol_.options().batches;
    for (uint64_t batch = 0; batch < batches; ++batch) {
      const std::span<const Block> some(values.data() + values.size() * batch / batches,
                                        values.data() + values.size() * (batch + 1) / batches);
      filters.push_back(std::make_unique<ServedFilter>(
          protocol_, some.size(), [&](Filter& filter) { filter.Insert(some, threads); }));
    }
  }

  std::unique_ptr<FilterSetServer> NewServer(const Filters& filters) const override {
    return std::make_unique<AdditionalServer>(filters);
  }

  std::unique_ptr<FilterSetClient> NewClient(uint64_t largest_set) const override {
    return std::make_unique<AdditionalClient>(protocol_, largest_set);
  }

  bool FindAdded(const Session& session, const SecondLookupServers& lookups) const override {
    AnswerInNewFilters(session, lookups);
    return true;
  }

  // The client is set up for each new filter, and asks for all of its values in each.
  void AdjustCost(const Workload& work, RunCost& cost) const override {
    const uint64_t batches = protocol_.options().batches;
    const FilterPlan filter = protocol_.filter().Plan(DivideRoundingUp(work.updates, batches));
    const LookupCost lookup = protocol_.lookup().ExpectedCost(filter, work.client_size);
    const Traffic each = lookup.setup + lookup.online;
    cost.update = {batches * each.to_client, batches * each.to_server};
    cost.server_memory += batches * filter.memory_bytes;
    cost.client_memory += batches * lookup.client_memory;
    cost.second_server_memory += batches * lookup.second_server_memory;
  }

 private:
  const Protocol& protocol_;
};

}  // namespace

std::unique_ptr<FilterSet> NewAdditionalFilters(const Protocol& protocol) {
  return std::make_unique<AdditionalFilters>(protocol);
}

}  // namespace upsi
