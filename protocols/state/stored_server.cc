#include "state/stored_server.h"

#include <algorithm>
#include <filesystem>

#include "core/random.h"
#include "psi/quota.h"
#include "state/purpose.h"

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
      folder_(path, PurposeOf(protocol)),
      account_(folder_, client_name + "."),
      failures_file_(client_name + ".failures") {
  folder_.Read(failures_file_, [&](Channel& file) { file.Receive(failures_); });
  folder_.Read(kDatabaseFile, [&](Channel& file) {
    file.Receive(name_);
    file.Receive(edition_);
    items_ = ReadBlocks(file);
    database_ = protocol_.driver().Load(protocol_, file);
  });
  if (database_) Welcome();
}

void StoredServer::Welcome() {
  server_ = database_->NewServer();
  account_.Restore(name_, server_->precomputation());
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
    name_ = NewName();
    database_ = protocol_.driver().Encrypt(protocol_, *items, meter, options);
    Welcome();
  } else if (sorted != items_) {
    database_->Apply(change, meter, options.threads);
  } else {
    return;
  }
  items_ = std::move(sorted);
  edition_ = NewName();
  const ScopedTimer timer(meter, "store");
  folder_.Write(kDatabaseFile, [&](Channel& file) {
    file.Send(name_);
    file.Send(edition_);
    WriteBlocks(file, items_);
    database_->Save(file);
  });
}

Verdict StoredServer::Judge() const {
  const Standing &ours = account_.standing(), &theirs = greeting_.standing;
  const PhaseOptions& options = protocol_.options();
  if (failures_ >= kMostFailures) return Verdict::kBarred;
  if (theirs.database != kNone) {
    if (theirs.database != name_) return Verdict::kOtherDatabase;
    // A client marks its items before the server does, so no crash leaves it behind.
    if (theirs.queries < ours.queries) return Verdict::kOutdated;
  }
  if (!FitsQuota(ours.queries, greeting_.wanted, options.query_limit)) return Verdict::kOverQuota;
  const bool in_step = theirs.base == ours.base && theirs.spent == ours.spent;
  const uint64_t left = in_step ? ours.left() : 0;
  if (greeting_.wanted > left) return Verdict::kNewBasePhase;
  return left == 0 && options.precomputed > 0 ? Verdict::kNewBasePhase : Verdict::kResume;
}

void StoredServer::Base(const Session& session, uint64_t client_size) {
  session.channel.Receive(greeting_);
  if (greeting_.wanted > client_size) {
    throw ProtocolError("the client asks for more items than its set has");
  }
  const PhaseOptions& options = protocol_.options();
  const Verdict verdict = Judge();
  if (verdict == Verdict::kNewBasePhase) {
    account_.NoteBasePhase(NewName(), options.Capacity(greeting_.wanted));
  }
  const Reply reply = {verdict, account_.standing(), edition_, options.query_limit};
  session.channel.Send(reply);
  if (verdict == Verdict::kBarred) {
    const std::filesystem::path file =
        std::filesystem::path(folder_.path()).filename() / failures_file_;
    session.channel.Send(file.native());
  }
  session.channel.Flush();
  if (IsRefusal(verdict)) throw ProtocolError("it refused the client, and told it why");
  if (verdict == Verdict::kNewBasePhase) RunBasePhase(session);
}

// It counts as failed until it has ended, so that no crash hides a failure.
void StoredServer::RunBasePhase(const Session& session) {
  const bool has_ot = protocol_.ot() != nullptr;
  if (has_ot) WriteFailures(failures_ + 1);
  server_->Base(session, account_.standing().capacity);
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
  if (greeting_.edition == kNone) server_->Setup(session);
}

void StoredServer::Update(const Session& session) {
  if (greeting_.edition != kNone && greeting_.edition != edition_) server_->Update(session);
}

void StoredServer::Online(const Session& session) {
  // The greeting only spares an honest client a base phase in vain. This is what holds any client.
  server_->precomputation().BeforeSpending([this, &meter = session.meter](size_t count) {
    CheckQuota(account_.standing().queries, count, protocol_.options().query_limit);
    const ScopedTimer timer(meter, "store");
    account_.Spend(count);
  });
  if (greeting_.wanted > 0) server_->Evaluate(session);
  server_->Find(session);
  session.meter.facts["queries"] = account_.standing().queries;
}

void StoredServer::Store() { account_.Store(server_->precomputation()); }

uint64_t StoredServer::StoredBytes() const {
  return folder_.SizeOf(kDatabaseFile) + folder_.SizeOf(failures_file_) + account_.StoredBytes();
}

}  // namespace upsi
