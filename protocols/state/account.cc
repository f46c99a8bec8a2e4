#include "state/account.h"

#include <chrono>
#include <thread>

#include "core/error.h"
#include "psi/options.h"

namespace upsi {
namespace {

struct Seal {
  FileStamp stamp;
  AccountState state;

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
  state_ = stored_;
}

void Account::Restore(RandomId database, Precomputation& precomputation) {
  Seal seal;
  folder_.Read(seal_file_, [&](Channel& file) { file.Receive(seal); });
  const bool is_sealed = seal == Seal{folder_.StampOf(account_file_), stored_};
  if (is_sealed) sealed_ = stored_;
  folder_.Read(precomputation_file_, [&](Channel& file) {
    RandomId base = kNoId;
    file.Receive(base);
    if (!is_sealed || base != state_.base || database != state_.database) return;
    precomputation.Restore(file, state_.capacity, state_.spent);
    stored_base_ = base;
  });
  if (stored_base_ == kNoId) NoteBasePhase(kNoId, 0);
  state_.database = database;
}

void Account::NoteBasePhase(RandomId base, uint64_t capacity) {
  state_.base = base;
  state_.capacity = capacity;
  state_.spent = 0;
  // Whatever the id: a dishonest server may repeat that of the file, whose evaluations are spent.
  stored_base_ = kNoId;
}

void Account::NoteServer(RandomId database, uint64_t queries) {
  state_.database = database;
  state_.queries = queries;
}

void Account::Spend(size_t count) {
  if (count > state_.left()) {
    throw ProtocolError("a request for " + std::to_string(count) + " items, where " +
                        std::to_string(state_.left()) + " are left of the base phase");
  }
  state_.spent += count;
  state_.queries += count;
  WriteState();
}

void Account::Store(const Precomputation& precomputation) {
  WriteState();
  if (state_.left() == 0) {
    folder_.Remove(precomputation_file_);
    folder_.Remove(seal_file_);
    return;
  }
  if (stored_base_ != state_.base) {
    folder_.Write(precomputation_file_, [&](Channel& file) {
      file.Send(state_.base);
      precomputation.Save(file);
    });
    stored_base_ = state_.base;
  }
  if (sealed_ != stored_) WriteSeal();
}

uint64_t Account::StoredBytes() const {
  return folder_.SizeOf(account_file_) + folder_.SizeOf(precomputation_file_) +
         folder_.SizeOf(seal_file_);
}

void Account::WriteState() {
  if (state_ == stored_) return;
  folder_.Write(account_file_, [&](Channel& file) { file.Send(state_); });
  stored_ = state_;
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
