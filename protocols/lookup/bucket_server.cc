// The first or only server of lookup/bucket_lookup.h.

#include "core/buffer.h"
#include "filter/pieces.h"
#include "lookup/bucket_lookup.h"

namespace upsi {
namespace {

class BucketServer final : public LookupServer {
 public:
  BucketServer(const BucketLookup& lookup, const TableServer& server, const VersionedFilter& filter)
      : lookup_(lookup), server_(server), filter_(filter) {}

  void Setup(const Session& session) override {
    SendFilterUpdate(session.channel, filter_, std::nullopt);
    server_.SendHints(session, TableOf(filter_));
    session.channel.Flush();
  }

  void Online(const Session& session) override {
    AnswerClient(lookup_, server_, session, filter_.state().version, TableOf(filter_));
  }

  void Update(const Session& session) override {
    FilterVersion held;
    session.channel.Receive(held);
    const EditList edits = filter_.EditsSince(held);
    for (const BucketEdits* batch : edits.value_or(std::vector<const BucketEdits*>())) {
      session.meter.facts["update_edits"] += batch->buckets.size();
      session.meter.facts["update_evicting"] += batch->evicting;
      session.meter.facts["update_evictions"] += batch->evictions;
    }
    if (!edits || !lookup_.edits_hints()) return Setup(session);
    SendFilterUpdate(session.channel, filter_, edits);
    session.channel.Flush();
  }

 private:
  const BucketLookup& lookup_;
  const TableServer& server_;
  const VersionedFilter& filter_;
};

class BucketDatabase final : public LookupDatabase {
 public:
  BucketDatabase(const BucketLookup& lookup, const VersionedFilter& filter)
      : lookup_(lookup), filter_(filter), server_(lookup.NewTableServer()) {}

  void Preprocess(Meter& meter, size_t threads) override {
    server_->Preprocess(TableOf(filter_), filter_.EditsSince(preprocessed_), meter, threads);
    preprocessed_ = filter_.state().version;
  }

  std::unique_ptr<LookupServer> NewServer() const override {
    return std::make_unique<BucketServer>(lookup_, *server_, filter_);
  }

 private:
  const BucketLookup& lookup_;
  const VersionedFilter& filter_;
  std::unique_ptr<TableServer> server_;
  FilterVersion preprocessed_ = kNoVersion;
};

}  // namespace

void AnswerClient(const BucketLookup& lookup, const TableServer& server, const Session& session,
                  FilterVersion version, const Records& table) {
  PirRequest request = {};
  session.channel.Receive(request);
  if (request.version != version) {
    // Closing with unread bytes would reset the connection before the client hears why.
    Bytes piece(kPieceBytes);
    for (uint64_t at = 0; at < request.query_bytes; at += kPieceBytes) {
      session.channel.ReceiveUpTo(piece);
    }
    session.channel.Send(version);
    session.channel.Flush();
    throw ProtocolError("the client asks about " + ToText(request.version) +
                        " of the filter, but this server has " + ToText(version));
  }
  if (request.values > PirRequest::kMostValues) throw ProtocolError("bad query: too many values");

  const uint64_t reads = 2 * request.values;
  const BucketLookup::Sizes sizes = lookup.MessageSizes(table.size(), table.record_bytes, reads);
  Buffer<uint8_t> queries(sizes.query);  // Takes up memory as they come.
  ReceiveInPieces(session.channel, queries);
  Buffer<uint8_t> answers(sizes.answer);
  {
    const ScopedTimer timer(session.meter, "answer");
    server.AnswerAll(table, reads, queries, answers, session.threads);
  }
  session.channel.Send(version);
  SendInPieces(session.channel, answers);
  session.channel.Flush();
}

Records TableOf(const VersionedFilter& filter) {
  return {filter.filter().buckets().bytes, filter.plan().shape.bucket_bytes()};
}

std::unique_ptr<LookupDatabase> BucketLookup::NewDatabase(const VersionedFilter& filter) const {
  return std::make_unique<BucketDatabase>(*this, filter);
}

LookupCost BucketLookup::ExpectedCost(const FilterPlan& plan, uint64_t client_size) const {
  const Sizes sizes = MessageSizes(plan.shape.buckets, plan.shape.bucket_bytes(), 2 * client_size);
  const uint64_t messages = sizes.query + sizes.answer;
  LookupCost cost = HintCost(plan.shape);
  cost.online = {.to_client = servers() * sizes.answer, .to_server = servers() * sizes.query};
  cost.server_memory += messages;
  cost.client_memory += servers() * messages;
  return cost;
}

Traffic BucketLookup::ExpectedUpdate(const FilterPlan& plan, uint64_t changes) const {
  const Traffic versions = {.to_client = sizeof(FilterState), .to_server = sizeof(FilterVersion)};
  if (!edits_hints()) return versions + HintCost(plan.shape).setup;
  // At the default load, evictions make about three edits of two insertions.
  const uint64_t edits = std::min(changes * 3 / 2, plan.shape.buckets);
  return versions + Traffic{.to_client = edits * (sizeof(uint32_t) + plan.shape.bucket_bytes())};
}

}  // namespace upsi
