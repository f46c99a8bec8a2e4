#include "workload/set_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "core/aes.h"
#include "core/error.h"
#include "core/random.h"
#include "core/secret.h"
#include "core/sha256.h"
#include "net/descriptor.h"
#include "psi/line_item.h"

namespace upsi {
namespace {

// Also says in which folder it lies.
Descriptor NamelessFile(const std::string& beside, std::string& chosen_folder) {
  const char* chosen = std::getenv("TMPDIR");
  for (const std::filesystem::path& folder : {std::filesystem::path(chosen ? chosen : "/tmp"),
                                              std::filesystem::absolute(beside).parent_path()}) {
    std::string name = folder / "upsi-items-XXXXXX";
    Descriptor file(mkstemp(name.data()));
    chosen_folder = folder;
    if (file.valid() && unlink(name.c_str()) == 0) return file;
  }
  throw UsageError("a set this large needs a temporary file: set TMPDIR to a folder with room");
}

// Items are dealt into heaps by a secret hash, so that equal ones meet. With each heap shuffled by
// itself, the whole is shuffled.
class ItemsOnDisk final : public ItemSet {
 public:
  explicit ItemsOnDisk(const std::string& beside) : file_(NamelessFile(beside, folder_)) {}

  void Add(std::span<const Block> items) {
    std::array<Block, kPage> hashes;
    for (size_t first = 0; first < items.size(); first += kPage) {
      const auto some = items.subspan(first, std::min(kPage, items.size() - first));
      AesEncrypt(*key_, some, std::span(hashes).first(some.size()));
      for (size_t i = 0; i < some.size(); ++i) {
        Heap& heap = heaps_[hashes[i].low % heaps_.size()];
        // Or a line that a file is full of would make one heap too large for the memory.
        if (!heap.rest.empty() && heap.rest.back() == some[i]) continue;
        heap.rest.push_back(some[i]);
        if (heap.rest.size() < kPage) continue;
        Move(pwrite, heap.pages.emplace_back(NewPage()), AsBytes(heap.rest));
        heap.rest.clear();
      }
    }
  }

  // After the last Add. Each heap goes back into its own pages.
  void Seal() {
    for (Heap& heap : heaps_) {
      std::vector<Block> items(heap.pages.size() * kPage);
      for (size_t n = 0; n < heap.pages.size(); ++n) {
        Move(pread, heap.pages[n], AsBytes(std::span(items).subspan(n * kPage, kPage)));
      }
      items.insert(items.end(), heap.rest.begin(), heap.rest.end());
      heap.pages.push_back(NewPage());
      const std::unique_ptr<ItemSet> distinct = DistinctItems(std::move(items));
      for (uint64_t first = 0; first < distinct->size(); first += kPage) {
        heap.rest.resize(std::min<uint64_t>(kPage, distinct->size() - first));
        distinct->Read(first, heap.rest);
        Move(pwrite, heap.pages[first / kPage], AsBytes(heap.rest));
        extents_.push_back(
            {size_ += heap.rest.size(), heap.pages[first / kPage] + heap.rest.size()});
      }
    }
    heaps_ = {};
  }

  uint64_t size() const override { return size_; }

  void Read(uint64_t first, std::span<Block> items) const override {
    for (auto extent = std::ranges::upper_bound(extents_, first, {}, &Extent::end); !items.empty();
         ++extent) {
      const size_t left = extent->end - first, count = std::min(left, items.size());
      Move(pread, extent->end_in_file - left, AsBytes(items.first(count)));
      first += count;
      items = items.subspan(count);
    }
  }

 private:
  static constexpr size_t kPage = 4096;  // In items, as all places in the file are.

  struct Heap {
    std::vector<uint64_t> pages;
    std::vector<Block> rest;
  };

  // Items that lie together both in the set and in the file.
  struct Extent {
    uint64_t end;
    uint64_t end_in_file;
  };

  uint64_t NewPage() { return kPage * pages_++; }

  template <class Call>
  void Move(Call call, uint64_t place, std::span<uint8_t> bytes) const {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t moved = call(file_.get(), &bytes[done], bytes.size() - done,
                                 static_cast<off_t>(place * sizeof(Block) + done));
      if (moved <= 0) {
        throw UsageError("cannot keep the set in " + folder_ + " (TMPDIR names another folder): " +
                         std::generic_category().message(moved < 0 ? errno : EIO));
      }
      done += static_cast<size_t>(moved);
    }
  }

  std::string folder_;
  Descriptor file_;
  Secret<AesKey> key_{ExpandAesKey(RandomBlock())};
  std::array<Heap, 256> heaps_;
  uint64_t pages_ = 0;
  std::vector<Extent> extents_;
  uint64_t size_ = 0;
};

}  // namespace

std::unique_ptr<ItemSet> DistinctLines(const std::string& path, const Regions& regions,
                                       uint64_t most_in_memory) {
  std::vector<Block> items;
  std::unique_ptr<ItemsOnDisk> on_disk;
  ForEachLine(path, regions, [&](Block item) {
    if (items.size() == most_in_memory) {
      if (!on_disk) on_disk = std::make_unique<ItemsOnDisk>(path);
      on_disk->Add(items);
      items.clear();
    }
    items.push_back(item);
  });
  if (!on_disk) return DistinctItems(std::move(items));
  on_disk->Add(std::exchange(items, {}));
  on_disk->Seal();
  return on_disk;
}

void ForEachLine(const std::string& path, const Regions& regions,
                 const std::function<void(Block)>& use) {
  std::ifstream file(path, std::ios::binary);
  Sha256 hash;
  for (std::string line; std::getline(file, line);) use(ItemOf(line, regions, hash));
  if (file.bad() || !file.eof()) {
    throw UsageError("cannot read " + path + ": " + std::generic_category().message(errno));
  }
}

std::vector<Block> HashLines(const std::string& path, const Regions& regions) {
  std::vector<Block> items;
  ForEachLine(path, regions, [&](Block item) { items.push_back(item); });
  return items;
}

}  // namespace upsi
