// What the server and a client each keep about their dealings with the other: how much was asked,
// and the precomputation that is left.
#pragma once

#include <string>
#include <vector>

#include "core/random.h"
#include "oprf/precomputation.h"
#include "state/folder.h"

namespace upsi {

// Tells one key, base phase or edition of a set from another. It is no secret.
using Name = uint64_t;
inline constexpr Name kNone = 0;
inline Name NewName() { return RandomBlock().low | 1; }

// As it is stored and sent.
struct Standing {
  Name database = kNone;  // Of the server's key.
  Name base = kNone;      // Of the last base phase.
  uint64_t capacity = 0;  // Its evaluations,
  uint64_t spent = 0;     // and how many of them are gone.
  uint64_t queries = 0;   // The items that were ever evaluated for this client.

  uint64_t left() const { return capacity - spent; }
  friend bool operator==(const Standing&, const Standing&) = default;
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
  // Reads the first of them, if it is there.
  Account(const StateFolder& folder, const std::string& prefix);

  const Standing& standing() const { return standing_; }

  // Restores `precomputation`. None is left if it is of another database, if a run ended before it
  // could store it, or if the account does not match its seal.
  void Restore(Name database, Precomputation& precomputation);

  void NoteBasePhase(Name base, uint64_t capacity);

  // For a client: takes over what the server says of its key and of the items that it has answered.
  void NoteServer(Name database, uint64_t queries);

  // On return the disk has it that `count` more evaluations are gone.
  void Spend(size_t count);

  // Writes what has changed, and removes precomputation that is used up.
  void Store(const Precomputation& precomputation);

  uint64_t StoredBytes() const;

 private:
  void WriteStanding();
  void WriteSeal();

  const StateFolder& folder_;
  std::string account_file_;
  std::string precomputation_file_;
  std::string seal_file_;
  Standing standing_;
  Standing stored_;
  Standing sealed_;
  Name stored_base_ = kNone;
};

// A list in a state file.
void WriteBlocks(Channel& file, std::span<const Block> blocks);
std::vector<Block> ReadBlocks(Channel& file);

}  // namespace upsi
