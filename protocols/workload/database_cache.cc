#include "workload/database_cache.h"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "core/error.h"
#include "core/sha256.h"

namespace upsi {
namespace {

Channel OpenFile(const std::string& path, int flags) {
  Descriptor file(open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file.valid()) throw std::system_error(errno, std::generic_category(), "cannot open " + path);
  return {std::move(file), "the database " + path, /*timeout_seconds=*/0};
}

}  // namespace

void StoreDatabase(const Database& database, const std::string& label, const std::string& path) {
  const std::string unfinished = path + ".part";
  std::filesystem::remove(unfinished);
  try {
    Channel file = OpenFile(unfinished, O_WRONLY | O_CREAT | O_EXCL);
    file.Send(Sha256().Add(label).Finish());
    database.Save(file);
    file.Flush();
  } catch (...) {
    std::filesystem::remove(unfinished);
    throw;
  }
  std::filesystem::rename(unfinished, path);
}

std::unique_ptr<Database> LoadDatabase(const Protocol& protocol, const std::string& label,
                                       const std::string& path) {
  Channel file = OpenFile(path, O_RDONLY);
  Digest seal;
  file.Receive(seal);
  if (seal != Sha256().Add(label).Finish()) {
    throw ProtocolError("the database " + path + " is damaged, or was made for another job");
  }
  return protocol.driver().Load(protocol, file);
}

}  // namespace upsi
