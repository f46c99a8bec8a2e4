#include "psi/oprf_database.h"

#include <algorithm>

#include "core/random.h"
#include "core/secret.h"
#include "psi/encryptor.h"
#include "psi/filter_set.h"
#include "psi/oprf_parties.h"

namespace upsi {
namespace {

class OprfDatabase final : public Database, public UpdatableDatabase, public MirroredDatabase {
 public:
  OprfDatabase(const Protocol& protocol, const ItemSet& items, Meter& meter,
               const EncryptOptions& options, Bytes key)
      : protocol_(protocol), key_(std::move(key)) {
    Encryptor encryptor(protocol, *key_, items.size(), meter, options);
    for (const uint64_t count : CountByRegion(regions(), items)) {
      const auto fill = [&](Filter& filter) { encryptor.Fill(filter, items, filters_.size()); };
      filters_.push_back(std::make_unique<ServedFilter>(protocol, count + options.padding, fill));
    }
  }

  OprfDatabase(const Protocol& protocol, Channel& file)
      : protocol_(protocol), key_(ReceiveKey(file)) {
    while (filters_.size() < regions().list().size()) {
      filters_.push_back(std::make_unique<ServedFilter>(protocol, file));
    }
  }

  void Save(Channel& file) const override {
    file.Send(uint64_t{key_->size()});
    file.Send(*key_);
    for (const auto& filter : filters_) filter->versioned().Save(file);
  }

  std::unique_ptr<PsiServer> NewServer() const override {
    return NewOprfServer(protocol_, *key_, filters_);
  }

  void Preprocess(Meter& meter, size_t threads) override {
    for (const auto& filter : filters_) filter->Preprocess(meter, threads);
  }

  void Mirror(Channel& second_server) const override {
    const auto& lookup = AsInterface<const MirroredLookup>(protocol_.lookup());
    second_server.Send(uint64_t{filters_.size()});
    for (const auto& filter : filters_) lookup.Mirror(filter->versioned(), second_server);
  }

  void Apply(const SetChange& change, Meter& meter, size_t threads) override {
    FilterSetOf(protocol_)->Apply(change, *key_, filters_, meter, threads);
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
    if (!regions().is_split()) return filters_[0]->versioned().Facts();
    std::map<std::string, uint64_t> facts;
    for (size_t region = 0; region < filters_.size(); ++region) {
      for (const auto& [name, count] : filters_[region]->versioned().Facts()) {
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
      const VersionedFilter& each = filters_[i]->versioned();
      chosen.push_back({&each.filter(), each.state().items, each.FalsePositiveRate()});
    }
    return chosen;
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
        "override PlainValues; in C or Rust, make each code path agree with the portable one)");
  }
  return values;
}

std::unique_ptr<Database> LoadOprfDatabase(const Protocol& protocol, Channel& file) {
  return std::make_unique<OprfDatabase>(protocol, file);
}

}  // namespace upsi
