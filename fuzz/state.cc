// Stored state. Both parties of each protocol meet once. Then one of their files is replaced, its
// owner loads the folder, and hears again what it heard at their second meeting.

#include <filesystem>
#include <fstream>
#include <future>

#include "choices.h"
#include "core/sha256.h"
#include "line.h"
#include "state/stored_client.h"
#include "state/stored_parameters.h"
#include "state/stored_server.h"
#include "target.h"
#include "workload/synthetic_sets.h"

namespace upsi::fuzz {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, Bytes>;

constexpr uint64_t kServerSize = 8;
constexpr size_t kChecksumAt = 16, kMessagesAt = kChecksumAt + sizeof(Digest);
// The fuzzer's bytes lie over the start of a longer file, and leave the rest.
constexpr size_t kLongestInput = 4096;

const fs::path& Scratch() {
  static const fs::path kPath =
      fs::temp_directory_path() / ("upsi-fuzz-" + std::to_string(getpid()));
  static const int kRemoval = std::atexit([] { fs::remove_all(kPath); });
  Require(kRemoval == 0, "no atexit");
  return kPath;
}

fs::path FolderOf(bool is_server) { return Scratch() / (is_server ? "server" : "client"); }

Files ReadFolder(const fs::path& folder) {
  Files files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    std::ifstream file(entry.path(), std::ios::binary);
    files[entry.path().filename()] = {std::istreambuf_iterator<char>(file), {}};
  }
  return files;
}

void WriteFolder(const fs::path& folder, const Files& files) {
  fs::remove_all(folder);
  fs::create_directories(folder);
  for (const auto& [name, bytes] : files) {
    std::ofstream(folder / name, std::ios::binary) << std::string(bytes.begin(), bytes.end());
  }
}

// At the second visit the server has one more item, and so has the client.
void Visit(const Protocol& protocol, bool is_server, uint64_t visit, Channel& channel) {
  Reseed(2 * visit + (is_server ? 1 : 0));
  Meter meter;
  const Session session = {channel, meter, 1};
  const SyntheticSets sets = {1, kServerSize, 1 + visit, protocol.options().regions};
  if (is_server) {
    const StateFolder folder(FolderOf(true), StoredParametersOf(protocol));
    StoredDatabase database(protocol, folder);
    database.Hold(SyntheticSets{1, kServerSize + visit, 0, sets.regions}.Server(), meter, {});
    database.edition().content->Preprocess(meter, 1);
    StoredServer server(protocol, folder, database.edition(), "default");
    server.Base(session, sets.client_size);
    server.Setup(session);
    server.Update(session);
    server.Evaluate(session);
    server.server().Find(session);
    server.Store();
  } else {
    StoredClient client(protocol, FolderOf(false), uint64_t{1} << 20, sets.Client());
    client.Base(session);
    client.Setup(session);
    client.Update(session);
    client.client().Find(session, client.Evaluate(session));
    client.Store();
  }
  channel.Flush();
}

// What the client and the server heard.
std::array<Bytes, 2> Meet(const Protocol& protocol, uint64_t visit) {
  std::array<Bytes, 2> heard;
  auto ends = RecordedPair({heard.data(), &heard[1]});
  auto server = std::async(std::launch::async, [&] { Visit(protocol, true, visit, ends[1]); });
  Visit(protocol, false, visit, ends[0]);
  server.get();
  return heard;
}

// Or no change would get past the checksum.
Bytes WithRightChecksum(Bytes file) {
  if (file.size() >= kMessagesAt) {
    std::ranges::copy(Sha256().Add(std::span(file).subspan(kMessagesAt)).Finish(),
                      &file[kChecksumAt]);
  }
  return file;
}

// Gives a seal the stamp of its account as it is now, or the copied folder's precomputation would
// not be read. A seal ends with the stamp and the account's state.
void RenewSeal(const fs::path& folder, const std::string& prefix, const Files& files) {
  constexpr size_t kSealBytes = sizeof(FileStamp) + sizeof(AccountState);
  const auto found = files.find(prefix + "seal");
  if (found == files.end() || found->second.size() < kSealBytes) return;
  Bytes seal = found->second;
  const FileStamp stamp = StateFolder(folder, {}).StampOf(prefix + "account");
  std::ranges::copy(AsBytes(stamp), &seal[seal.size() - kSealBytes]);
  seal = WithRightChecksum(seal);
  std::ofstream(folder / found->first, std::ios::binary) << std::string(seal.begin(), seal.end());
}

Bytes Changed(const Bytes& original, ByteView start) {
  Bytes file(start.begin(), start.end());
  file.insert(file.end(), original.begin() + std::min(original.size(), kLongestInput),
              original.end());
  return WithRightChecksum(file);
}

void AddParsers(const std::shared_ptr<Protocol>& protocol, std::vector<Parser>& parsers) {
  protocol->LoadConstants();
  for (const bool is_server : {false, true}) WriteFolder(FolderOf(is_server), {});
  Meet(*protocol, 0);
  const std::array<Files, 2> folders = {ReadFolder(FolderOf(false)), ReadFolder(FolderOf(true))};
  const std::array<Bytes, 2> heard = Meet(*protocol, 1);
  for (const size_t side : {0, 1}) {
    for (const auto& file : folders[side]) {
      const auto load = [=, files = folders[side], incoming = heard[side]](ByteView bytes) {
        Files changed = files;
        changed[file.first] = Changed(file.second, bytes);
        WriteFolder(FolderOf(side == 1), changed);
        RenewSeal(FolderOf(side == 1), side == 1 ? "default." : "", changed);
        Playback line(incoming);
        try {
          Visit(*protocol, side == 1, 1, line.channel());
        } catch (const UsageError& error) {
          throw ProtocolError(error.what());
        }
      };
      const ByteView start =
          ByteView(file.second).first(std::min(file.second.size(), kLongestInput));
      parsers.push_back({protocol->Describe({"oprf", "psi"}) + ", " + file.first,
                         load,
                         {Bytes(start.begin(), start.end())}});
    }
  }
}

}  // namespace

std::vector<Parser> Parsers() {
  std::vector<Parser> parsers;
  for (Choice choice : Choices()) {
    if (choice.ot || choice.lookup) continue;  // An OT stores nothing, and PIR keeps no state.
    choice.settings["psi.precomputed"] = uint64_t{2};
    const auto protocol = std::make_shared<Protocol>(choice);
    if (protocol->Offers("stored-state")) AddParsers(protocol, parsers);
  }
  return parsers;
}

}  // namespace upsi::fuzz
