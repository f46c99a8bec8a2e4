// The contacts of simulated clients, and the check of their results.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "workload/synthetic_sets.h"

namespace upsi::load {

// What the results said of contacts whose membership is known by construction.
struct Answers {
  Answers& operator+=(const Answers& other);

  // Lookups of contacts that the server has, and those of them that were not found.
  uint64_t members = 0;
  uint64_t missed = 0;
  // Distinct contacts that the server lacks, and those of them that were found. A returning client
  // repeats its false positives, so each counts once.
  uint64_t strangers = 0;
  uint64_t false_positives = 0;
};

// The items that a server under load encrypts. With padding they are the first of its set, four for
// each contact of one client, and random values stand for the rest.
std::unique_ptr<ItemSet> RealItems(SyntheticSets sets, bool is_padded);

// The items from which all clients draw. Thread-safe.
class Population {
 public:
  // `members` are the RealItems.
  Population(const SyntheticSets& sets, std::shared_ptr<const ItemSet> members);

  const ItemSet& members() const { return *members_; }

  // An item that the server lacks, and that no earlier call has returned.
  Block NewStranger();

 private:
  SyntheticSets sets_;
  std::shared_ptr<const ItemSet> members_;
  std::unique_ptr<ItemSet> numbered_;
  std::atomic<uint64_t> strangers_ = 0;
};

// One client's contacts. It never gets the same contact twice. Every second one is the server's,
// until the client has had all of those.
class AddressBook {
 public:
  // `seed` chooses the members. The population must outlive the book.
  AddressBook(Population& population, size_t size, uint64_t seed);

  const std::vector<Block>& items() const { return items_; }

  // Puts new contacts in the places of the `count` oldest.
  void Renew(size_t count);

  // `found` has an answer for each item.
  Answers Check(const std::vector<bool>& found);

 private:
  enum class Kind : uint8_t { kMember, kNewStranger, kStranger, kFalsePositive };

  Population& population_;
  std::vector<Block> items_;
  std::vector<Kind> kinds_;
  uint64_t drawn_ = 0;
  uint64_t members_left_;
  // The walk over the members. The step is coprime to their number.
  uint64_t position_ = 0;
  uint64_t step_ = 1;
};

}  // namespace upsi::load
