#include "psi/client_key.h"

#include "psi/oprf_database.h"

namespace upsi {
namespace {

constexpr uint64_t kItemsPerMessage = 1 << 16;

class ClientKeyDatabase final : public Database {
 public:
  ClientKeyDatabase(const Protocol& protocol, const ItemSet& items, EncryptOptions options,
                    std::unique_ptr<ItemSet> owned = nullptr)
      : protocol_(protocol),
        items_(items),
        options_(std::move(options)),
        owned_(std::move(owned)) {}

  std::unique_ptr<PsiServer> NewServer() const override { return std::make_unique<Server>(*this); }

  void Apply(const SetChange& change, Meter& meter, size_t threads) override {
    Latest().Apply(change, meter, threads);
  }

  void Mirror(Channel& second_server) const override {
    latest_ ? latest_->Mirror(second_server) : second_server.Send(uint64_t{0});  // No filters.
  }

  Bytes Key() const override { return Latest().Key(); }

  void Save(Channel& file) const override {
    file.Send(items_.size());
    for (uint64_t first = 0; first < items_.size(); first += kItemsPerMessage) {
      std::vector<Block> some(std::min(kItemsPerMessage, items_.size() - first));
      items_.Read(first, some);
      file.Send(some);
    }
  }

  std::optional<double> FalsePositiveRate() const override {
    return latest_ ? latest_->FalsePositiveRate() : std::nullopt;
  }

  std::optional<FilterCheck> CheckFilter(uint64_t lookups) const override {
    return Latest().CheckFilter(lookups);
  }

  std::map<std::string, uint64_t> Facts() const override { return {}; }

 private:
  class Server final : public PsiServer {
   public:
    explicit Server(const ClientKeyDatabase& set)
        : set_(set), oprf_(set.protocol_.oprf().NewServer({}, set.protocol_.ot())) {}

    void Base(const Session& session, size_t capacity) override { oprf_->Base(session, capacity); }
    void Evaluate(const Session& session) override { oprf_->Online(session); }

    void Setup(const Session& session) override {
      EncryptOptions options = set_.options_;
      options.threads = session.threads;
      database_ = EncryptOprfDatabase(set_.protocol_, set_.items_, session.meter, options,
                                      oprf_->ClientKey());
      set_.latest_ = database_;
      session.meter.facts.merge(database_->Facts());
      if (set_.protocol_.Offers("two-servers")) {
        const ScopedTimer timer(session.meter, "mirror");
        database_->Mirror(session.ThirdParty());
      }
      lookups_ = database_->NewServer();
      lookups_->Setup(session);
    }

    void Stream(const Streams& streams, size_t capacity) override {
      oprf_->BaseAndOnline(streams.base, streams.online, capacity);
      streams.online.channel.Flush();
      Setup(streams.setup);
      streams.setup.channel.Flush();
    }

    void Find(const Session& session) override { lookups_->Find(session); }
    void Update(const Session& session) override { lookups_->Update(session); }
    void FindAdded(const Session& session) override { lookups_->FindAdded(session); }
    Precomputation& precomputation() override { return *oprf_; }

   private:
    const ClientKeyDatabase& set_;
    std::unique_ptr<OprfServer> oprf_;
    std::shared_ptr<Database> database_;
    std::unique_ptr<PsiServer> lookups_;
  };

  Database& Latest() const {
    if (!latest_) throw std::logic_error("there is no key before a client's setup");
    return *latest_;
  }

  const Protocol& protocol_;
  const ItemSet& items_;
  EncryptOptions options_;
  std::unique_ptr<ItemSet> owned_;
  mutable std::shared_ptr<Database> latest_;
};

}  // namespace

std::unique_ptr<Database> KeepForEachClient(const Protocol& protocol, const ItemSet& items,
                                            const EncryptOptions& options) {
  return std::make_unique<ClientKeyDatabase>(protocol, items, options);
}

std::unique_ptr<Database> LoadForEachClient(const Protocol& protocol, Channel& file) {
  uint64_t count = 0;
  file.Receive(count);
  std::vector<Block> blocks;
  while (blocks.size() < count) {
    const uint64_t more = std::min(kItemsPerMessage, count - blocks.size());
    blocks.resize(blocks.size() + more);
    file.Receive(std::span(blocks).last(more));
  }
  std::unique_ptr<ItemSet> items = DistinctItems(std::move(blocks));
  const ItemSet& kept = *items;
  return std::make_unique<ClientKeyDatabase>(protocol, kept, EncryptOptions(), std::move(items));
}

}  // namespace upsi
