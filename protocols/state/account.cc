#include "state/account.h"

#include <chrono>
#include <thread>

#include "core/error.h"
#include "psi/options.h"

namespace upsi {
namespace {

struct Seal {
  FileStamp stamp;
  Standing standing;

  friend bool operator==(const Seal&, const Seal&) = default;
};

}  // namespace

Account::Account(const StateFolder& folder, const std::string& prefix)
    : folder_(folder),
      account_file_(prefix + "account"),
      precomputation_file_(prefix + "precomputation"),
      seal_file_(prefix + "seal") {
  folder_.Read(account_file_, [&](Channel& file) {
    file.Receive(stored_);
    if (stored_.spent > stored_.capacity) throw ProtocolError("more is spent than there was");
    if (stored_.capacity > PhaseOptions::kMostItems)
      throw ProtocolError("no base phase is that large");
  });
  standing_ = stored_;
}

void Account::Restore(Name database, Precomputation& precomputation) {
  Seal seal;
  folder_.Read(seal_file_, [&](Channel& file) { file.Receive(seal); });
  const bool is_sealed = seal == Seal{folder_.StampOf(account_file_), stored_};
  if (is_sealed) sealed_ = stored_;
  folder_.Read(precomputation_file_, [&](Channel& file) {
    Name base = kNone;
    file.Receive(base);
    if (!is_sealed || base != standing_.base || database != standing_.database) return;
    precomputation.Restore(file, standing_.capacity, standing_.spent);
    stored_base_ = base;
  });
  if (stored_base_ == kNone) NoteBasePhase(kNone, 0);
  standing_.database = database;
}

void Account::NoteBasePhase(Name base, uint64_t capacity) {
  standing_.base = base;
  standing_.capacity = capacity;
  standing_.spent = 0;
}

void Account::NoteServer(Name database, uint64_t queries) {
  standing_.database = database;
  standing_.queries = queries;
}

void Account::Spend(size_t count) {
  if (count > standing_.left()) {
    throw ProtocolError("a request for " + std::to_string(count) + " items, where " +
                        std::to_string(standing_.left()) + " are left of the base phase");
  }
  standing_.spent += count;
  standing_.queries += count;
  WriteStanding();
}

void Account::Store(const Precomputation& precomputation) {
  WriteStanding();
  if (standing_.left() == 0) {
    folder_.Remove(precomputation_file_);
    folder_.Remove(seal_file_);
    return;
  }
  if (stored_base_ != standing_.base) {
    folder_.Write(precomputation_file_, [&](Channel& file) {
      file.Send(standing_.base);
      precomputation.Save(file);
    });
    stored_base_ = standing_.base;
  }
  if (sealed_ != stored_) WriteSeal();
}

uint64_t Account::StoredBytes() const {
  return folder_.SizeOf(account_file_) + folder_.SizeOf(precomputation_file_) +
         folder_.SizeOf(seal_file_);
}

void Account::WriteStanding() {
  if (standing_ == stored_) return;
  folder_.Write(account_file_, [&](Channel& file) { file.Send(standing_); });
  stored_ = standing_;
}

// A file system's clock advances in ticks of up to two seconds, and a copy that is restored within
// the account's tick would get the account's ctime. So the seal is written until it has a later
// one.
void Account::WriteSeal() {
  sealed_ = stored_;
  const Seal seal = {folder_.StampOf(account_file_), stored_};
  for (std::chrono::milliseconds pause{1}; pause < std::chrono::seconds(4); pause *= 2) {
    folder_.Write(seal_file_, [&](Channel& file) { file.Send(seal); });
    if (folder_.StampOf(seal_file_).ctime_nanoseconds > seal.stamp.ctime_nanoseconds) return;
    std::this_thread::sleep_for(pause);
  }
  folder_.Remove(seal_file_);  // This file system has no usable ctime.
}

void WriteBlocks(Channel& file, std::span<const Block> blocks) {
  file.Send(uint64_t{blocks.size()});
  file.Send(blocks);
}

std::vector<Block> ReadBlocks(Channel& file) {
  uint64_t count = 0;
  file.Receive(count);
  file.ExpectInFile(count, sizeof(Block));
  std::vector<Block> blocks(count);
  file.Receive(blocks);
  return blocks;
}

}  // namespace upsi
