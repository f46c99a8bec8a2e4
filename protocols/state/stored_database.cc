#include "state/stored_database.h"

#include <algorithm>

#include "core/random.h"
#include "psi/optional_interfaces.h"

namespace upsi {
namespace {

constexpr const char* kDatabaseFile = "database";

std::vector<Block> Sorted(const ItemSet& items) {
  std::vector<Block> sorted(items.size());
  items.Read(0, sorted);
  std::sort(sorted.begin(), sorted.end());
  return sorted;
}

// In a random order, which a client gets to see.
std::vector<Block> Without(const std::vector<Block>& these, const std::vector<Block>& those) {
  std::vector<Block> rest;
  std::set_difference(these.begin(), these.end(), those.begin(), those.end(),
                      std::back_inserter(rest));
  Shuffle(rest);
  return rest;
}

}  // namespace

StoredDatabase::StoredDatabase(const Protocol& protocol, const StateFolder& folder)
    : protocol_(protocol), folder_(folder) {
  folder_.Read(kDatabaseFile, [&](Channel& file) {
    file.Receive(edition_.database);
    file.Receive(edition_.id);
    items_ = ReadBlocks(file);
    const Regions& regions = protocol_.options().regions;
    if (std::ranges::any_of(
            items_, [&](Block item) { return regions.Of(item) >= regions.list().size(); })) {
      throw ProtocolError("an item is in a region that does not exist");
    }
    edition_.size = items_.size();
    edition_.content = protocol_.driver().Load(protocol_, file);
  });
}

void StoredDatabase::Hold(const std::shared_ptr<const ItemSet>& items, Meter& meter,
                          const EncryptOptions& options) {
  const bool exists = edition_.content != nullptr;
  std::vector<Block> sorted;
  SetChange change;
  {
    const ScopedTimer timer(meter, "compare");
    sorted = Sorted(*items);
    if (exists) change = {Without(sorted, items_), Without(items_, sorted), items};
  }
  meter.facts["inserted"] = exists ? change.inserted.size() : sorted.size();
  meter.facts["deleted"] = change.erased.size();
  if (exists && sorted == items_) return;

  if (exists && protocol_.Offers("update")) {
    AsInterface<UpdatableDatabase>(*edition_.content).Apply(change, meter, options.threads);
  } else {
    edition_.database = NewRandomId();
    edition_.content = protocol_.driver().Encrypt(protocol_, *items, meter, options);
  }
  items_ = std::move(sorted);
  edition_.id = NewRandomId();
  edition_.size = items_.size();

  const ScopedTimer timer(meter, "store");
  folder_.Write(kDatabaseFile, [&](Channel& file) {
    file.Send(edition_.database);
    file.Send(edition_.id);
    WriteBlocks(file, items_);
    edition_.content->Save(file);
  });
}

uint64_t StoredDatabase::StoredBytes() const { return folder_.SizeOf(kDatabaseFile); }

}  // namespace upsi
