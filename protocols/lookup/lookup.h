// How the client reads the server's filter.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/part.h"
#include "filter/versioned_filter.h"
#include "net/session.h"

namespace upsi {

// The server's side, for one client.
class LookupServer {
 public:
  virtual ~LookupServer() = default;

  virtual void Setup(const Session& session) = 0;

  // Each serves one call of the client's.
  virtual void Online(const Session& session) = 0;
  virtual void Update(const Session& session) = 0;
};

// What the server holds of one filter, for all of its clients.
class LookupDatabase {
 public:
  virtual ~LookupDatabase() = default;

  // Does the work that depends on the filter and on no client, such as a hint that all clients
  // share. It runs once for each version of the filter, before that version is served: in
  // server_setup, whether the filter was built or loaded, and after each change.
  virtual void Preprocess(Meter& /*meter*/, size_t /*threads*/) {}

  // May be called before Preprocess. The server stays valid when the filter changes.
  virtual std::unique_ptr<LookupServer> NewServer() const = 0;
};

// The database of a lookup without preprocessing, whose Server is constructed from the filter.
template <class Server>
class PlainLookupDatabase final : public LookupDatabase {
 public:
  explicit PlainLookupDatabase(const VersionedFilter& filter) : filter_(filter) {}

  std::unique_ptr<LookupServer> NewServer() const override {
    return std::make_unique<Server>(filter_);
  }

 private:
  const VersionedFilter& filter_;
};

class LookupClient {
 public:
  virtual ~LookupClient() = default;

  virtual void Setup(const Session& session) = 0;

  // For each value, whether the server's filter contains it.
  virtual std::vector<bool> Online(const Session& session, std::span<const Block> values) = 0;

  // Catches up with the server's filter. If it throws ProtocolError, the client is as it was.
  virtual void Update(const Session& session) = 0;

  // Load takes the place of Setup. It throws ProtocolError unless it reads what Save wrote under
  // the same parameters, but need not notice damage: whoever keeps the stream has to checksum it.
  virtual void Save(Channel& stream) const = 0;
  virtual void Load(Channel& saved) = 0;

  // The bytes that it would have to store to outlast a restart after Setup.
  virtual uint64_t StorageBytes() const = 0;

  // The filter that Online reads, if the client holds all of it. Only verification uses it.
  virtual std::optional<FilledFilter> HeldFilter() const { return std::nullopt; }
};

// What a run is expected to take, for planning. The server's filter is not in it.
struct LookupCost {
  Traffic setup;
  Traffic online;
  uint64_t server_memory = 0;
  uint64_t client_memory = 0;
  uint64_t second_server_memory = 0;
};

// A kind of lookup with its parameters set. The filter and its scheme must outlive what it makes.
class Lookup {
 public:
  virtual ~Lookup() = default;

  // Settings, by full name, that replace the filter's defaults unless the user sets any of them.
  virtual std::map<std::string, Value> PreferredSettings() const { return {}; }

  // Caveats that come from the parameters, beyond the part's own.
  virtual std::vector<std::string> Caveats() const { return {}; }

  // Whether the filter must keep the edits of its buckets: see VersionedFilter::KeepEdits.
  virtual bool uses_edits() const { return false; }

  virtual std::unique_ptr<LookupDatabase> NewDatabase(const VersionedFilter& filter) const = 0;

  // `largest_set` is the most items that the server may have, or have had.
  virtual std::unique_ptr<LookupClient> NewClient(const FilterScheme& scheme,
                                                  uint64_t largest_set) const = 0;

  virtual LookupCost ExpectedCost(const FilterPlan& plan, uint64_t client_size) const = 0;

  // An update by that many insertions and deletions, if they cause no rebuild.
  virtual Traffic ExpectedUpdate(const FilterPlan& plan, uint64_t changes) const = 0;
};

// The second server's side. It holds a filter and nothing else.
class SecondLookupServer {
 public:
  virtual ~SecondLookupServer() = default;

  // The other end of MirroredLookup::Mirror.
  virtual void Follow(Channel& first_server) = 0;

  virtual void Online(const Session& session) = 0;
};

// Optional, for a Lookup that offers "two-servers".
class MirroredLookup {
 public:
  static constexpr const char* kFeature = "a second server";
  virtual ~MirroredLookup() = default;

  // Brings the second server up to date with the filter.
  virtual void Mirror(const VersionedFilter& filter, Channel& second_server) const = 0;
  virtual std::unique_ptr<SecondLookupServer> NewSecondServer(const FilterScheme& scheme,
                                                              uint64_t largest_set) const = 0;
};

}  // namespace upsi
