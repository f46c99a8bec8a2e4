#include "psi/oprf_database.h"

#include <algorithm>
#include <mutex>

#include "core/aes.h"
#include "core/parallel.h"
#include "core/random.h"
#include "psi/making_clock.h"
#include "psi/oprf_server.h"

namespace upsi {
namespace {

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

// Turns about `count` items into PRF values, and keeps the timers of that work.
class Encryptor {
 public:
  Encryptor(const Protocol& protocol, ByteView key, uint64_t count, Meter& meter,
            const EncryptOptions& options)
      : regions_(protocol.options().regions), meter_(meter), options_(options), count_(count) {
    const ScopedTimer timer(meter, "encrypt");
    prf_ = protocol.oprf().NewBulkPrf(key, count, options.threads);
  }

  void Encrypt(std::span<Block> items) {
    const ScopedTimer timer(meter_, "encrypt");
    ParallelFor(options_.threads, items.size(), [&](size_t begin, size_t end) {
      const std::span<Block> share = items.subspan(begin, end - begin);
      prf_->Evaluate(share, share);
    });
  }

  // Inserts the values of the region's items, and then the padding.
  void Fill(Filter& filter, const ItemSet& items, size_t region) {
    const auto read = [&](uint64_t first, std::span<Block> piece) {
      items.Read(first, piece);
      if (!regions_.is_split()) return piece;
      const auto is_foreign = [&](Block item) { return regions_.Of(item) != region; };
      return std::span(piece.begin(), std::remove_if(piece.begin(), piece.end(), is_foreign));
    };
    Insert(filter, items.size(), read,
           [&](std::span<Block> piece) { prf_->Evaluate(piece, piece); });
    const AesKey padding_key = ExpandAesKey(RandomBlock());
    const auto draw = [&](uint64_t first, std::span<Block> piece) {
      AesCounter(padding_key, first, piece);
      return piece;
    };
    Insert(filter, options_.padding, draw, [](std::span<Block> /*piece*/) {});
    const ScopedTimer timer(meter_, "insert");
    filter.Seal(options_.threads);
  }

 private:
  // The filter makes the values on all threads at once.
  template <class Read, class Encrypt>
  void Insert(Filter& filter, uint64_t positions, const Read& read, const Encrypt& encrypt) {
    if (positions == 0) return;
    MakingClock clock;
    const auto make = [&](uint64_t first, std::span<Block> space) {
      const std::span<Block> values = clock.Make([&] { return read(first, space); }, encrypt);
      Count(values.size());
      return values;
    };
    filter.InsertAll({positions, make}, options_.threads);
    clock.AddTo(meter_);
  }

  void Count(size_t values) {
    if (values == 0) return;
    const std::scoped_lock lock(mutex_);
    done_ += values;
    options_.progress(static_cast<double>(done_) / static_cast<double>(count_ + options_.padding));
  }

  const Regions& regions_;
  Meter& meter_;
  EncryptOptions options_;
  uint64_t count_;
  std::mutex mutex_;
  uint64_t done_ = 0;
  std::unique_ptr<BulkPrf> prf_;
};

class OprfDatabase final : public Database {
 public:
  OprfDatabase(const Protocol& protocol, const ItemSet& items, Meter& meter,
               const EncryptOptions& options, Bytes key)
      : protocol_(protocol), key_(std::move(key)) {
    Encryptor encryptor(protocol, *key_, items.size(), meter, options);
    for (const uint64_t count : CountByRegion(regions(), items)) {
      const auto fill = [&](Filter& filter) { encryptor.Fill(filter, items, filters_.size()); };
      filters_.push_back(
          std::make_unique<VersionedFilter>(protocol.filter(), count + options.padding, fill));
    }
  }

  OprfDatabase(const Protocol& protocol, Channel& file)
      : protocol_(protocol), key_(ReceiveKey(file)) {
    while (filters_.size() < regions().list().size()) {
      filters_.push_back(std::make_unique<VersionedFilter>(protocol.filter(), file));
    }
  }

  void Save(Channel& file) const override {
    file.Send(uint64_t{key_->size()});
    file.Send(*key_);
    for (const auto& filter : filters_) filter->Save(file);
  }

  std::unique_ptr<PsiServer> NewServer() const override {
    return NewOprfServer(protocol_, *key_, filters_);
  }

  void Mirror(Channel& second_server) const override {
    second_server.Send(uint64_t{filters_.size()});
    for (const auto& filter : filters_) protocol_.lookup().Mirror(*filter, second_server);
  }

  void Apply(const SetChange& change, Meter& meter, size_t threads) override {
    if (protocol_.options().adds_filters) return AddFilters(change.inserted, meter, threads);
    std::vector<Changes> by_region(filters_.size());
    for (const Block item : change.erased) by_region.at(regions().Of(item)).erased.push_back(item);
    for (const Block item : change.inserted) {
      by_region.at(regions().Of(item)).inserted.push_back(item);
    }
    Encryptor encryptor(protocol_, *key_, change.erased.size() + change.inserted.size(), meter,
                        {.threads = threads});
    for (size_t region = 0; region < filters_.size(); ++region) {
      Changes& changes = by_region[region];
      encryptor.Encrypt(changes.erased);
      encryptor.Encrypt(changes.inserted);
      const uint64_t size =
          filters_[region]->state().items + changes.inserted.size() - changes.erased.size();
      const auto refill = [&](Filter& filter) {
        const uint64_t real = CountByRegion(regions(), *change.result)[region];
        Meter unused;
        Encryptor(protocol_, *key_, real, unused, {.threads = threads, .padding = size - real})
            .Fill(filter, *change.result, region);
      };
      const ScopedTimer timer(meter, "insert");
      if (protocol_.Offers("two-servers")) filters_[region]->KeepEdits(protocol_.options().batches);
      filters_[region]->Apply(changes, refill, threads);
    }
  }

  Bytes Key() const override { return *key_; }

  std::optional<double> FalsePositiveRate() const override {
    double rate = 0;
    for (const FilledFilter& filter : Chosen()) rate += (1 - rate) * filter.planned_rate;
    return rate;
  }

  std::optional<FilterCheck> CheckFilter(uint64_t lookups) const override {
    return CheckFilters(Chosen(), lookups);
  }

  std::map<std::string, uint64_t> Facts() const override {
    if (!regions().is_split()) return filters_[0]->Facts();
    std::map<std::string, uint64_t> facts;
    for (size_t region = 0; region < filters_.size(); ++region) {
      for (const auto& [name, count] : filters_[region]->Facts()) {
        facts[regions().list()[region].name + "." + name] = count;
      }
    }
    return facts;
  }

 private:
  // The filters in which the client looks each value up.
  std::vector<FilledFilter> Chosen() const {
    std::vector<FilledFilter> chosen;
    for (size_t i = 0; i < filters_.size(); ++i) {
      if (regions().is_split() && (regions().chosen() >> i & 1) == 0) continue;
      const VersionedFilter& each = *filters_[i];
      chosen.push_back({&each.filter(), each.state().items, each.FalsePositiveRate()});
    }
    return chosen;
  }

  // The additional update databases of Hetz et al., §4.3.
  void AddFilters(std::vector<Block> values, Meter& meter, size_t threads) {
    Encryptor(protocol_, *key_, values.size(), meter, {.threads = threads}).Encrypt(values);
    const ScopedTimer timer(meter, "insert");
    const uint64_t batches = protocol_.options().batches;
    for (uint64_t batch = 0; batch < batches; ++batch) {
      const std::span<const Block> some(values.data() + values.size() * batch / batches,
                                        values.data() + values.size() * (batch + 1) / batches);
      filters_.push_back(std::make_unique<VersionedFilter>(
          protocol_.filter(), some.size(), [&](Filter& filter) { filter.Insert(some, threads); }));
    }
  }

  static Bytes ReceiveKey(Channel& file) {
    constexpr uint64_t kLongestKey = uint64_t{1} << 20;
    uint64_t size = 0;
    file.Receive(size);
    if (size > kLongestKey) throw ProtocolError("the database's key is too long");
    Bytes key(size);
    file.Receive(key);
    return key;
  }

  const Regions& regions() const { return protocol_.options().regions; }

  const Protocol& protocol_;
  Secret<Bytes> key_;
  Filters filters_;
};

}  // namespace

std::unique_ptr<Database> EncryptOprfDatabase(const Protocol& protocol, const ItemSet& items,
                                              Meter& meter, const EncryptOptions& options,
                                              std::optional<Bytes> key) {
  return std::make_unique<OprfDatabase>(protocol, items, meter, options,
                                        key ? std::move(*key) : protocol.oprf().NewKey());
}

std::vector<Block> ExpectedOprfValues(const Protocol& protocol, ByteView key,
                                      std::span<const Block> items, size_t threads) {
  std::vector<Block> values(items.begin(), items.end());
  Meter unused;
  Encryptor(protocol, key, values.size(), unused, {.threads = threads}).Encrypt(values);

  // The plain PRF may be slow, so each run compares only a few values, chosen afresh.
  constexpr size_t kCompared = 4;
  SystemGenerator random;
  std::vector<Block> some_items, some_values;
  while (some_items.size() < std::min(kCompared, items.size())) {
    const uint64_t at = random.Below(items.size());
    some_items.push_back(items[at]);
    some_values.push_back(values[at]);
  }
  if (protocol.oprf().PlainValues(key, some_items) != some_values) {
    throw std::runtime_error(
        "the OPRF's BulkPrf disagrees with its plain PRF (if Plain writes a value in another form, "
        "override PlainValues)");
  }
  return values;
}

std::unique_ptr<Database> LoadOprfDatabase(const Protocol& protocol, Channel& file) {
  return std::make_unique<OprfDatabase>(protocol, file);
}

}  // namespace upsi
