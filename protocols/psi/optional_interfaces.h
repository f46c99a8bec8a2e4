// What a driver may support beyond psi/driver.h. A driver's class derives from the interfaces of
// the features that it has, and callers reach them through AsInterface.
#pragma once

#include "core/optional_interface.h"
#include "oprf/precomputation.h"
#include "psi/driver.h"

namespace upsi {

// Updates, for a protocol that offers "update".

class UpdatableDatabase {
 public:
  static constexpr const char* kFeature = "updates";
  virtual ~UpdatableDatabase() = default;

  // Changes the set, and remembers enough for clients of any earlier version. A filter that is
  // full, or cannot erase, is rebuilt.
  virtual void Apply(const SetChange& change, Meter& meter, size_t threads) = 0;
};

class UpdatableClient {
 public:
  static constexpr const char* kFeature = "updates";
  virtual ~UpdatableClient() = default;

  // Catches up with the database, however many changes this client has missed. Throws ProtocolError
  // if what the server sends does not fit the client's version.
  virtual void Update(const Session& session) = 0;

  // As Find, but only among the items that were added since the last successful call. If the update
  // method does not keep those apart, it sends nothing and returns nothing: use Find instead.
  virtual std::optional<std::vector<bool>> FindAdded(const Session& /*session*/,
                                                     std::span<const Block> /*values*/) {
    return std::nullopt;
  }
};

class UpdatableServer {
 public:
  static constexpr const char* kFeature = "updates";
  virtual ~UpdatableServer() = default;

  // Each serves one call of the client's function of that name. FindAdded returns false where the
  // client's returns nothing.
  virtual void Update(const Session& session) = 0;
  virtual bool FindAdded(const Session& /*session*/) { return false; }
};

// Stored state and quotas, for a protocol that offers "stored-state".

class StorableClient {
 public:
  static constexpr const char* kFeature = "stored state";
  virtual ~StorableClient() = default;

  // What Base leaves. Evaluate spends from it before it sends anything.
  virtual Precomputation& precomputation() = 0;

  // What Setup and Update left, and the client's key if it has one. Restore takes the place of
  // Setup, and throws ProtocolError on malformed bytes.
  virtual void Save(Channel& file) const = 0;
  virtual void Restore(Channel& file) = 0;
};

class StorableServer {
 public:
  static constexpr const char* kFeature = "stored state";
  virtual ~StorableServer() = default;

  // What Base leaves. Evaluate spends from it once the request has proved valid and before it
  // answers, which is where quotas are charged.
  virtual Precomputation& precomputation() = 0;
};

// A second server, for a protocol that offers "two-servers". It never gets the key or an item.

class SecondPsiServer {
 public:
  virtual ~SecondPsiServer() = default;

  // The other end of MirroredDatabase::Mirror.
  virtual void Follow(Channel& first_server) = 0;

  // As the first server's functions of these names.
  virtual void Find(const Session& session) = 0;
  virtual bool FindAdded(const Session& /*session*/) { return false; }
};

class MirroredDatabase {
 public:
  static constexpr const char* kFeature = "a second server";
  virtual ~MirroredDatabase() = default;

  // Brings the second server up to date.
  virtual void Mirror(Channel& second_server) const = 0;
};

class TwoServerDriver {
 public:
  static constexpr const char* kFeature = "a second server";
  virtual ~TwoServerDriver() = default;

  virtual std::unique_ptr<SecondPsiServer> NewSecondServer(const Protocol& protocol,
                                                           uint64_t server_size) const = 0;
};

// Overlapping phases. In a streamed run without these interfaces, each side starts a phase as soon
// as it has finished the one before.

// A connection for each phase. `setup` has a meter of its own.
struct Streams {
  const Session& base;
  const Session& setup;
  const Session& online;
};

class OverlappingClient {
 public:
  virtual ~OverlappingClient() = default;

  // Base, Setup and Evaluate, with as much overlap as the protocol allows. Returns what Evaluate
  // does.
  virtual std::vector<Block> Stream(const Streams& streams, size_t capacity,
                                    std::span<const Block> items) = 0;
};

class OverlappingServer {
 public:
  virtual ~OverlappingServer() = default;

  // The other end of OverlappingClient::Stream.
  virtual void Stream(const Streams& streams, size_t capacity) = 0;
};

}  // namespace upsi
