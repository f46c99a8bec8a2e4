#include "state/stored_server.h"

#include <filesystem>

#include "state/quota.h"

namespace upsi {

StoredServer::StoredServer(const Protocol& protocol, const StateFolder& folder,
                           const Edition& edition, const std::string& client_name)
    : protocol_(protocol),
      folder_(folder),
      edition_(edition),
      account_(folder, client_name + "."),
      failures_file_(client_name + ".failures"),
      server_(edition.content->NewServer()) {
  folder_.Read(failures_file_, [&](Channel& file) { file.Receive(failures_); });
  account_.Restore(edition.database, precomputation());
}

Decision StoredServer::Decide() const {
  const AccountState &ours = account_.state(), &theirs = greeting_.state;
  const PhaseOptions& options = protocol_.options();
  if (failures_ >= kMostFailures) return Decision::kBarred;
  if (theirs.database != kNoId) {
    if (theirs.database != edition_.database) return Decision::kOtherDatabase;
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
  const Reply reply = {decision, account_.state(), edition_.id, options.query_limit};
  session.channel.Send(reply);
  if (decision == Decision::kBarred) {
    const std::filesystem::path file =
        std::filesystem::path(folder_.path()).filename() / failures_file_;
    session.channel.Send(file.native());
  }
  session.channel.Flush();
  if (IsRefusal(decision))
    throw StateRefusal(decision, "the server refused the client, and sent it the reason");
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
  if (greeting_.edition != kNoId && greeting_.edition != edition_.id)
    AsInterface<UpdatableServer>(*server_).Update(session);
}

void StoredServer::Evaluate(const Session& session) {
  // This check enforces the quota. The one in Decide only saves an honest client a base phase.
  precomputation().BeforeSpending([this, &meter = session.meter](size_t count) {
    CheckQuota(account_.state().queries, count, protocol_.options().query_limit);
    const ScopedTimer timer(meter, "store");
    account_.Spend(count);
  });
  const uint64_t before = account_.state().queries;
  if (greeting_.wanted > 0) server_->Evaluate(session);
  // Or the client could make the server store a base phase of any size, at no cost to its quota.
  if (account_.state().queries - before < greeting_.wanted) {
    throw ProtocolError("the client asks for fewer items than it announced");
  }
  session.meter.facts["queries"] = account_.state().queries;
}

void StoredServer::Store() { account_.Store(precomputation()); }

uint64_t StoredServer::StoredBytes() const {
  return folder_.SizeOf(failures_file_) + account_.StoredBytes();
}

}  // namespace upsi
