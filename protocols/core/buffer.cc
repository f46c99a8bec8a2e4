#include "core/buffer.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace upsi::internal {
namespace {

// AddressSanitizer guards only what comes from the heap.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool kFromHeap = true;
#elif defined(__has_feature)
constexpr bool kFromHeap = __has_feature(address_sanitizer);
#else
constexpr bool kFromHeap = false;
#endif

constexpr size_t kPage = size_t{64} << 10;  // The largest of the small ones.
constexpr size_t kHugePage = size_t{2} << 20;

// Clearing a huge page takes less time than the faults of half as many bytes in small ones.
size_t MappedBytes(size_t bytes) {
  const size_t page = bytes % kHugePage >= kHugePage / 2 ? kHugePage : kPage;
  return (bytes + page - 1) / page * page;
}

void* Allocate(size_t bytes) {
  if (kFromHeap) return std::calloc(bytes, 1);
  if (bytes > SIZE_MAX / 2) return nullptr;
  bytes = MappedBytes(bytes);
  // Only aligned ranges get huge pages, so it maps more and gives the ends back.
  const size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;
  const size_t head = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* pages = static_cast<char*>(mapped) + head;
  if (head > 0) munmap(mapped, head);
  munmap(pages + bytes, slack - head);
  madvise(pages, bytes, MADV_HUGEPAGE);  // Only a hint: small pages work too.
  return pages;
}

}  // namespace

void UnmapPages::operator()(void* pages) const {
  if (kFromHeap) {
    std::free(pages);
  } else {
    munmap(pages, MappedBytes(bytes));
  }
}

Pages MapPages(size_t bytes) {
  if (bytes == 0) return {};
  void* pages = Allocate(bytes);
  if (pages == nullptr) {
    throw std::runtime_error("out of memory: cannot allocate " + std::to_string(bytes) + " bytes");
  }
  return {pages, UnmapPages{bytes}};
}

}  // namespace upsi::internal
