// Parts with one planted fault at a time, which verification must find. The OPRF is not oblivious.

#include <chrono>
#include <thread>

#include "filter/filter.h"
#include "plugin/plugin.h"

namespace upsi {
namespace {

Block PrfValue(Block key, Block item) { return Sha256().Add(key).Add(item).FinishBlock(); }

// With `bad_lane` below 128, that lane is wrong in a batch as large as only a server's setup has.
class Prf final : public BulkPrf {
 public:
  Prf(ByteView key, uint64_t bad_lane) : key_(KeyAs<Block>(key)), bad_lane_(bad_lane) {}

  void Evaluate(std::span<const Block> items, std::span<Block> values) const override {
    for (size_t i = 0; i < items.size(); ++i) {
      values[i] = PrfValue(key_, items[i]);
      if (i % 128 == bad_lane_) values[i] = PrfValue(key_, values[i]);
    }
  }

 private:
  Block key_;
  uint64_t bad_lane_;
};

class Server final : public OprfServer {
 public:
  explicit Server(ByteView key) : key_(KeyAs<Block>(key)) {}

  void Base(const Session& /*session*/, size_t capacity) override { capacity_ = capacity; }

  void Online(const Session& session) override {
    std::vector<Block> items = ReceiveAtMost<Block>(session.channel, capacity_);
    for (Block& item : items) item = PrfValue(key_, item);
    session.channel.Send(items);
  }

 private:
  Block key_;
  size_t capacity_ = 0;
};

class Client final : public OprfClient {
 public:
  void Base(const Session& /*session*/, size_t /*capacity*/) override {}

  std::vector<Block> Online(const Session& session, std::span<const Block> items) override {
    std::vector<Block> values(items.begin(), items.end());
    session.channel.Send(values);
    session.channel.Receive(values);
    return values;
  }
};

class Planted final : public Oprf {
 public:
  explicit Planted(const Settings& settings)
      : fault_(settings.Choice("fault")), lane_(settings.Integer("lane")) {}

  Bytes NewKey() const override { return ToBytes(RandomBlock()); }

  Bytes Plain(ByteView key, ByteView input) const override {
    const Block used = fault_ == "other-prf" ? Block{} : KeyAs<Block>(key);
    return ToBytes(PrfValue(used, ToBlock(input, "the input")));
  }

  std::unique_ptr<BulkPrf> NewBulkPrf(ByteView key, uint64_t count, size_t) const override {
    return std::make_unique<Prf>(key, fault_ == "lane" && count > 1024 ? lane_ : 128);
  }

  std::unique_ptr<OprfServer> NewServer(ByteView key, const OtExtension*) const override {
    PauseIf("slow-server");
    return std::make_unique<Server>(key);
  }

  std::unique_ptr<OprfClient> NewClient(const OtExtension*) const override {
    PauseIf("slow-client");
    return std::make_unique<Client>();
  }

 private:
  void PauseIf(const std::string& fault) const {
    if (fault_ == fault) std::this_thread::sleep_for(std::chrono::milliseconds(300));
  }

  std::string fault_;
  uint64_t lane_;
};

const Registration<Oprf, Planted> kOprf({
    .name = "planted",
    .summary = "for tests",
    .offers = {"server-key"},
    .parameters = {{"fault", "what is wrong with it", "none"},
                   {"lane", "the wrong lane", uint64_t{0}, 0, 127}},
});

// A cuckoo filter with a rate of 2^-12 that claims 2^-30.
class Understated final : public FilterScheme {
 public:
  explicit Understated(const Settings& /*settings*/)
      : cuckoo_(Registry<FilterScheme>().at("cuckoo").make(RealSettings())) {}

  FilterPlan PlanHolding(FilterSize size, uint64_t items) const override {
    FilterPlan plan = cuckoo_->PlanHolding(size, items);
    plan.false_positive_rate = 0x1p-30;
    return plan;
  }

  std::unique_ptr<Filter> NewOfSize(FilterSize size) const override {
    return cuckoo_->NewOfSize(size);
  }

 private:
  // At two items a bucket, each lookup compares four tags.
  static Settings RealSettings() {
    Settings settings;
    for (const Parameter& each : Registry<FilterScheme>().at("cuckoo").info.parameters) {
      settings.values[each.name] = each.default_value;
    }
    settings.values["tag_bits"] = uint64_t{14};
    return settings;
  }

  std::unique_ptr<FilterScheme> cuckoo_;
};

const Registration<FilterScheme, Understated> kFilter({
    .name = "understated",
    .summary = "for tests",
    .offers = {"filter"},
});

}  // namespace
}  // namespace upsi
