// The client of lookup/bucket_lookup.h.

#include "core/optional_interface.h"
#include "core/parallel.h"
#include "filter/pieces.h"
#include "lookup/bucket_lookup.h"

namespace upsi {
namespace {

std::string ServerName(size_t server, size_t servers) {
  if (servers == 1) return "the server";
  return server == 0 ? "the first server" : "the second server";
}

class BucketClient final : public LookupClient {
 public:
  BucketClient(const BucketLookup& lookup, const FilterScheme& scheme, uint64_t largest_set)
      : lookup_(lookup), scheme_(scheme), largest_set_(largest_set) {}

  void Setup(const Session& session) override {
    reader_.reset();
    Follow(session);
  }

  std::vector<bool> Online(const Session& session, std::span<const Block> values) override {
    RequireReader();
    const ScopedTimer timer(session.meter, "lookup");
    const CuckooShape shape = header_.shape;
    std::vector<uint32_t> reads;
    for (const Block value : values) {
      const CuckooEntry entry = shape.EntryOf(value);
      reads.insert(reads.end(), {static_cast<uint32_t>(entry.bucket),
                                 static_cast<uint32_t>(shape.Other(entry).bucket)});
    }
    const Bytes buckets = Fetch(session, reads);
    const size_t two_buckets = 2 * shape.bucket_bytes();
    std::vector<bool> found(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const CuckooEntry entry = shape.EntryOf(values[i]);
      found[i] = shape.Holds({&buckets[i * two_buckets], two_buckets}, entry.tag) ||
                 std::ranges::binary_search(header_.stash, shape.Canonical(entry));
    }
    return found;
  }

  void Update(const Session& session) override {
    session.channel.Send(reader_ ? header_.state.version : kNoVersion);
    const bool was_edited = Follow(session);
    session.meter.facts["update_downloads"] += !was_edited && lookup_.has_hints() ? 1 : 0;
  }

  // The file holds the messages of a setup.
  void Save(Channel& stream) const override {
    RequireReader();
    SendFilterUpdate(stream, header_.state, header_.stash, std::nullopt);
    if (lookup_.has_hints()) AsInterface<const StorableHints>(*reader_).SaveHints(stream);
  }

  void Load(Channel& saved) override {
    Meter unused;
    Setup({saved, unused, /*threads=*/1});
  }

  uint64_t StorageBytes() const override {
    return sizeof(FilterState) + AsBytes(header_.stash).size() +
           (reader_ ? reader_->StorageBytes() : 0);
  }

 private:
  void RequireReader() const {
    if (!reader_) {
      throw UsageError("the client cannot query: it needs a setup, or an update after a failure");
    }
  }

  // Returns whether the server sent edits, and not a new setup.
  bool Follow(const Session& session) {
    FilterUpdate update = ReceiveFilterUpdate(session.channel, scheme_, largest_set_,
                                              reader_ ? header_ : FilterHeader());
    if (update.edits) {
      const ScopedTimer timer(session.meter, "apply");
      reader_->Edit(*update.edits, session.threads);
    } else {
      reader_ = lookup_.NewTableReader(session, update.header.shape);
    }
    header_ = std::move(update.header);
    return update.edits.has_value();
  }

  Bytes Fetch(const Session& session, std::span<const uint32_t> reads) {
    const BucketLookup::Sizes sizes =
        lookup_.MessageSizes(header_.shape.buckets, header_.shape.bucket_bytes(), reads.size());
    // If anything fails from here on, the hints are dropped: some were spent, and not yet renewed.
    std::unique_ptr<TableReader> in_use = lookup_.has_hints() ? std::move(reader_) : nullptr;
    TableReader* const reader = in_use ? in_use.get() : reader_.get();
    PerServer<Bytes> queries(lookup_.servers(), Bytes(sizes.query));
    PerServer<Bytes> answers(lookup_.servers(), Bytes(sizes.answer));
    {
      const ScopedTimer timer(session.meter, "query");
      reader->Ask(session, reads, {queries.begin(), queries.end()});
    }
    PerServer<Channel*> channels = {&session.channel};
    if (lookup_.servers() == 2) channels.push_back(&session.ThirdParty());
    const auto bytes = [&] {
      uint64_t sum = 0;
      for (const Channel* channel : channels) sum += channel->bytes();
      return sum;
    };
    const uint64_t before = bytes();
    Exchange(channels, {header_.state.version, reads.size() / 2, sizes.query}, queries, answers);
    session.meter.facts.emplace("lookup_bytes", bytes() - before);
    Bytes buckets = reader->Read({answers.begin(), answers.end()});
    if (in_use) reader_ = std::move(in_use);
    return buckets;
  }

  static void Exchange(const PerServer<Channel*>& channels, PirRequest request,
                       const PerServer<Bytes>& queries, PerServer<Bytes>& answers) {
    // In parallel, so that no connection waits for another's slow start.
    ParallelFor(channels.size(), channels.size(), [&](size_t server, size_t /*end*/) {
      channels[server]->Send(request);
      SendInPieces(*channels[server], queries[server]);
      FilterVersion version;
      channels[server]->Receive(version);
      if (version != request.version) {
        throw ProtocolError(ServerName(server, channels.size()) + " has " + ToText(version) +
                            " of the filter, but the client was set up for " +
                            ToText(request.version));
      }
      ReceiveInPieces(*channels[server], answers[server]);
    });
  }

  const BucketLookup& lookup_;
  const FilterScheme& scheme_;
  uint64_t largest_set_;
  FilterHeader header_;
  std::unique_ptr<TableReader> reader_;
};

}  // namespace

std::unique_ptr<LookupClient> BucketLookup::NewClient(const FilterScheme& scheme,
                                                      uint64_t largest_set) const {
  return std::make_unique<BucketClient>(*this, scheme, largest_set);
}

}  // namespace upsi
