// A driver implements the phases between a server and one client. session/ puts them in order.
//
//   server_setup  the server encrypts its set, once for all clients
//   base          precomputation that needs neither set
//   setup         the client gets what it needs of the database
//   online        the client gets a value for each of its items, and looks the values up
//   update        the client catches up with changes to the server's set
//
// Where the key is the client's own ("client-key"), Evaluate comes before Setup, in which the
// server encrypts its set. The items must then outlive the database.
//
// One driver joins any OPRF, filter and lookup (oprf_driver.cc). For a protocol that does not
// factor that way, implement Driver in a file of drivers/ and put a Registration there. It takes
// the OPRF's place, so its parameters are named "oprf.*". It has no lookup, and a filter or an OT
// only if it needs "filter" or "ot". Updates, stored state, a second server and overlapping phases
// are in psi/optional_interfaces.h.
//
// The protocol must outlive what a driver makes, and a database its servers. After an exception,
// drop the object. The caller flushes the channel at the end of a phase.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/part.h"
#include "filter/filter_check.h"
#include "net/session.h"
#include "psi/items.h"

namespace upsi {

class Database;
class Protocol;

// The server's side, for one client.
class PsiServer {
 public:
  virtual ~PsiServer() = default;

  virtual void Base(const Session& session, size_t capacity) = 0;
  virtual void Setup(const Session& session) = 0;

  // Each serves one call of the client's function of that name.
  virtual void Evaluate(const Session& session) = 0;
  virtual void Find(const Session& /*session*/) {}

  // Where the key is the client's own: the database that Setup encrypted under that key. From then
  // on it takes the place of the shared database for this client. Otherwise null.
  virtual Database* client_database() { return nullptr; }
};

class PsiClient {
 public:
  virtual ~PsiClient() = default;

  virtual void Base(const Session& session, size_t capacity) = 0;
  virtual void Setup(const Session& session) = 0;

  // A value for each item. It stays valid across updates, so that the client may keep it.
  virtual std::vector<Block> Evaluate(const Session& session, std::span<const Block> items) = 0;

  // For each value, whether the server's set holds its item.
  virtual std::vector<bool> Find(const Session& session, std::span<const Block> values) = 0;

  // The client's own key, where the values depend on one. It is fixed from construction or Restore
  // on. Only verification uses it: see Driver::ExpectedValues.
  virtual Bytes Witness() const { return {}; }

  // For each value that is looked up now, if this side holds the filter.
  virtual std::optional<double> FalsePositiveRate() const { return std::nullopt; }
  virtual std::optional<FilterCheck> CheckFilter(uint64_t /*lookups*/) const {
    return std::nullopt;
  }

  // The bytes that it would have to store between setup and online.
  virtual uint64_t StorageBytes() const = 0;
};

// The server's key, and its set as encrypted under it.
class Database {
 public:
  virtual ~Database() = default;

  virtual std::unique_ptr<PsiServer> NewServer() const = 0;

  // Does the work for all clients that Save does not keep. Call it after Driver::Encrypt, after
  // Driver::Load and after each change, before a client is served. If nothing has changed since
  // the last call, it does nothing.
  virtual void Preprocess(Meter& /*meter*/, size_t /*threads*/) {}

  // The server's secret key, or nothing if it has none. Only verification uses it: see
  // Driver::ExpectedValues.
  virtual Bytes Key() const = 0;

  // All of it, the key included, for Driver::Load.
  virtual void Save(Channel& file) const = 0;

  // For each value that is looked up now, if this side holds the filter.
  virtual std::optional<double> FalsePositiveRate() const { return std::nullopt; }
  virtual std::optional<FilterCheck> CheckFilter(uint64_t /*lookups*/) const {
    return std::nullopt;
  }

  // Counts for the record.
  virtual std::map<std::string, uint64_t> Facts() const = 0;
};

struct EncryptOptions {
  size_t threads = 1;
  // Random values to put in beside the items. They cost no encryption and, being what encrypted
  // items look like, make the database behave as that many more items would.
  uint64_t padding = 0;
  // Called with the fraction that is done.
  std::function<void(double)> progress = [](double /*fraction*/) {};
};

struct Workload {
  uint64_t server_size = 0;
  uint64_t client_size = 0;
  uint64_t capacity = 0;  // Of the base phase.
  uint64_t updates = 0;   // Insertions and deletions together.
  bool stored = false;    // The database may be an earlier run's.
};

// What a run is expected to take, for planning.
struct RunCost {
  Traffic base = {};
  Traffic setup = {};
  Traffic online = {};
  Traffic update = {};
  uint64_t server_memory = 0;
  uint64_t client_memory = 0;
  uint64_t database_bytes = 0;        // What Database::Save writes.
  uint64_t second_server_memory = 0;  // Without what it shares with the first.
};

class Driver {
 public:
  virtual ~Driver() = default;

  // Works out public constants that a deployment would compile in. It runs before any phase.
  virtual void LoadConstants() {}

  // As Oprf::Plain, for a driver of its own: what the server's key makes of an input.
  virtual Bytes Plain(ByteView /*key*/, ByteView /*input*/) const {
    throw UsageError("this protocol has no PRF");
  }

  // What Evaluate must give a client with this `witness` from a server with this `key`, worked out
  // in the clear. Throws std::runtime_error if the fast and the plain form of the PRF disagree.
  virtual std::vector<Block> ExpectedValues(const Protocol& protocol, ByteView key,
                                            ByteView witness, std::span<const Block> items,
                                            size_t threads) const = 0;

  // Draws a key. Its timers are "read" (for a synthetic set, making the items), "encrypt" and, if
  // it fills a filter, "insert".
  virtual std::unique_ptr<Database> Encrypt(const Protocol& protocol, const ItemSet& items,
                                            Meter& meter, const EncryptOptions& options) const = 0;

  // Throws ProtocolError on malformed bytes.
  virtual std::unique_ptr<Database> Load(const Protocol& protocol, Channel& file) const = 0;

  // `server_size` is the number of items at Setup, or a bound on all that a stored server had.
  virtual std::unique_ptr<PsiClient> NewClient(const Protocol& protocol,
                                               uint64_t server_size) const = 0;

  virtual RunCost ExpectedCost(const Protocol& protocol, const Workload& workload) const = 0;

  // Caveats that come from the parameters, beyond the part's own.
  virtual std::vector<std::string> Caveats() const { return {}; }
};

}  // namespace upsi
