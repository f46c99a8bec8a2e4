#include "party/file_server.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <system_error>

#include "core/error.h"
#include "party/control.h"

namespace upsi {
namespace {

namespace fs = std::filesystem;

class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& parent) {
    std::string name = parent + "/upsi-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make a folder in " + parent);
    }
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

  fs::path File(const std::string& name) const {
    if (name.empty() || name.front() == '.' || name.find('/') != std::string::npos) {
      throw UsageError("'" + name + "' is not a plain file name");
    }
    return path_ / name;
  }

 private:
  fs::path path_;
};

Json RunFileCommand(const Json& command, const ScratchFolder& folder) {
  const std::string name = Text(command, "command");
  if (name == "read") {
    std::ostringstream text;
    text << std::ifstream(Text(command, "path")).rdbuf();
    return {{"text", text.str()}};
  }
  if (name == "append") {
    const fs::path path = folder.File(Text(command, "name"));
    std::ofstream file(path, std::ios::binary | std::ios::app);
    if (!(file << Text(command, "text") << std::flush)) {
      throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
    }
    return Json::object();
  }
  if (name == "remove") {
    fs::remove_all(folder.File(Text(command, "name")));
    return Json::object();
  }
  if (name == "list") {
    Json names = Json::array();
    for (const auto& entry : fs::directory_iterator(folder.path())) {
      names.push_back(entry.path().filename().string());
    }
    return {{"names", names}, {"free_bytes", fs::space(folder.path()).available}};
  }
  throw UsageError("the file server has no command '" + name + "'");
}

}  // namespace

void RunFileServer(const Json& job) {
  umask(S_IRWXG | S_IRWXO);
  for (const int number : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
    std::signal(number, [](int) { close(STDIN_FILENO); });
  }
  const ScratchFolder folder(Text(job, "parent"));
  control::Emit("ready", {{"folder", folder.path().string()}});
  while (const std::optional<Json> command = control::ReadCommand()) {
    control::Emit("done", RunFileCommand(*command, folder));
  }
}

}  // namespace upsi
