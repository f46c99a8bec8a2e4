// A BucketLookup with a second server, which holds a mirror of the first server's table.
#pragma once

#include "lookup/bucket_lookup.h"
#include "pir/mirror.h"

namespace upsi {

// The second server has a TableServer too, but does not preprocess.
class TwoServerLookup : public BucketLookup, public MirroredLookup {
 public:
  explicit TwoServerLookup(const Settings& settings) : mirroring_(settings) {}

  size_t servers() const final { return 2; }
  void Mirror(const VersionedFilter& filter, Channel& second_server) const final;
  std::unique_ptr<SecondLookupServer> NewSecondServer(const FilterScheme& scheme,
                                                      uint64_t largest_set) const final;
  LookupCost ExpectedCost(const FilterPlan& plan, uint64_t client_size) const final;

  const Mirroring& mirroring() const { return mirroring_; }

 private:
  Mirroring mirroring_;
};

// For a scheme whose servers answer each client from the table alone. It implements SendHints and
// AnswerAll here, in place of a TableServer.
class StatelessLookup : public TwoServerLookup {
 public:
  using TwoServerLookup::TwoServerLookup;

  // As in TableServer.
  virtual void SendHints(const Session& /*session*/, const Records& /*table*/) const {}
  virtual void AnswerAll(const Records& table, uint64_t reads, ByteView queries,
                         std::span<uint8_t> answers, size_t threads) const = 0;

  std::unique_ptr<TableServer> NewTableServer() const final;
};

inline constexpr const char* kNoCollusion =
    "the client's items stay private only if the two servers do not collude, and nobody reads both "
    "of its connections, which a benchmark run does not encrypt";

inline HardnessOf RestsOnTwoServers() {
  return RestsOn({{"AES", "two servers that do not collude"}, 128, /*post_quantum=*/true});
}

// For every two-server lookup with hints.
inline std::string OfflineOnlineCaveat() {
  return std::string(kNoCollusion) +
         "; for offline-online PIR, Hetz et al. (§4.2) have no proof against a malicious client";
}

}  // namespace upsi
