#include "state/account.h"

#include "core/error.h"
#include "psi/options.h"

namespace upsi {

Account::Account(const StateFolder& folder, const std::string& prefix)
    : folder_(folder),
      account_file_(prefix + "account"),
      precomputation_file_(prefix + "precomputation") {
  folder_.Read(account_file_, [&](Channel& file) {
    file.Receive(stored_);
    if (stored_.spent > stored_.capacity) throw ProtocolError("more is spent than there was");
    if (stored_.capacity > PhaseOptions::kMostItems)
      throw ProtocolError("no base phase is that large");
  });
  standing_ = stored_;
}

void Account::Restore(Name database, Precomputation& precomputation) {
  folder_.Read(precomputation_file_, [&](Channel& file) {
    Name base = kNone;
    file.Receive(base);
    if (base != standing_.base || database != standing_.database) return;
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
  } else if (stored_base_ != standing_.base) {
    folder_.Write(precomputation_file_, [&](Channel& file) {
      file.Send(standing_.base);
      precomputation.Save(file);
    });
    stored_base_ = standing_.base;
  }
}

uint64_t Account::StoredBytes() const {
  return folder_.SizeOf(account_file_) + folder_.SizeOf(precomputation_file_);
}

void Account::WriteStanding() {
  if (standing_ == stored_) return;
  folder_.Write(account_file_, [&](Channel& file) { file.Send(standing_); });
  stored_ = standing_;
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
