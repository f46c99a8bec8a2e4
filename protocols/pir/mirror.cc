// System V memory and not a file: it needs no path, no room in /dev/shm, and is gone with the last
// process that maps it.
#include "pir/mirror.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/error.h"
#include "core/sha256.h"
#include "filter/pieces.h"

namespace upsi {
namespace {

constexpr uint64_t kLargestCopy = uint64_t{4} << 30;

// On another host, or in another container, the same number may name other memory.
struct Segment {
  int64_t id;
  Digest beginning;
};

Digest BeginningOf(ByteView table) {
  return Sha256().Add(table.first(std::min(table.size(), kPieceBytes))).Finish();
}

bool Failed(const void* attached) { return reinterpret_cast<intptr_t>(attached) == -1; }

// Or the first query would pay for a fault on every page.
void Touch(ByteView table) {
  constexpr size_t kSmallestPage = 4096;
  const volatile uint8_t* const bytes = table.data();
  for (size_t at = 0; at < table.size(); at += kSmallestPage) static_cast<void>(bytes[at]);
}

[[noreturn]] void CannotShare() {
  throw std::system_error(errno, std::generic_category(),
                          "cannot share the table (set table=copied to do without)");
}

int MoveToSharedMemory(ByteView table) {
  constexpr size_t kStep = size_t{64} << 20;
  auto* const home = const_cast<uint8_t*>(table.data());  // Its contents stay as they are.
  const int id = shmget(IPC_PRIVATE, table.size(), 0600);
  if (id < 0) CannotShare();
  void* const staging = shmat(id, nullptr, 0);
  shmctl(id, IPC_RMID, nullptr);  // Linux lets others attach it for as long as we have.
  if (Failed(staging)) CannotShare();
  for (size_t at = 0; at < table.size(); at += kStep) {
    const size_t bytes = std::min(kStep, table.size() - at);
    std::memcpy(static_cast<uint8_t*>(staging) + at, home + at, bytes);
    madvise(home + at, bytes, MADV_DONTNEED);
  }
  if (Failed(shmat(id, home, SHM_REMAP))) CannotShare();
  shmdt(staging);
  return id;
}

}  // namespace

Parameter Mirroring::TableParameter() {
  return {"table", "how the second server gets it; auto shares one of more than 4 GiB",
          "auto",  0,
          0,       {"auto", "copied", "shared"}};
}

bool Mirroring::Shares(uint64_t table_bytes) const {
  return way_ == "shared" || (way_ == "auto" && table_bytes > kLargestCopy);
}

void Mirroring::Send(Channel& channel, ByteView table) const {
  if (Shares(table.size())) {
    channel.Send(Segment{MoveToSharedMemory(table), BeginningOf(table)});
    channel.Flush();
    Touch(table);
  } else {
    SendInPieces(channel, table);
  }
}

MirroredTable::MirroredTable(Channel& channel, uint64_t table_bytes, const Mirroring& mirroring) {
  if (!mirroring.Shares(table_bytes)) {
    copy_ = Buffer<uint8_t>(table_bytes);
    ReceiveInPieces(channel, copy_);
    bytes_ = copy_;
    return;
  }
  Segment segment = {};
  channel.Receive(segment);
  const auto id = static_cast<int>(segment.id);
  shmid_ds status = {};
  if (shmctl(id, IPC_STAT, &status) == 0 && status.shm_segsz == table_bytes) {
    if (const void* pages = shmat(id, nullptr, SHM_RDONLY); !Failed(pages)) {
      shared_.reset(pages);
      bytes_ = {static_cast<const uint8_t*>(pages), table_bytes};
    }
  }
  if (!shared_ || BeginningOf(bytes_) != segment.beginning) {
    throw ProtocolError("the first server's shared table is out of reach: set table=copied");
  }
  Touch(bytes_);
}

void MirroredTable::Detach::operator()(const void* pages) const { shmdt(pages); }

}  // namespace upsi
