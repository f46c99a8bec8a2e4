#include "state/stored_client.h"

#include <climits>
#include <filesystem>

#include "core/sha256.h"
#include "state/quota.h"
#include "state/stored_parameters.h"

namespace upsi {
namespace {

constexpr const char* kFilterFile = "filter";
constexpr const char* kValuesFile = "values";

// The server's folder lies beside the client's.
std::string ReceiveServersFile(Channel& server, const std::filesystem::path& own_folder) {
  std::string file(PATH_MAX, '\0');
  file.resize(server.ReceiveUpTo(AsBytes(file)).size());
  return own_folder.parent_path() / file;
}

std::string Reason(Channel& server, const Greeting& greeting, const Reply& reply,
                   const std::string& path) {
  const std::string advice = ". Remove " + path + " to start afresh";
  switch (reply.decision) {
    case Decision::kOtherDatabase:
      return "its state belongs to a database with another key" + advice;
    case Decision::kOutdated:
      return "its state is an old copy, whose precomputation is spent: it knows of " +
             std::to_string(greeting.state.queries) + " queries, and the server has answered " +
             std::to_string(reply.state.queries) + advice;
    case Decision::kOverQuota:
      return OverQuota(reply.state.queries, greeting.wanted, reply.query_limit);
    case Decision::kBarred:
      return "the server has barred it, since too many of its base phases failed. Remove " +
             ReceiveServersFile(server, path) + " to let it try again";
    default:
      return "the server's reply is malformed";
  }
}

}  // namespace

StoredClient::StoredClient(const Protocol& protocol, const std::string& path, uint64_t server_size,
                           std::vector<Block> items)
    : protocol_(protocol),
      folder_(path, StoredParametersOf(protocol)),
      client_(protocol.driver().NewClient(protocol, server_size)),
      storable_(AsInterface<StorableClient>(*client_)),
      account_(folder_, ""),
      items_(std::move(items)) {
  account_.Restore(account_.state().database, storable_.precomputation());
  Read(kFilterFile, [&](Channel& file) {
    Regions::Mask chosen = 0;
    file.Receive(chosen);
    if (chosen != protocol.options().regions.chosen()) return;
    file.Receive(stored_edition_);
    storable_.Restore(file);
  });
  Read(kValuesFile, [&](Channel& file) {
    Digest key_digest;
    file.Receive(key_digest);
    if (key_digest != KeyDigest()) return;  // The client's own key went with its filter.
    const std::vector<Block> pairs = ReadBlocks(file);
    for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
      values_.emplace_hint(values_.end(), pairs[i], pairs[i + 1]);
    }
  });
  for (const Block item : items_) {
    if (!values_.contains(item)) new_items_.push_back(item);
  }
}

void StoredClient::Read(const std::string& name, const std::function<void(Channel&)>& read) {
  folder_.Read(name, [&](Channel& file) {
    RandomId database = kNoId;
    file.Receive(database);
    if (database != account_.state().database) {
      throw UsageError(folder_.path() + "/" + name +
                       " does not belong to the account beside it, or that is missing");
    }
    read(file);
  });
}

Digest StoredClient::KeyDigest() const { return Sha256().Add(client_->Witness()).Finish(); }

void StoredClient::Base(const Session& session) {
  const Greeting greeting = {account_.state(), stored_edition_, new_items_.size()};
  Reply reply;
  session.channel.Send(greeting);
  session.channel.Receive(reply);
  if (IsRefusal(reply.decision))
    throw StateRefusal(reply.decision, Reason(session.channel, greeting, reply, folder_.path()));
  edition_ = reply.edition;
  account_.NoteServer(reply.state.database, reply.state.queries);
  const bool is_new = reply.decision == Decision::kNewBasePhase;
  session.meter.facts["base_phases"] = is_new ? 1 : 0;
  if (!is_new) return;
  const uint64_t capacity = protocol_.options().Capacity(new_items_.size());
  account_.NoteBasePhase(reply.state.base, capacity);
  client_->Base(session, capacity);
}

void StoredClient::Setup(const Session& session) {
  if (stored_edition_ == kNoId) client_->Setup(session);
}

void StoredClient::Update(const Session& session) {
  if (stored_edition_ != kNoId && stored_edition_ != edition_)
    AsInterface<UpdatableClient>(*client_).Update(session);
}

std::vector<Block> StoredClient::Evaluate(const Session& session) {
  storable_.precomputation().BeforeSpending([this, &meter = session.meter](size_t count) {
    const ScopedTimer timer(meter, "store");
    account_.Spend(count);
  });
  if (!new_items_.empty()) {
    const std::vector<Block> values = client_->Evaluate(session, new_items_);
    for (size_t i = 0; i < values.size(); ++i) values_[new_items_[i]] = values[i];
  }
  session.meter.facts["evaluated_items"] = new_items_.size();
  session.meter.facts["precomputed_left"] = account_.state().left();

  std::vector<Block> values;
  values.reserve(items_.size());
  for (const Block item : items_) values.push_back(values_.at(item));
  return values;
}

void StoredClient::StoreFilter() {
  // A client that went back to an earlier file would use a hint of two-server PIR twice.
  if (stored_edition_ == edition_ || protocol_.Offers("two-servers")) return;
  // An edition that no server has makes the next run update, even if the set has not changed.
  const bool owes_download = stored_edition_ == kNoId && protocol_.Offers("later-download");
  folder_.Write(kFilterFile, [&](Channel& file) {
    file.Send(account_.state().database);
    file.Send(protocol_.options().regions.chosen());
    file.Send(owes_download ? NewRandomId() : edition_);
    storable_.Save(file);
  });
  stored_edition_ = edition_;
}

void StoredClient::StoreValues() {
  if (new_items_.empty()) return;
  if (!client_->Witness().empty()) StoreFilter();  // It holds the key of the values.
  std::vector<Block> pairs;
  for (const auto& [item, value] : values_) pairs.insert(pairs.end(), {item, value});
  folder_.Write(kValuesFile, [&](Channel& file) {
    file.Send(account_.state().database);
    file.Send(KeyDigest());
    WriteBlocks(file, pairs);
  });
  new_items_.clear();
}

void StoredClient::Store() {
  account_.Store(storable_.precomputation());
  StoreValues();
  StoreFilter();
}

uint64_t StoredClient::StoredBytes() const {
  return account_.StoredBytes() + folder_.SizeOf(kFilterFile) + folder_.SizeOf(kValuesFile);
}

}  // namespace upsi
