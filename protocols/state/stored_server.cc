#include "state/stored_server.h"

#include <algorithm>
#include <filesystem>

#include "core/random.h"
#include "state/quota.h"
#include "state/stored_parameters.h"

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

StoredServer::StoredServer(const Protocol& protocol, const std::string& path,
                           const std::string& client_name)
    : protocol_(protocol),
      folder_(path, StoredParametersOf(protocol)),
      account_(folder_, client_name + "."),
      failures_file_(client_name + ".failures") {
  folder_.Read(failures_file_, [&](Channel& file) { file.Receive(failures_); });
  folder_.Read(kDatabaseFile, [&](Channel& file) {
    file.Receive(database_id_);
    file.Receive(edition_);
    items_ = ReadBlocks(file);
    database_ = protocol_.driver().Load(protocol_, file);
  });
  if (database_) LoadAccount();
}

void StoredServer::LoadAccount() {
  server_ = database_->NewServer();
  account_.Restore(database_id_, precomputation());
}

void StoredServer::ServerSetup(const std::shared_ptr<const ItemSet>& items, Meter& meter,
                               const EncryptOptions& options) {
  std::vector<Block> sorted;
  SetChange change;
  {
    const ScopedTimer timer(meter, "compare");
    sorted = Sorted(*items);
    if (database_) change = {Without(sorted, items_), Without(items_, sorted), items};
  }
  meter.facts["inserted"] = database_ ? change.inserted.size() : sorted.size();
  meter.facts["deleted"] = change.erased.size();
  if (!database_) {
    database_id_ = NewRandomId();
    database_ = protocol_.driver().Encrypt(protocol_, *items, meter, options);
    LoadAccount();
  } else if (sorted != items_) {
    AsInterface<UpdatableDatabase>(*database_).Apply(change, meter, options.threads);
  } else {
    return;
  }
  items_ = std::move(sorted);
  edition_ = NewRandomId();
  const ScopedTimer timer(meter, "store");
  folder_.Write(kDatabaseFile, [&](Channel& file) {
    file.Send(database_id_);
    file.Send(edition_);
    WriteBlocks(file, items_);
    database_->Save(file);
  });
}

Decision StoredServer::Decide() const {
  const AccountState &ours = account_.state(), &theirs = greeting_.state;
  const PhaseOptions& options = protocol_.options();
  if (failures_ >= kMostFailures) return Decision::kBarred;
  if (theirs.database != kNoId) {
    if (theirs.database != database_id_) return Decision::kOtherDatabase;
    // A client marks its items before the server does, so no crash leaves it behind.
    if (theirs.queries < ours.queries) return Decision::kOutdated;
  }
  if (!FitsQuota(ours.queries, greeting_.wanted, options.query_limit)) return Decision::kOverQuota;
  const bool in_step = theirs.base == ours.base && theirs.spent == ours.spent;
  const uint64_t left = in_step ? ours.left() : 0;
  if (greeting_.wanted > left) return Decision::kNewBasePhase;
  return left == 0 && options.precomputed > 0 ? Decision::kNewBasePhase : Decision::kResume;
}

void StoredServer::Base(const Session& session, uint64_t client_size) {
  session.channel.Receive(greeting_);
  if (greeting_.wanted > client_size) {
    throw ProtocolError("the client asks for more items than its set has");
  }
  const PhaseOptions& options = protocol_.options();
  const Decision decision = Decide();
  if (decision == Decision::kNewBasePhase) {
    account_.NoteBasePhase(NewRandomId(), options.Capacity(greeting_.wanted));
  }
  const Reply reply = {decision, account_.state(), edition_, options.query_limit};
  session.channel.Send(reply);
  if (decision == Decision::kBarred) {
    const std::filesystem::path file =
        std::filesystem::path(folder_.path()).filename() / failures_file_;
    session.channel.Send(file.native());
  }
  session.channel.Flush();
  if (IsRefusal(decision))
    throw ProtocolError("the server refused the client, and sent it the reason");
  if (decision == Decision::kNewBasePhase) RunBasePhase(session);
}

// It counts as failed until it has ended, so that no crash hides a failure.
void StoredServer::RunBasePhase(const Session& session) {
  const bool has_ot = protocol_.ot() != nullptr;
  if (has_ot) WriteFailures(failures_ + 1);
  server_->Base(session, account_.state().capacity);
  session.channel.Flush();
  if (has_ot) WriteFailures(failures_);
}

void StoredServer::WriteFailures(uint64_t count) const {
  if (count == 0) {
    folder_.Remove(failures_file_);
  } else {
    folder_.Write(failures_file_, [&](Channel& file) { file.Send(count); });
  }
}

void StoredServer::Setup(const Session& session) {
  if (greeting_.edition == kNoId) server_->Setup(session);
}

void StoredServer::Update(const Session& session) {
  if (greeting_.edition != kNoId && greeting_.edition != edition_)
    AsInterface<UpdatableServer>(*server_).Update(session);
}

void StoredServer::Evaluate(const Session& session) {
  // This check enforces the quota. The one in Decide only saves an honest client a base phase.
  precomputation().BeforeSpending([this, &meter = session.meter](size_t count) {
    CheckQuota(account_.state().queries, count, protocol_.options().query_limit);
    const ScopedTimer timer(meter, "store");
    account_.Spend(count);
  });
  if (greeting_.wanted > 0) server_->Evaluate(session);
  session.meter.facts["queries"] = account_.state().queries;
}

void StoredServer::Store() { account_.Store(precomputation()); }

uint64_t StoredServer::StoredBytes() const {
  return folder_.SizeOf(kDatabaseFile) + folder_.SizeOf(failures_file_) + account_.StoredBytes();
}

}  // namespace upsi
