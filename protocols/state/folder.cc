// In format 1, a file has the 8 bytes "upsistat", the format number (8 bytes, little-endian), and
// the SHA-256 of the rest. The rest is messages as net/channel.h frames them: key=value lines with
// the file's name, the parts and their parameters, and then the content.

#include "state/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <sstream>
#include <system_error>

#include "core/error.h"
#include "core/secret.h"
#include "core/sha256.h"

namespace upsi {
namespace {

constexpr std::array<char, 8> kMagic = {'u', 'p', 's', 'i', 's', 't', 'a', 't'};
constexpr size_t kLongestLabel = size_t{1} << 16;
constexpr size_t kChunkBytes = size_t{1} << 16;
constexpr const char* kUnfinished = ".unfinished";

struct Header {
  std::array<char, 8> magic = kMagic;
  uint64_t format = StateFolder::kFormat;
  Digest checksum = {};  // Of all that follows.
};

std::string LastError() { return std::generic_category().message(errno); }

void Require(bool succeeded, const std::string& action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "cannot " + action);
}

Digest ChecksumOf(const Descriptor& file, const std::string& path) {
  Sha256 hash;
  Secret<Bytes> chunk{Bytes(kChunkBytes)};
  for (off_t at = sizeof(Header);;) {
    const ssize_t got = pread(file.get(), chunk->data(), chunk->size(), at);
    Require(got >= 0, "read " + path);
    if (got == 0) return hash.Finish();
    hash.Add(std::span(*chunk).first(static_cast<size_t>(got)));
    at += got;
  }
}

// The messages behind the header.
Channel MessagesOf(const Descriptor& file, const std::string& path, const std::string& peer) {
  Descriptor copy(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  Require(copy.valid() && lseek(copy.get(), sizeof(Header), SEEK_SET) >= 0, "use " + path);
  return {std::move(copy), peer, /*timeout_seconds=*/0};
}

// A file's own name is stored with the parameters, so that no file can take the place of another.
StoredParameters WithName(StoredParameters parameters, const std::string& name) {
  parameters["file"] = {name};
  return parameters;
}

Descriptor Hold(const std::string& path) {
  const auto refuse = [&](const std::string& why) {
    throw UsageError("cannot keep state in " + path + ": " + why);
  };
  const bool is_new = mkdir(path.c_str(), S_IRWXU) == 0;
  if (!is_new && errno != EEXIST) refuse(LastError());
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status = {};
  if (!folder.valid() || fstat(folder.get(), &status) != 0) refuse(LastError());
  if (status.st_uid != geteuid()) refuse("it belongs to another user");
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) throw BusyError("another run is using the state in " + path);
    refuse(LastError());
  }
  if (is_new) {
    const Descriptor parent(openat(folder.get(), "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!parent.valid() || fsync(parent.get()) != 0) refuse(LastError());
  }
  return folder;
}

}  // namespace

StateFolder::StateFolder(std::string path, StoredParameters parameters)
    : path_(std::move(path)), parameters_(std::move(parameters)), folder_(Hold(path_)) {
  Remove(kUnfinished);
}

Descriptor StateFolder::Open(const std::string& name, int flags) const {
  // Without O_NONBLOCK, a pipe in a file's place would hold up the run for ever.
  return Descriptor(
      openat(folder_.get(), name.c_str(), flags | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR));
}

void StateFolder::RefuseForeign(const std::string& name) const {
  const Descriptor file = Open(name, O_RDONLY | O_NOFOLLOW);
  if (!file.valid() && errno == ENOENT) return;
  std::array<char, 8> magic = {};
  const ssize_t got = file.valid() ? pread(file.get(), &magic, sizeof(magic), 0) : -1;
  // The header is written last, so an unfinished file is empty or begins with zeros.
  const bool is_unfinished = name == kUnfinished && got >= 0 && magic == std::array<char, 8>{};
  if (magic != kMagic && !is_unfinished) {
    throw UsageError(PathOf(name) + " is not one of upsi's state files: move it away");
  }
}

void StateFolder::Write(const std::string& name, const std::function<void(Channel&)>& write) const {
  const std::string path = PathOf(name), action = "write " + path;
  RefuseForeign(name);
  const Descriptor file = Open(kUnfinished, O_RDWR | O_CREAT | O_EXCL);
  Require(file.valid(), action);
  try {
    std::string label;
    for (const auto& [key, parameter] : WithName(parameters_, name)) {
      if (!parameter.is_ignored) label += key + "=" + parameter.value + "\n";
    }
    Channel messages = MessagesOf(file, path, "cannot " + action);
    messages.Send(label);
    write(messages);
    messages.Flush();
    const Header header = {.checksum = ChecksumOf(file, path)};
    Require(pwrite(file.get(), &header, sizeof(header), 0) == sizeof(header), action);
    Require(fsync(file.get()) == 0, action);
    Require(renameat(folder_.get(), kUnfinished, folder_.get(), name.c_str()) == 0, action);
  } catch (const ProtocolError& error) {
    unlinkat(folder_.get(), kUnfinished, 0);
    throw std::runtime_error(error.what());  // The disk has failed, and not a peer.
  } catch (...) {
    unlinkat(folder_.get(), kUnfinished, 0);
    throw;
  }
  Require(fsync(folder_.get()) == 0, action);
}

bool StateFolder::Read(const std::string& name, const std::function<void(Channel&)>& read) const {
  const std::string path = PathOf(name);
  const Descriptor file = Open(name, O_RDONLY);
  if (!file.valid() && errno == ENOENT) return false;
  Header header;
  const ssize_t got = file.valid() ? pread(file.get(), &header, sizeof(header), 0) : -1;
  if (got < 0) throw UsageError("cannot read " + path + ": " + LastError());
  if (got != sizeof(header) || header.magic != kMagic) {
    throw UsageError(path + " is damaged, or is not one of upsi's state files");
  }
  if (header.format != kFormat) {
    throw UsageError(path + " is damaged, or from a later version: it has format " +
                     std::to_string(header.format) + ", and this one reads format " +
                     std::to_string(kFormat));
  }
  if (header.checksum != ChecksumOf(file, path)) {
    throw UsageError(path + " is damaged: its checksum is wrong");
  }
  try {
    Channel messages = MessagesOf(file, path, "the file");
    CheckParameters(name, messages);
    read(messages);
  } catch (const ProtocolError& error) {
    throw UsageError(path + " is damaged: " + error.what());
  }
  return true;
}

void StateFolder::CheckParameters(const std::string& name, Channel& file) const {
  std::string label(kLongestLabel, '\0');
  label.resize(file.ReceiveUpTo(AsBytes(label)).size());
  const auto refuse = [&](const std::string& stored, const std::string& wanted) {
    throw UsageError(PathOf(name) + " was made " + stored + ", and this run has " + wanted);
  };

  StoredParameters unseen = WithName(parameters_, name);
  std::istringstream lines(label);
  for (std::string line; std::getline(lines, line);) {
    const std::string key = line.substr(0, line.find('='));
    const auto entry = unseen.extract(key);
    if (entry && entry.mapped().is_ignored) continue;
    const std::string wanted = entry ? key + "=" + entry.mapped().value : "no " + key;
    if (line != wanted) refuse("with " + line, wanted);
  }
  for (const auto& [key, parameter] : unseen) {
    if (!parameter.is_default && !parameter.is_ignored)
      refuse("without " + key, key + "=" + parameter.value);
  }
}

void StateFolder::Remove(const std::string& name) const {
  RefuseForeign(name);
  Require(unlinkat(folder_.get(), name.c_str(), 0) == 0 || errno == ENOENT,
          "remove " + PathOf(name));
}

uint64_t StateFolder::SizeOf(const std::string& name) const {
  struct stat status = {};
  return fstatat(folder_.get(), name.c_str(), &status, 0) == 0
             ? static_cast<uint64_t>(status.st_size)
             : 0;
}

FileStamp StateFolder::StampOf(const std::string& name) const {
  struct stat status = {};
  if (fstatat(folder_.get(), name.c_str(), &status, 0) != 0) return {};
  return {status.st_dev, status.st_ino,
          static_cast<uint64_t>(status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec)};
}

}  // namespace upsi
