// The dedicated server of Kales et al., Appendix A. A company's filter server downloads the filter
// once, takes its updates, and looks up the PRF values of the company's clients. It is the second
// server. The first server, which has the key, gets no value.
//
//   setup, update   first server → client    the filter's version
//   online          client → filter server   the values
//                   filter server → client   a bit for each, and the version of its filter

#include "lookup/lookup.h"
#include "lookup/uploaded_values.h"

namespace upsi {
namespace {

class FirstServer final : public LookupServer {
 public:
  explicit FirstServer(const VersionedFilter& filter) : filter_(filter) {}

  void Setup(const Session& session) override {
    session.channel.Send(filter_.state().version);
    session.channel.Flush();
  }

  void Online(const Session& /*session*/) override {}
  void Update(const Session& session) override { Setup(session); }

 private:
  const VersionedFilter& filter_;
};

class CompanyServer final : public SecondLookupServer {
 public:
  CompanyServer(const FilterScheme& scheme, uint64_t largest_set) : copy_(scheme, largest_set) {}

  void Follow(Channel& first_server) override {
    Meter unused;
    const Session session = {first_server, unused, /*threads=*/1};
    first_server.Send(static_cast<uint8_t>(has_filter_));
    has_filter_ ? copy_.Update(session) : copy_.Download(session);
    has_filter_ = true;
  }

  void Online(const Session& session) override {
    if (!has_filter_) throw UsageError("the second server has no filter");
    AnswerUpload(session, copy_.filter());
    session.channel.Send(copy_.state().version);
    session.channel.Flush();
  }

 private:
  FilterCopy copy_;
  bool has_filter_ = false;
};

class CompanyClient final : public LookupClient {
 public:
  void Setup(const Session& session) override { Load(session.channel); }
  void Update(const Session& session) override { Load(session.channel); }

  // A filter of another version, or under another key, would give a wrong result.
  std::vector<bool> Online(const Session& session, std::span<const Block> values) override {
    const ScopedTimer timer(session.meter, "lookup");
    Channel& filter_server = session.ThirdParty();
    const uint64_t before = filter_server.bytes();
    std::vector<bool> found = UploadValues(filter_server, values);
    FilterVersion held;
    filter_server.Receive(held);
    if (held != version_) {
      throw ProtocolError("the filter server has " + ToText(held) +
                          " of the filter, but the client was set up for " + ToText(version_));
    }
    session.meter.facts.emplace("lookup_bytes", filter_server.bytes() - before);
    return found;
  }

  void Save(Channel& stream) const override { stream.Send(version_); }

  void Load(Channel& saved) override {
    FilterVersion version;
    saved.Receive(version);
    version_ = version;
  }

  uint64_t StorageBytes() const override { return sizeof(version_); }

 private:
  FilterVersion version_ = kNoVersion;
};

class FilterServer final : public Lookup, public MirroredLookup {
 public:
  explicit FilterServer(const Settings& /*settings*/) {}

  std::vector<std::string> Caveats() const override {
    return {
        "A filter server that can also query the OPRF, as any client can, tests guesses of the "
        "clients' items, up to its query limit. Phone numbers are easy to guess.",
        "If the filter server colludes with the first server, which has the key, the two can test "
        "any number of guesses: the clients' items are then as exposed as by naive hashing. The "
        "same holds if the first server reads the client's connection to the filter server."};
  }

  std::unique_ptr<LookupDatabase> NewDatabase(const VersionedFilter& filter) const override {
    return std::make_unique<PlainLookupDatabase<FirstServer>>(filter);
  }

  std::unique_ptr<LookupClient> NewClient(const FilterScheme& /*scheme*/,
                                          uint64_t /*largest_set*/) const override {
    return std::make_unique<CompanyClient>();
  }

  void Mirror(const VersionedFilter& filter, Channel& second_server) const override {
    Meter unused;
    const Session session = {second_server, unused, /*threads=*/1};
    uint8_t has_filter = 0;
    second_server.Receive(has_filter);
    has_filter != 0 ? filter.ServeUpdate(session) : filter.ServeDownload(session);
    second_server.Flush();
  }

  std::unique_ptr<SecondLookupServer> NewSecondServer(const FilterScheme& scheme,
                                                      uint64_t largest_set) const override {
    return std::make_unique<CompanyServer>(scheme, largest_set);
  }

  LookupCost ExpectedCost(const FilterPlan& plan, uint64_t client_size) const override {
    return {.setup = kVersion,
            .online = ExpectedUpload(client_size) + kVersion,
            .second_server_memory = plan.memory_bytes};
  }

  Traffic ExpectedUpdate(const FilterPlan& /*plan*/, uint64_t /*changes*/) const override {
    return kVersion;
  }

 private:
  static constexpr Traffic kVersion = {.to_client = sizeof(FilterVersion)};
};

// The level against the server is for the first. There is none against the filter server, which
// learns more than PSI allows even if it is semi-honest.
const Registration<Lookup, FilterServer> kRegistration({
    .name = "filter-server",
    .summary = "a trusted second server holds the filter, and looks up the client's PRF values",
    .client_security = Security::kMalicious,
    .caveat = "The client must trust the filter server: the levels of security hold against the "
              "first server alone. The filter server sees every PRF value and whether it matches, "
              "and so learns each client's number of matches and which items clients have in "
              "common, also from one discovery to the next. It can falsify the result.",
    .needs = {"filter"},
    .offers = {"two-servers", "shows-values"},
    .hardness = RestsOn({.assumptions = {"a trusted filter server"}, .post_quantum = true}),
});

}  // namespace
}  // namespace upsi
