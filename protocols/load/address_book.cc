#include "load/address_book.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

namespace upsi::load {

Answers& Answers::operator+=(const Answers& other) {
  members += other.members;
  missed += other.missed;
  strangers += other.strangers;
  false_positives += other.false_positives;
  return *this;
}

std::unique_ptr<ItemSet> RealItems(SyntheticSets sets, bool is_padded) {
  if (is_padded) sets.server_size = std::min(sets.server_size, 4 * sets.client_size);
  return sets.Server();
}

Population::Population(const SyntheticSets& sets, std::shared_ptr<const ItemSet> members)
    : sets_(sets),
      members_(std::move(members)),
      numbered_(SyntheticSets{sets.seed, std::numeric_limits<uint64_t>::max(), 0}.Server()) {}

Block Population::NewStranger() { return ItemAt(*numbered_, sets_.UnsharedNumber(strangers_++)); }

AddressBook::AddressBook(Population& population, size_t size, uint64_t seed)
    : population_(population),
      items_(size),
      kinds_(size),
      members_left_(population.members().size()) {
  if (members_left_ > 0) {
    std::mt19937_64 random(seed);
    position_ = random() % members_left_;
    step_ = random() % members_left_;
    while (std::gcd(step_, members_left_) != 1) ++step_;
  }
  Renew(size);
}

void AddressBook::Renew(size_t count) {
  const ItemSet& members = population_.members();
  for (const uint64_t end = drawn_ + count; drawn_ < end; ++drawn_) {
    const size_t place = drawn_ % items_.size();
    if (drawn_ % 2 == 0 && members_left_ > 0) {
      --members_left_;
      position_ = (position_ + step_) % members.size();
      items_[place] = ItemAt(members, position_);
      kinds_[place] = Kind::kMember;
    } else {
      items_[place] = population_.NewStranger();
      kinds_[place] = Kind::kNewStranger;
    }
  }
}

Answers AddressBook::Check(const std::vector<bool>& found) {
  Answers answers;
  for (size_t i = 0; i < kinds_.size(); ++i) {
    Kind& kind = kinds_[i];
    const bool is_found = found.at(i);
    if (kind == Kind::kMember) {
      ++answers.members;
      if (!is_found) ++answers.missed;
    } else if (kind != Kind::kFalsePositive) {
      if (kind == Kind::kNewStranger) ++answers.strangers;
      if (is_found) ++answers.false_positives;
      kind = is_found ? Kind::kFalsePositive : Kind::kStranger;
    }
  }
  return answers;
}

}  // namespace upsi::load
