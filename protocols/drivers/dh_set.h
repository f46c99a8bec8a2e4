// The server's set in DH-PSI, as H(x)^α for each item, and how it reaches a client:
//
//   setup                        ── DhHeader, all elements ──▶
//   update   ◀── DhRequest ──    ── DhHeader, the erased elements, the inserted ones ──▶
//
// Elements are kept and sent in the order of their bytes, which says nothing about the items or
// when they came. That takes the place of the figure's random permutation.
#pragma once

#include <cstring>
#include <deque>
#include <set>
#include <vector>

#include "filter/versioned_filter.h"

namespace upsi {

// For elements of one size. GCC 12 warns falsely about the vector's own comparison.
struct ByBytes {
  bool operator()(const Bytes& a, const Bytes& b) const {
    return std::memcmp(a.data(), b.data(), a.size()) < 0;
  }
};

using Elements = std::set<Bytes, ByBytes>;

// What a client holds, and what its filter can take.
struct DhRequest {
  FilterVersion version;
  uint64_t most_items = 0;
  uint64_t can_erase = 0;
};

struct DhHeader {
  // In `from`, it announces the whole set in place of changes.
  static constexpr FilterVersion kNothing = {~uint64_t{0}, 0};

  FilterVersion from;
  FilterVersion to;
  ChangeCounts counts;
};

// Receives `count` elements, as messages of whole ones. It takes up memory only as they come.
std::vector<Bytes> ReceiveElements(Channel& channel, uint64_t count, size_t element_bytes);

class DhSet {
 public:
  // What an element takes in memory, beyond its bytes.
  static constexpr size_t kOverheadBytes = 96;

  explicit DhSet(Elements elements);

  // Reads what Save wrote. Throws ProtocolError if that is malformed.
  DhSet(Channel& saved, size_t element_bytes);
  void Save(Channel& file) const;

  uint64_t size() const { return elements_.size(); }
  FilterVersion version() const { return version_; }

  // Makes the next version. Throws UsageError, and changes nothing, unless all of `erased` are in
  // the set and none of `inserted` is after them.
  void Apply(const Elements& erased, const Elements& inserted);

  void SendAll(Channel& channel) const;

  // Answers a DhRequest with the net changes since its version. It sends the whole set instead if
  // the log does not reach back so far, or the client's filter cannot take the changes.
  void ServeUpdate(Channel& channel) const;

 private:
  struct Step {
    FilterVersion from;
    Elements erased;
    Elements inserted;
  };

  static void Send(Channel& channel, const Step& step, FilterVersion to);

  FilterVersion version_;
  Elements elements_;
  std::deque<Step> log_;  // Oldest first. It holds no more elements than the set does.
};

}  // namespace upsi
