#include "drivers/dh_client.h"

#include <fcntl.h>

#include "core/error.h"
#include "drivers/dh_set.h"
#include "oprf/dh_key.h"
#include "psi/optional_interfaces.h"

namespace upsi {
namespace {

// The online phase. β blinds every item and is never taken off, so there are no pads.
class DhBlindingClient final : public BlindingClient {
 public:
  explicit DhBlindingClient(const DhGroup& group)
      : BlindingClient(group.element_bytes(), 0),
        key_(std::make_unique<DhKey>(group, *Secret(group.RandomExponent()))) {}

  const DhKey& key() const { return *key_; }
  void SetKey(ByteView beta) { key_ = std::make_unique<DhKey>(key_->group(), beta); }

 private:
  void DrawPads(std::span<uint8_t> /*pads*/) const override {}
  bool IsPad(ByteView /*pad*/) const override { return true; }

  void Blind(Block item, ByteView /*pad*/, std::span<uint8_t> element) const override {
    key_->group().HashAndPower(key_->exponent(), AsBytes(item), element);
  }

  Block Unblind(std::span<uint8_t> element, ByteView /*pad*/) const override {
    key_->group().Check(element);
    return HashElement(element);
  }

  std::unique_ptr<DhKey> key_;
};

class DhPsiClient final : public PsiClient, public UpdatableClient, public StorableClient {
 public:
  DhPsiClient(const DhGroup& group, const FilterScheme& scheme, uint64_t largest_set)
      : group_(group), scheme_(scheme), largest_set_(largest_set), blinding_(group) {}

  void Base(const Session& session, size_t capacity) override { blinding_.Base(session, capacity); }

  void Setup(const Session& session) override {
    DhHeader header = {};
    session.channel.Receive(header);
    Build(session, header, {header.counts.inserted});
    for (const auto& [name, count] : filter().Facts()) session.meter.facts[name] = count;
  }

  std::vector<Block> Evaluate(const Session& session, std::span<const Block> items) override {
    return blinding_.Online(session, items);
  }

  std::vector<bool> Find(const Session& /*session*/, std::span<const Block> values) override {
    return filter().Contains(values);
  }

  void Update(const Session& session) override {
    RequireFilter();
    const FilterPlan plan = scheme_.PlanHolding(state_.size, state_.items);
    session.channel.Send(DhRequest{state_.version, plan.most_items, plan.can_erase ? 1U : 0U});
    DhHeader header = {};
    session.channel.Receive(header);
    const bool is_whole = header.from == DhHeader::kNothing;
    if (is_whole) {
      Build(session, header, state_.size);
    } else {
      Follow(session, header, plan);
    }
    session.meter.facts["update_downloads"] += is_whole ? 1 : 0;
    session.meter.facts["update_erased"] += header.counts.erased;
    session.meter.facts["update_inserted"] += is_whole ? 0 : header.counts.inserted;
  }

  Precomputation& precomputation() override { return blinding_; }

  Bytes Witness() const override {
    const ByteView beta = blinding_.key().exponent();
    return {beta.begin(), beta.end()};
  }

  void Save(Channel& file) const override {
    RequireFilter();
    file.Send(blinding_.key().exponent());
    file.Send(state_);
    Meter unused;
    filter_->Send(file, unused);
  }

  void Restore(Channel& file) override {
    Secret<Bytes> beta{Bytes(group_.exponent_bytes())};
    file.Receive(*beta);
    const FilterState state = ReceiveStateOfAnySize(scheme_, file);
    try {
      std::unique_ptr<Filter> filter = scheme_.NewOfSize(state.size);
      Meter unused;
      filter->Receive(file, unused);
      blinding_.SetKey(*beta);
      filter_ = std::move(filter);
      state_ = state;
    } catch (const UsageError& error) {
      throw ProtocolError(std::string("bad stored client: ") + error.what());
    }
  }

  std::optional<double> FalsePositiveRate() const override {
    return scheme_.PlanHolding(state_.size, state_.items).false_positive_rate;
  }

  std::optional<FilterCheck> CheckFilter(uint64_t lookups) const override {
    const FilledFilter filled = {
        &filter(), state_.items,
        scheme_.PlanHolding(state_.size, state_.items).false_positive_rate};
    return CheckFilters({&filled, 1}, lookups);
  }

  // This filter has never travelled, so only saving it tells its size.
  uint64_t StorageBytes() const override {
    if (!filter_) return group_.exponent_bytes();
    Channel nowhere(Descriptor(open("/dev/null", O_WRONLY | O_CLOEXEC)), "/dev/null", 0);
    Save(nowhere);
    return nowhere.TakeCounts().sent;
  }

 private:
  void RequireFilter() const {
    if (!filter_) throw UsageError("the client has no filter: it needs a setup phase first");
  }

  const Filter& filter() const {
    RequireFilter();
    return *filter_;
  }

  // Receives all of the elements before it raises any to β. Else a slow client would leave the
  // server waiting beyond any timeout, and the transfer would hide behind the timer.
  std::vector<Block> ReceiveValues(const Session& session, uint64_t count) const {
    const size_t size = group_.element_bytes();
    std::vector<Bytes> messages = ReceiveElements(session.channel, count, size);
    const ScopedTimer timer(session.meter, "encrypt");
    std::vector<Block> values(count);
    size_t first = 0;
    for (Bytes& message : messages) {
      ForEachElement(session.threads, message, size, [&](size_t i, std::span<uint8_t> element) {
        blinding_.key().Raise(element);
        values[first + i] = HashElement(element);
      });
      first += message.size() / size;
    }
    return values;
  }

  // A new filter for the whole set, of at least that size.
  void Build(const Session& session, const DhHeader& header, FilterSize size) {
    if (header.from != DhHeader::kNothing || header.counts.erased != 0) {
      throw ProtocolError("bad setup: the server sent changes in place of its set");
    }
    if (header.counts.inserted > largest_set_) {
      throw ProtocolError("bad set: the server announces " +
                          std::to_string(header.counts.inserted) + " items, where at most " +
                          std::to_string(largest_set_) + " were agreed");
    }
    const std::vector<Block> values = ReceiveValues(session, header.counts.inserted);
    const ScopedTimer timer(session.meter, "insert");
    size = scheme_.Grown(size, values.size());
    std::unique_ptr<Filter> filter = scheme_.NewOfSize(size);
    filter->Insert(values, session.threads);
    filter->Seal(session.threads);
    filter_ = std::move(filter);
    state_ = {header.to, size, values.size()};
  }

  void Follow(const Session& session, const DhHeader& header, const FilterPlan& plan) {
    const auto [erased, inserted] = header.counts;
    if (header.from != state_.version) {
      throw ProtocolError(
          "bad update: it starts from another version than the client's filter, "
          "which is at version " +
          std::to_string(state_.version.number));
    }
    if (erased > (plan.can_erase ? state_.items : 0) ||
        inserted > plan.most_items - (state_.items - erased)) {
      throw ProtocolError("bad update: it erases or inserts more than the filter can");
    }
    if (header.to.number <= header.from.number &&
        (header.to != header.from || erased + inserted > 0)) {
      throw ProtocolError("bad update: it does not lead to a later version");
    }
    const Changes changes = {ReceiveValues(session, erased), ReceiveValues(session, inserted)};
    const ScopedTimer timer(session.meter, "insert");
    if (!filter_->ApplyPacked(filter_->Pack(changes), header.counts, session.threads)) {
      throw ProtocolError("bad update: it erases what the filter does not hold");
    }
    state_.version = header.to;
    state_.items = state_.items - erased + inserted;
  }

  const DhGroup& group_;
  const FilterScheme& scheme_;
  uint64_t largest_set_;
  DhBlindingClient blinding_;
  FilterState state_;
  std::unique_ptr<Filter> filter_;
};

}  // namespace

std::unique_ptr<PsiClient> NewDhClient(const DhGroup& group, const FilterScheme& scheme,
                                       uint64_t largest_set) {
  return std::make_unique<DhPsiClient>(group, scheme, largest_set);
}

}  // namespace upsi
