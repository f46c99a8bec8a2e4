#include "lookup/pir.h"

#include <atomic>

#include "core/parallel.h"

namespace upsi {
namespace {

template <class Byte>
std::span<Byte> Share(std::span<Byte> all, uint64_t partitions, uint64_t partition) {
  return all.subspan(all.size() / partitions * partition, all.size() / partitions);
}

class PartitionReader final : public TableReader {
 public:
  PartitionReader(const PirLookup& pir, const Session& session, CuckooShape shape)
      : pir_(pir), shape_(shape), reader_(pir.NewReader(session, shape)) {}

  void Ask(const Session& session, std::span<const uint32_t> buckets,
           const Both<std::span<uint8_t>>& queries) override {
    const Partitions partitions = pir_.Split(shape_.buckets, buckets.size());
    const uint64_t count = partitions.count(), each = partitions.QueriesEach(buckets.size());
    std::vector<std::vector<uint32_t>> rows(count);
    reads_.assign(count, {});
    for (uint32_t i = 0; i < buckets.size(); ++i) {
      const uint64_t p = partitions.Holding(buckets[i]);
      rows[p].push_back(buckets[i] - partitions.First(p));
      reads_[p].push_back(i);
      if (rows[p].size() > each) throw ProtocolError(kScheduleOverflow);
    }
    read_count_ = buckets.size();
    answer_bytes_ = pir_.SizesFor(partitions, shape_.bucket_bytes()).answer;
    // The facts are those of the run's first lookup.
    session.meter.facts.emplace("partitions", count);
    session.meter.facts.emplace("queries_per_partition", each);
    const Block tree_key = reader_->NextTreeKey();
    for (const auto message : queries) std::ranges::copy(AsBytes(tree_key), message.begin());
    const Both<std::span<uint8_t>> lists = {queries[0].subspan(sizeof(Block)),
                                            queries[1].subspan(sizeof(Block))};
    std::atomic<uint64_t> searched = 0;
    ParallelFor(session.threads, count, [&](size_t begin, size_t end) {
      for (size_t p = begin; p < end; ++p) {
        reader_->Ask(partitions, p, rows[p],
                     {Share(lists[0], count, p), Share(lists[1], count, p)});
      }
      searched += reader_->FinishAsking(begin, end, buckets.size());
    });
    if (pir_.has_hints()) session.meter.facts.emplace("searched_sets", searched.load());
  }

  Bytes Read(const Both<ByteView>& answers) override {
    const size_t bytes = shape_.bucket_bytes();
    Bytes buckets(read_count_ * bytes);
    for (size_t p = 0; p < reads_.size(); ++p) {
      const size_t real = reads_[p].size() * answer_bytes_;
      const Bytes records = reader_->Read(p, {Share(answers[0], reads_.size(), p).first(real),
                                              Share(answers[1], reads_.size(), p).first(real)});
      for (size_t q = 0; q < reads_[p].size(); ++q) {
        std::memcpy(&buckets[reads_[p][q] * bytes], &records[q * bytes], bytes);
      }
    }
    return buckets;
  }

  void Edit(const std::vector<BucketEdits>& batches, size_t threads) override {
    reader_->Edit(batches, threads);
  }

  uint64_t StorageBytes() const override { return reader_->StorageBytes(); }

 private:
  const PirLookup& pir_;
  CuckooShape shape_;
  std::unique_ptr<PirReader> reader_;
  // Of the last Ask. For each partition, which reads it has.
  std::vector<std::vector<uint32_t>> reads_;
  size_t read_count_ = 0;
  size_t answer_bytes_ = 0;
};

}  // namespace

PirLookup::Sizes PirLookup::MessageSizes(uint64_t buckets, size_t bucket_bytes,
                                         uint64_t reads) const {
  const Partitions partitions = Split(buckets, reads);
  const uint64_t queries = partitions.count() * partitions.QueriesEach(reads);
  const Sizes one = SizesFor(partitions, bucket_bytes);
  return {sizeof(Block) + queries * one.query, queries * one.answer};
}

std::unique_ptr<TableReader> PirLookup::NewTableReader(const Session& session,
                                                       CuckooShape shape) const {
  return std::make_unique<PartitionReader>(*this, session, shape);
}

void PirLookup::AnswerAll(const Records& table, uint64_t reads, ByteView queries,
                          std::span<uint8_t> answers, size_t threads) const {
  const Partitions partitions = Split(table.size(), reads);
  const Tree tree(ToBlock(queries.first(sizeof(Block)), "a tree's key"));
  const ByteView list = queries.subspan(sizeof(Block));
  ParallelFor(threads, partitions.count(), [&](size_t begin, size_t end) {
    for (size_t p = begin; p < end; ++p) {
      Answer(partitions, partitions.Of(table, p), tree, Share(list, partitions.count(), p),
             Share(answers, partitions.count(), p));
    }
  });
}

}  // namespace upsi
