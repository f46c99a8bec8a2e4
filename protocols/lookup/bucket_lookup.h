// What the PIR lookups share, for one server or two (Hetz et al., Figure 1). A value needs each
// bucket in which it may lie, two of a cuckoo filter, and each of those is a read.
//
//   setup    first server → client   the filter's version, size and stash; then any hints
//   online   client → each server    its version, how many values it has, and its queries, whose
//                                    size follows from that number alone
//            each server → client    its version, and the answers
//   update   client → first server   its version
//            first server → client   the buckets' edits since then, or else a new setup
#pragma once

#include <vector>

#include "lookup/lookup.h"
#include "pir/filter_update.h"
#include "pir/records.h"

namespace upsi {

// One entry for each server, the first server's first.
template <class T>
using PerServer = std::vector<T>;

// The client's side of a scheme. A reader with hints is dropped after an exception.
class TableReader {
 public:
  virtual ~TableReader() = default;

  // Fills each server's queries. The buckets need not be distinct.
  virtual void Ask(const Session& session, std::span<const uint32_t> buckets,
                   const PerServer<std::span<uint8_t>>& queries) = 0;

  // The buckets of the last Ask, in its order.
  virtual Bytes Read(const PerServer<ByteView>& answers) = 0;

  virtual void Edit(const std::vector<BucketEdits>& /*batches*/, size_t /*threads*/) {}
  virtual uint64_t StorageBytes() const { return 0; }
};

// Optional, for a TableReader whose hints are safe to use again after the client's files are
// restored from a backup. A scheme without hints can be stored without it.
class StorableHints {
 public:
  static constexpr const char* kFeature = "storing its hints";
  virtual ~StorableHints() = default;

  // Writes the hints as they are now, in the form that NewTableReader receives.
  virtual void SaveHints(Channel& file) const = 0;
};

// The fact that says how many clients' queries one pass over the table answered.
inline constexpr const char* kQueriesInPass = "queries_in_pass";

// The server's side of a scheme, for one table and all clients. The threads of many clients may
// call its const functions at once, but not during Preprocess.
class TableServer {
 public:
  virtual ~TableServer() = default;

  // As LookupDatabase::Preprocess. `edits` lead from the table of the last call to this one. They
  // are absent at the first call, and after the filter was rebuilt.
  virtual void Preprocess(const Records& /*table*/, const EditList& /*edits*/, Meter& /*meter*/,
                          size_t /*threads*/) {}

  virtual void SendHints(const Session& /*session*/, const Records& /*table*/) const {}

  // `answers` begins as zeros, and is aligned for any type. Calling `ready` is optional, and only
  // the calling thread may. Throws ProtocolError on a malformed query.
  virtual void AnswerAll(const Records& table, uint64_t reads, ByteView queries,
                         std::span<uint8_t> answers, Meter& meter, size_t threads,
                         const AnswersReady& ready) const = 0;
};

// A scheme implements the pure functions below, and gets the rest of Lookup. Its part needs
// "filter" and "buckets".
class BucketLookup : public Lookup {
 public:
  struct Sizes {
    size_t query;
    size_t answer;
  };

  virtual size_t servers() const { return 1; }

  // The bytes that each server receives and sends. Throws UsageError if the table is too large.
  virtual Sizes MessageSizes(uint64_t buckets, size_t bucket_bytes, uint64_t reads) const = 0;

  virtual std::unique_ptr<TableServer> NewTableServer() const = 0;

  // Receives what TableServer::SendHints sends.
  virtual std::unique_ptr<TableReader> NewTableReader(const Session& session,
                                                      BucketShape shape) const = 0;

  virtual bool has_hints() const { return false; }

  // Whether an update sends the client the edits for TableReader::Edit. If not, it is a new setup.
  virtual bool edits_hints() const { return has_hints(); }

  // The traffic of the setup, and the memory that a lookup takes besides its messages.
  virtual LookupCost HintCost(BucketShape /*shape*/, uint64_t /*reads*/) const { return {}; }

  // MessageSizes for that many values. Throws UsageError if they exceed PirRequest::kMostBytes.
  Sizes CheckedSizes(BucketShape shape, uint64_t values) const;

  bool uses_edits() const override { return true; }
  std::unique_ptr<LookupDatabase> NewDatabase(const VersionedFilter& filter) const final;
  std::unique_ptr<LookupClient> NewClient(const FilterScheme& scheme,
                                          uint64_t largest_set) const final;
  LookupCost ExpectedCost(const FilterPlan& plan, uint64_t client_size) const override;
  Traffic ExpectedUpdate(const FilterPlan& plan, uint64_t changes) const final;
};

// The filter's buckets.
Records TableOf(const VersionedFilter& filter);

// The online phase of any of the servers, which holds `table` at `version`.
void AnswerClient(const BucketLookup& lookup, const TableServer& server, const Session& session,
                  FilterVersion version, const Records& table, uint64_t choices);

}  // namespace upsi
