// What the server and a client each store about the other: how many items were evaluated, and the
// precomputation that is left.
#pragma once

#include <string>
#include <vector>

#include "core/random.h"
#include "oprf/precomputation.h"
#include "state/folder.h"

namespace upsi {

// Identifies a key, a base phase or an edition of a set. It is not secret.
using RandomId = uint64_t;
inline constexpr RandomId kNoId = 0;
inline RandomId NewRandomId() { return RandomBlock().low | 1; }

// As it is stored and sent.
struct AccountState {
  RandomId database = kNoId;  // Of the server's key.
  RandomId base = kNoId;      // Of the last base phase.
  uint64_t capacity = 0;      // Its evaluations,
  uint64_t spent = 0;         // and how many of them are gone.
  uint64_t queries = 0;       // The items that were ever evaluated for this client.

  uint64_t left() const { return capacity - spent; }
  friend bool operator==(const AccountState&, const AccountState&) = default;
};

// The files PREFIXaccount, which is small and written before every answer or request,
// PREFIXprecomputation, which is written once a base phase, and PREFIXseal. The folder must outlive
// the object.
//
// An account that was copied or restored may count evaluations as unspent that have been used
// since. So the seal records the account's FileStamp and content at the end of a run, and the
// precomputation is used only while both match.
class Account {
 public:
  // Reads the account file, if it exists.
  Account(const StateFolder& folder, const std::string& prefix);

  const AccountState& state() const { return state_; }

  // Restores `precomputation`. None is left if it is of another database, if a run ended before it
  // could store it, or if the account does not match its seal.
  void Restore(RandomId database, Precomputation& precomputation);

  void NoteBasePhase(RandomId base, uint64_t capacity);

  // For a client: takes over what the server says of its key and of the items that it has answered.
  void NoteServer(RandomId database, uint64_t queries);

  // Records on disk, before it returns, that `count` more evaluations are spent.
  void Spend(size_t count);

  // Writes what has changed, and removes precomputation that is used up.
  void Store(const Precomputation& precomputation);

  uint64_t StoredBytes() const;

 private:
  void WriteState();
  void WriteSeal();

  const StateFolder& folder_;
  std::string account_file_;
  std::string precomputation_file_;
  std::string seal_file_;
  AccountState state_;
  AccountState stored_;
  AccountState sealed_;
  RandomId stored_base_ = kNoId;
};

// A list in a state file.
void WriteBlocks(Channel& file, std::span<const Block> blocks);
std::vector<Block> ReadBlocks(Channel& file);

}  // namespace upsi
