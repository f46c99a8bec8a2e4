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
    AnswerClient(lookup_, server_, session, filter_.state().version, TableOf(filter_),
                 filter_.plan().shape.choices);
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
    if (!edits || (!edits->empty() && !lookup_.edits_hints())) return Setup(session);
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

uint64_t HeaderBytes(const FilterPlan& plan) {
  return sizeof(FilterState) + plan.stashed * sizeof(CuckooEntry);
}

// Throws ProtocolError unless the request is one that an honest client could send.
BucketLookup::Sizes SizesOf(const PirRequest& request, const BucketLookup& lookup,
                            const Records& table, uint64_t choices) {
  if (request.values > PirRequest::kMostValues) throw ProtocolError("bad query: too many values");
  try {
    const BucketLookup::Sizes sizes =
        lookup.CheckedSizes({table.size(), table.record_bytes, choices}, request.values);
    if (sizes.query != request.query_bytes) throw UsageError("its length does not fit its values");
    return sizes;
  } catch (const UsageError& error) {
    throw ProtocolError(std::string("bad query: ") + error.what());
  }
}

}  // namespace

void AnswerClient(const BucketLookup& lookup, const TableServer& server, const Session& session,
                  FilterVersion version, const Records& table, uint64_t choices) {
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
  if (request.values > session.most_lookups) {
    throw ProtocolError("bad query: more values than the client's set has");
  }
  const BucketLookup::Sizes sizes = SizesOf(request, lookup, table, choices);
  Buffer<uint8_t> queries(sizes.query);  // Takes up memory as they come.
  ReceiveInPieces(session.channel, queries);
  Buffer<uint8_t> answers(sizes.answer);
  session.channel.Send(version);
  size_t sent = 0;
  std::optional<ScopedTimer> timer(std::in_place, session.meter, "answer");
  server.AnswerAll(table, choices * request.values, queries, answers, session.meter,
                   session.threads, [&](size_t ready) {
                     const size_t whole_pieces = ready - ready % kPieceBytes;
                     timer.reset();
                     SendInPieces(session.channel, answers.Slice(sent, whole_pieces - sent));
                     timer.emplace(session.meter, "answer");
                     sent = whole_pieces;
                   });
  timer.reset();
  SendInPieces(session.channel, answers.Slice(sent, answers.size() - sent));
  session.channel.Flush();
}

Records TableOf(const VersionedFilter& filter) {
  return {filter.filter().buckets().bytes, filter.plan().shape.bucket_bytes};
}

std::unique_ptr<LookupDatabase> BucketLookup::NewDatabase(const VersionedFilter& filter) const {
  return std::make_unique<BucketDatabase>(*this, filter);
}

BucketLookup::Sizes BucketLookup::CheckedSizes(BucketShape shape, uint64_t values) const {
  const Sizes sizes = MessageSizes(shape.buckets, shape.bucket_bytes, shape.choices * values);
  if (sizes.query + sizes.answer > PirRequest::kMostBytes) {
    throw UsageError("a lookup of " + std::to_string(values) +
                     " contacts in this filter would take more than 32 GiB of messages");
  }
  return sizes;
}

LookupCost BucketLookup::ExpectedCost(const FilterPlan& plan, uint64_t client_size) const {
  const Sizes sizes = CheckedSizes(plan.shape, client_size);
  const uint64_t messages = sizes.query + sizes.answer, reads = plan.shape.choices * client_size;
  LookupCost cost = HintCost(plan.shape, reads);
  cost.setup.to_client += HeaderBytes(plan);
  cost.online = {.to_client = servers() * sizes.answer, .to_server = servers() * sizes.query};
  // The driver counts the memory for loading the filter, which is free again by then.
  cost.server_memory += messages;
  cost.server_memory -= std::min(cost.server_memory, plan.loading_bytes);
  cost.client_memory += servers() * messages + reads * plan.shape.bucket_bytes;
  return cost;
}

Traffic BucketLookup::ExpectedUpdate(const FilterPlan& plan, uint64_t changes) const {
  const Traffic versions = {.to_client = HeaderBytes(plan), .to_server = sizeof(FilterVersion)};
  if (!edits_hints()) return versions + HintCost(plan.shape, 0).setup;
  // At the default load, evictions make about three edits of two insertions.
  const uint64_t edits = std::min(changes * 3 / 2, plan.shape.buckets);
  return versions + Traffic{.to_client = edits * (sizeof(uint32_t) + plan.shape.bucket_bytes)};
}

}  // namespace upsi
