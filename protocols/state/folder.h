// A folder of files that outlive the process. folder.cc gives their format.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "net/channel.h"

namespace upsi {

// The parts and parameters under which a folder's files were written, such as {"filter.tag_bits",
// {"32", true}}. A file must agree in each entry. It may lack those that are at their defaults, so
// that a part can gain a parameter and its files stay valid. An ignored entry is not written, and
// may have any value in a file from a version that wrote it.
struct StoredParameter {
  std::string value;
  bool is_default = false;
  bool is_ignored = false;
};
using StoredParameters = std::map<std::string, StoredParameter>;

// Which file has a name, and when that file last changed. The kernel sets all of it, so a copy
// cannot have the stamp of its original, even one that is written over the original.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t ctime_nanoseconds = 0;

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

// Replaces and removes only state files: where anything else has the name, it throws UsageError.
// Every error names the file.
class StateFolder {
 public:
  static constexpr uint64_t kFormat = 1;

  // Makes the folder if need be, closed to other users, and holds it until destruction or the end
  // of the process. Throws BusyError if it is held already, and UsageError if it cannot be used.
  StateFolder(std::string path, StoredParameters parameters);

  const std::string& path() const { return path_; }

  // Replaces the file with the messages that `write` sends. On return it is on the disk. Whatever
  // happens, the file is wholly the old one or wholly the new.
  void Write(const std::string& name, const std::function<void(Channel&)>& write) const;

  // Returns false if there is no such file. Otherwise `read` gets its messages, once their checksum
  // has proved right. Throws UsageError, which names the file, if it is damaged, has another format
  // or other parameters, or if `read` throws ProtocolError.
  bool Read(const std::string& name, const std::function<void(Channel&)>& read) const;

  void Remove(const std::string& name) const;

  // The size of the file, or 0 if there is none.
  uint64_t SizeOf(const std::string& name) const;

  // All zero if there is no such file.
  FileStamp StampOf(const std::string& name) const;

 private:
  std::string PathOf(const std::string& name) const { return path_ + "/" + name; }
  Descriptor Open(const std::string& name, int flags) const;
  void RefuseForeign(const std::string& name) const;
  void CheckParameters(const std::string& name, Channel& file) const;

  std::string path_;
  StoredParameters parameters_;
  Descriptor folder_;
};

}  // namespace upsi
