#include "lookup/two_servers.h"

namespace upsi {
namespace {

class StatelessTableServer final : public TableServer {
 public:
  explicit StatelessTableServer(const StatelessLookup& lookup) : lookup_(lookup) {}

  void SendHints(const Session& session, const Records& table) const override {
    lookup_.SendHints(session, table);
  }

  void AnswerAll(const Records& table, uint64_t reads, ByteView queries, std::span<uint8_t> answers,
                 Meter& /*meter*/, size_t threads, const AnswersReady& /*ready*/) const override {
    lookup_.AnswerAll(table, reads, queries, answers, threads);
  }

 private:
  const StatelessLookup& lookup_;
};

class MirrorServer final : public SecondLookupServer {
 public:
  MirrorServer(const TwoServerLookup& lookup, const FilterScheme& scheme, uint64_t largest_set)
      : lookup_(lookup),
        server_(lookup.NewTableServer()),
        scheme_(scheme),
        largest_set_(largest_set) {}

  void Follow(Channel& first_server) override {
    first_server.Send(header_.state.version);
    FilterUpdate update = ReceiveFilterUpdate(first_server, scheme_, largest_set_, header_);
    const size_t bytes = update.header.shape.bucket_bytes;
    header_ = {};
    if (!update.edits) {
      table_.emplace(first_server, update.header.shape.buckets * bytes, lookup_.mirroring());
    } else if (table_ && !table_->copy().empty()) {
      for (const BucketEdits& batch : *update.edits) {
        for (size_t i = 0; i < batch.buckets.size(); ++i) {
          XorRecord(&table_->copy()[batch.buckets[i] * bytes], &batch.differences[i * bytes],
                    bytes);
        }
      }
    }
    header_ = std::move(update.header);
  }

  void Online(const Session& session) override {
    if (!table_ || header_.state.version == kNoVersion) {
      throw UsageError("the second server has no filter");
    }
    AnswerClient(lookup_, *server_, session, header_.state.version,
                 {table_->bytes(), header_.shape.bucket_bytes}, header_.shape.choices);
  }

 private:
  const TwoServerLookup& lookup_;
  std::unique_ptr<TableServer> server_;
  const FilterScheme& scheme_;
  uint64_t largest_set_;
  FilterHeader header_;
  std::optional<MirroredTable> table_;
};

}  // namespace

std::unique_ptr<TableServer> StatelessLookup::NewTableServer() const {
  return std::make_unique<StatelessTableServer>(*this);
}

void TwoServerLookup::Mirror(const VersionedFilter& filter, Channel& second_server) const {
  FilterVersion held;
  second_server.Receive(held);
  const ByteView table = TableOf(filter).bytes;
  EditList edits = filter.EditsSince(held);
  if (edits && mirroring_.Shares(table.size())) edits->clear();
  SendFilterUpdate(second_server, filter, edits);
  if (!edits) mirroring_.Send(second_server, table);
  second_server.Flush();
}

std::unique_ptr<SecondLookupServer> TwoServerLookup::NewSecondServer(const FilterScheme& scheme,
                                                                     uint64_t largest_set) const {
  return std::make_unique<MirrorServer>(*this, scheme, largest_set);
}

LookupCost TwoServerLookup::ExpectedCost(const FilterPlan& plan, uint64_t client_size) const {
  const Sizes sizes =
      MessageSizes(plan.shape.buckets, plan.shape.bucket_bytes, plan.shape.choices * client_size);
  LookupCost cost = BucketLookup::ExpectedCost(plan, client_size);
  cost.second_server_memory =
      sizes.query + sizes.answer + (mirroring_.Shares(plan.memory_bytes) ? 0 : plan.memory_bytes);
  return cost;
}

}  // namespace upsi
