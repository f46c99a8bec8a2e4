#include "psi/client_key.h"

#include "psi/oprf_database.h"
#include "psi/optional_interfaces.h"

namespace upsi {
namespace {

constexpr uint64_t kItemsPerMessage = 1 << 16;

class ClientKeyServer final : public PsiServer, public UpdatableServer, public OverlappingServer {
 public:
  ClientKeyServer(const Protocol& protocol, const ItemSet& items, EncryptOptions options)
      : protocol_(protocol),
        items_(items),
        options_(std::move(options)),
        oprf_(protocol.oprf().NewServer({}, protocol.ot())) {}

  void Base(const Session& session, size_t capacity) override { oprf_->Base(session, capacity); }
  void Evaluate(const Session& session) override { oprf_->Online(session); }

  void Setup(const Session& session) override {
    options_.threads = session.threads;
    database_ = EncryptOprfDatabase(protocol_, items_, session.meter, options_, oprf_->ClientKey());
    database_->Preprocess(session.meter, session.threads);
    session.meter.facts.merge(database_->Facts());
    if (protocol_.Offers("two-servers")) {
      const ScopedTimer timer(session.meter, "mirror");
      AsInterface<MirroredDatabase>(*database_).Mirror(session.ThirdParty());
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

  void Update(const Session& session) override {
    AsInterface<UpdatableServer>(*lookups_).Update(session);
  }

  bool FindAdded(const Session& session) override {
    return AsInterface<UpdatableServer>(*lookups_).FindAdded(session);
  }

  Database* client_database() override { return database_.get(); }

 private:
  const Protocol& protocol_;
  const ItemSet& items_;
  EncryptOptions options_;
  std::unique_ptr<OprfServer> oprf_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<PsiServer> lookups_;
};

class ClientKeyDatabase final : public Database, public MirroredDatabase {
 public:
  ClientKeyDatabase(const Protocol& protocol, const ItemSet& items, EncryptOptions options,
                    std::unique_ptr<ItemSet> owned = nullptr)
      : protocol_(protocol),
        items_(items),
        options_(std::move(options)),
        owned_(std::move(owned)) {}

  std::unique_ptr<PsiServer> NewServer() const override {
    return std::make_unique<ClientKeyServer>(protocol_, items_, options_);
  }

  // Sends the count of filters. There are none before a client's setup.
  void Mirror(Channel& second_server) const override { second_server.Send(uint64_t{0}); }

  Bytes Key() const override { return {}; }

  void Save(Channel& file) const override {
    file.Send(items_.size());
    for (uint64_t first = 0; first < items_.size(); first += kItemsPerMessage) {
      std::vector<Block> some(std::min(kItemsPerMessage, items_.size() - first));
      items_.Read(first, some);
      file.Send(some);
    }
  }

  std::map<std::string, uint64_t> Facts() const override { return {}; }

 private:
  const Protocol& protocol_;
  const ItemSet& items_;
  EncryptOptions options_;
  std::unique_ptr<ItemSet> owned_;
};

}  // namespace

std::unique_ptr<Database> NewClientKeyDatabase(const Protocol& protocol, const ItemSet& items,
                                               const EncryptOptions& options) {
  return std::make_unique<ClientKeyDatabase>(protocol, items, options);
}

std::unique_ptr<Database> LoadClientKeyDatabase(const Protocol& protocol, Channel& file) {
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
