#include "psi/encryptor.h"

#include <algorithm>

#include "core/aes.h"
#include "core/parallel.h"
#include "core/random.h"
#include "psi/encrypt_insert_timer.h"

namespace upsi {

std::vector<uint64_t> CountByRegion(const Regions& regions, const ItemSet& items) {
  if (!regions.is_split()) return {items.size()};
  std::vector<uint64_t> counts(regions.list().size());
  std::vector<Block> batch;
  for (uint64_t first = 0; first < items.size(); first += batch.size()) {
    batch.resize(std::min<uint64_t>(8192, items.size() - first));
    items.Read(first, batch);
    for (const Block item : batch) ++counts.at(regions.Of(item));
  }
  return counts;
}

Encryptor::Encryptor(const Protocol& protocol, ByteView key, uint64_t count, Meter& meter,
                     const EncryptOptions& options)
    : regions_(protocol.options().regions), meter_(meter), options_(options), count_(count) {
  const ScopedTimer timer(meter, "encrypt");
  prf_ = protocol.oprf().NewBulkPrf(key, count, options.threads);
}

void Encryptor::Encrypt(std::span<Block> items) {
  const ScopedTimer timer(meter_, "encrypt");
  ParallelFor(options_.threads, items.size(), [&](size_t begin, size_t end) {
    const std::span<Block> share = items.subspan(begin, end - begin);
    prf_->Evaluate(share, share);
  });
}

void Encryptor::Fill(Filter& filter, const ItemSet& items, size_t region) {
  const auto read = [&](uint64_t first, std::span<Block> piece) {
    items.Read(first, piece);
    if (!regions_.is_split()) return piece;
    const auto is_foreign = [&](Block item) { return regions_.Of(item) != region; };
    return std::span(piece.begin(), std::remove_if(piece.begin(), piece.end(), is_foreign));
  };
  Insert(filter, items.size(), read, [&](std::span<Block> piece) { prf_->Evaluate(piece, piece); });
  const AesKey padding_key = ExpandAesKey(RandomBlock());
  const auto draw = [&](uint64_t first, std::span<Block> piece) {
    AesCounter(padding_key, first, piece);
    return piece;
  };
  Insert(filter, options_.padding, draw, [](std::span<Block> /*piece*/) {});
  const ScopedTimer timer(meter_, "insert");
  filter.Seal(options_.threads);
}

// The filter makes the values on all threads at once.
template <class Read, class Transform>
void Encryptor::Insert(Filter& filter, uint64_t positions, const Read& read,
                       const Transform& encrypt) {
  if (positions == 0) return;
  EncryptInsertTimer timer;
  const auto make = [&](uint64_t first, std::span<Block> space) {
    const std::span<Block> values = timer.Make([&] { return read(first, space); }, encrypt);
    Count(values.size());
    return values;
  };
  filter.InsertAll({positions, make}, options_.threads);
  timer.AddTo(meter_);
}

void Encryptor::Count(size_t values) {
  if (values == 0) return;
  const std::scoped_lock lock(mutex_);
  done_ += values;
  options_.progress(static_cast<double>(done_) / static_cast<double>(count_ + options_.padding));
}

}  // namespace upsi
