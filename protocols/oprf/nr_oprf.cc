#include "oprf/nr_oprf.h"

#include <algorithm>

#include "core/error.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/sha256.h"
#include "oprf/nr_pads.h"
#include "oprf/stored.h"
#include "ot/random_ot.h"

namespace upsi {
namespace {

using p256::Scalars;

// Each Montgomery multiplication of two plain values loses a factor R. A product that starts from
// R^power gets that many back.
// Inlined into the initialisation of a static, GCC 12 for ARM64 drops the first store as dead.
[[gnu::noinline]] Uint256 PowerOfR(size_t power) {
  Uint256 result = {{1}};
  for (size_t i = 0; i < power; ++i) result = Scalars::ToMontgomery(result);
  return result;
}

// What both sides know.
struct NrParameters {
  const NrGroup& group;
  Transfer transfer;

  bool plain() const { return transfer == Transfer::kPlain; }

  // An item's answer is its 128 m, or its 128 m1 and then its 128 m0.
  size_t MessagesPerItem() const { return kBlockBits * MessagesPerOt(transfer); }

  // Those from number `begin` up to `end`.
  std::span<uint8_t> Elements(std::span<uint8_t> all, size_t begin, size_t end) const {
    return all.subspan(begin * group.element_bytes(), (end - begin) * group.element_bytes());
  }

  std::string Owner(const std::string& role) const {
    return "the Naor-Reingold " + role + " with transfer=" + NameOf(transfer) +
           " and elements of " + std::to_string(group.element_bytes()) + " bytes";
  }
};

class NrServer final : public OprfServer {
 public:
  NrServer(const NrParameters& form, ByteView key, const OtExtension& ot)
      : form_(form), key_(NrKey::Parse(key)), ot_(ot) {}

  void Base(const Session& session, size_t capacity) override {
    state_.reset();
    State state = {Secret(ExpandAesKey(RandomBlock())), {}, CorrectionReceiver(capacity)};
    {
      const ScopedTimer timer(session.meter, "ot");
      state.pads = SendRandomOts(session, ot_, capacity, kBlocksPerPad).pads;
    }
    for (size_t first = 0; form_.plain() && first < capacity; first += kItemsPerAnswer) {
      session.channel.Send(
          BlindGenerators(session, std::min(kItemsPerAnswer, capacity - first),
                          [&](size_t i) { return Product(*Blinds(state, first + i, {})); }));
      session.channel.Flush();
    }
    state_ = std::make_unique<State>(std::move(state));
  }

  void Online(const Session& session) override {
    if (!state_) throw ProtocolError("an online phase needs a base phase that succeeded");
    const CorrectionReceiver::Request request = state_->corrections.Receive(session.channel);
    Spend(request.bits.size());
    for (size_t done = 0; done < request.bits.size(); done += kItemsPerAnswer) {
      const size_t count = std::min(kItemsPerAnswer, request.bits.size() - done);
      std::vector<Uint256> m(count * form_.MessagesPerItem());
      const auto mask = [&](size_t i) {
        return MaskFactors(request.first + done + i, request.bits[done + i],
                           &m[i * form_.MessagesPerItem()]);
      };
      if (form_.plain()) {
        ParallelFor(session.threads, count, [&](size_t begin, size_t end) {
          for (size_t i = begin; i < end; ++i) mask(i);
        });
        session.channel.Send(m);
      } else {
        const Bytes h =
            BlindGenerators(session, count, [&](size_t i) { return Product(*mask(i)); });
        session.channel.Send(m);
        session.channel.Send(h);
      }
      session.channel.Flush();
    }
  }

  void Save(Channel& file) const override {
    if (!state_) throw UsageError("saving needs a base phase that succeeded");
    SaveHeading(file, form_.Owner("server"), state_->corrections.capacity());
    SaveAesKey(file, *state_->blind_key);
    for (const Buffer<Block>& pads : state_->pads) file.Send(pads);
  }

  void Restore(Channel& file, size_t capacity, size_t spent) override {
    state_.reset();
    CheckHeading(file, form_.Owner("server"), capacity, spent);
    State state = {RestoreAesKey(file), {}, CorrectionReceiver(capacity, spent)};
    for (Buffer<Block>& pads : state.pads) pads = RestoreBlocks(file, capacity * kPadBlocksPerItem);
    state_ = std::make_unique<State>(std::move(state));
  }

 private:
  using Factors = std::array<Uint256, kBlockBits>;

  struct State {
    Secret<AesKey> blind_key;           // The seed of all r in the plain form.
    std::array<Buffer<Block>, 2> pads;  // r0 and r1
    CorrectionReceiver corrections;
  };

  // One item's r. Only the correlated form looks at `b`.
  Secret<Factors> Blinds(const State& state, size_t item, Block b) const {
    Secret<Factors> r;
    if (form_.plain()) {
      Secret<std::array<Block, kPadBlocksPerItem>> random;
      AesCounter(*state.blind_key, item * kPadBlocksPerItem, *random);
      for (size_t j = 0; j < kBlockBits; ++j) (*r)[j] = PadToScalar(PadAt(*random, j));
    } else {
      for (size_t j = 0; j < kBlockBits; ++j) {
        (*r)[j] = PadToScalar(PadAt(state.pads[b.Bit(j)], item * kBlockBits + j));
      }
    }
    return r;
  }

  // Writes one item's answer, and returns its r.
  Secret<Factors> MaskFactors(size_t item, Block b, Uint256* m) const {
    Secret<Factors> r = Blinds(*state_, item, b);
    for (size_t j = 0; j < kBlockBits; ++j) {
      const size_t ot = item * kBlockBits + j;
      m[j] = PadAt(state_->pads[1 - b.Bit(j)], ot) ^ Scalars::Multiply((*r)[j], key_->factors[j]);
      if (form_.plain()) m[kBlockBits + j] = PadAt(state_->pads[b.Bit(j)], ot) ^ (*r)[j];
    }
    return r;
  }

  // Π r, in Montgomery form.
  static Uint256 Product(const Factors& r) {
    static const Uint256 kStart = PowerOfR(kBlockBits + 1);
    Uint256 product = kStart;
    for (const Uint256& factor : r) product = Scalars::Multiply(product, factor);
    return product;
  }

  // The h of `count` items, of which product(i) gives the Π r.
  template <class ProductOf>
  Bytes BlindGenerators(const Session& session, size_t count, const ProductOf& product) const {
    const ScopedTimer timer(session.meter, "blind");
    Bytes h(count * form_.group.element_bytes());
    ParallelFor(session.threads, count, [&](size_t begin, size_t end) {
      Secret<std::vector<Uint256>> exponents{std::vector<Uint256>(end - begin)};
      for (size_t i = begin; i < end; ++i) (*exponents)[i - begin] = product(i);
      Scalars::InvertAll(*exponents);
      for (Uint256& exponent : *exponents) exponent = Scalars::Multiply(key_->a0, exponent);
      form_.group.PowersOfGenerator(*exponents, form_.Elements(h, begin, end));
    });
    return h;
  }

  NrParameters form_;
  Secret<NrKey> key_;
  const OtExtension& ot_;
  std::unique_ptr<State> state_;
};

class NrClient final : public OprfClient {
 public:
  NrClient(const NrParameters& form, const OtExtension& ot) : form_(form), ot_(ot) {}

  void Base(const Session& session, size_t capacity) override {
    state_.reset();
    CorrelatedOtsReceived ots = ReceiveRandomOts(session, ot_, capacity, kBlocksPerPad);
    Bytes h = SpaceForGenerators(capacity);
    for (size_t first = 0; form_.plain() && first < capacity; first += kItemsPerAnswer) {
      session.channel.Receive(
          form_.Elements(h, first, std::min(capacity, first + kItemsPerAnswer)));
    }
    state_ = std::make_unique<State>(
        State{std::move(ots.rows), std::move(h), CorrectionSender(std::move(ots.choices))});
  }

  std::vector<Block> Online(const Session& session, std::span<const Block> items) override {
    if (!state_) throw UsageError("an online phase needs a base phase that succeeded");
    const size_t first = state_->corrections.Take(items.size());
    Spend(items.size());
    state_->corrections.Send(session.channel, first, items);
    std::vector<Block> values(items.size());
    for (size_t done = 0; done < items.size(); done += kItemsPerAnswer) {
      const size_t count = std::min(kItemsPerAnswer, items.size() - done);
      std::vector<Uint256> m(count * form_.MessagesPerItem());
      Bytes h(count * form_.group.element_bytes()), powers(h.size());
      session.channel.Receive(m);
      if (form_.plain()) {
        std::ranges::copy(form_.Elements(state_->h, first + done, first + done + count), h.begin());
      } else {
        session.channel.Receive(h);
      }
      const ScopedTimer timer(session.meter, "evaluate");
      ParallelFor(session.threads, count, [&](size_t begin, size_t end) {
        Secret<std::vector<Uint256>> exponents{std::vector<Uint256>(end - begin)};
        for (size_t i = begin; i < end; ++i) {
          (*exponents)[i - begin] =
              UnmaskProduct(first + done + i, items[done + i], &m[i * form_.MessagesPerItem()]);
        }
        form_.group.Powers(*exponents, form_.Elements(h, begin, end),
                           form_.Elements(powers, begin, end));
      });
      HashElements(powers, std::span(values).subspan(done, count));
    }
    return values;
  }

  void Save(Channel& file) const override {
    if (!state_) throw UsageError("saving needs a base phase that succeeded");
    SaveHeading(file, form_.Owner("client"), state_->corrections.capacity());
    file.Send(state_->pads);
    file.Send(state_->h);
    state_->corrections.Save(file);
  }

  // An h is checked when it is used, wherever it came from.
  void Restore(Channel& file, size_t capacity, size_t spent) override {
    state_.reset();
    CheckHeading(file, form_.Owner("client"), capacity, spent);
    Buffer<Block> pads = RestoreBlocks(file, capacity * kPadBlocksPerItem);
    Bytes h = SpaceForGenerators(capacity);
    file.Receive(h);
    state_ = std::make_unique<State>(
        State{std::move(pads), std::move(h), CorrectionSender::Restore(file, capacity, spent)});
  }

  uint64_t StorageBytes() const override {
    if (!state_) return 0;
    return AsBytes(state_->pads).size() + state_->h.size() + state_->corrections.StorageBytes();
  }

 private:
  struct State {
    Buffer<Block> pads;  // r_c
    Bytes h;             // In the plain form only.
    CorrectionSender corrections;
  };

  Bytes SpaceForGenerators(size_t capacity) const {
    return Bytes(form_.plain() ? capacity * form_.group.element_bytes() : 0);
  }

  // One item's Π R. Whether the client looks at an m depends on y, so refusing a bad one would show
  // that bit to the server. A value out of range is reduced, and a product of zero replaced.
  Uint256 UnmaskProduct(size_t item, Block y, const Uint256* m) const {
    static const Uint256 kStart = PowerOfR(kBlockBits);
    Uint256 product = kStart;
    for (size_t j = 0; j < kBlockBits; ++j) {
      const Uint256 pad = PadAt(state_->pads, item * kBlockBits + j);
      const Uint256 if_zero = form_.plain() ? pad ^ m[kBlockBits + j] : PadToScalar(pad);
      product = Scalars::Multiply(product, Select(y.Bit(j), if_zero, pad ^ m[j]));
    }
    return Select(static_cast<uint64_t>(product.IsZero()), product, {{1}});
  }

  NrParameters form_;
  const OtExtension& ot_;
  std::unique_ptr<State> state_;
};

}  // namespace

std::vector<Parameter> NrOprf::Parameters(std::vector<Parameter> own) {
  own.push_back({.name = "encrypt",
                 .help = "how the server encrypts its own set; tables is faster, and indexes "
                         "memory by secrets",
                 .default_value = "constant-time",
                 .choices = {"constant-time", "tables"},
                 .is_local = true});
  own.push_back(TransferParameter());
  return own;
}

NrOprf::NrOprf(const Settings& settings, std::unique_ptr<NrGroup> group)
    : group_(std::move(group)),
      transfer_(TransferOf(settings)),
      use_tables_(settings.Choice("encrypt") == "tables") {}

// OpenSSL and the group set themselves up on first use.
void NrOprf::LoadConstants() { Plain(NewKey(), ToBytes({})); }

Bytes NrOprf::Plain(ByteView key, ByteView input) const {
  const Uint256 exponent = NrKey::Parse(key).Exponent(ToBlock(input, "a Naor-Reingold input"));
  Bytes element(group_->element_bytes());
  group_->PowersOfGenerator({&exponent, 1}, element);
  return element;
}

std::vector<Block> NrOprf::PlainValues(ByteView key, std::span<const Block> items) const {
  return ValuesOf(
      items, [&](Block item) { return Sha256().Add(Plain(key, AsBytes(item))).FinishBlock(); });
}

std::unique_ptr<BulkPrf> NrOprf::NewBulkPrf(ByteView key, uint64_t count, size_t threads) const {
  const Secret<NrKey> parsed(NrKey::Parse(key));
  return use_tables_ ? NewTableNrPrf(*group_, *parsed, count, threads)
                     : NewConstantTimeNrPrf(*group_, *parsed);
}

std::unique_ptr<OprfServer> NrOprf::NewServer(ByteView key, const OtExtension* ot) const {
  return std::make_unique<NrServer>(NrParameters{*group_, transfer_}, key, *ot);
}

std::unique_ptr<OprfClient> NrOprf::NewClient(const OtExtension* ot) const {
  return std::make_unique<NrClient>(NrParameters{*group_, transfer_}, *ot);
}

OprfCost NrOprf::ExpectedCost(uint64_t server_size, uint64_t client_size) const {
  const uint64_t pads = client_size * kBlockBits * sizeof(Uint256);
  OprfCost cost = {.base = {},
                   .online = {.to_client = pads * MessagesPerOt(transfer_),
                              .to_server = client_size * sizeof(Block)},
                   .server_memory = 3 * pads + (use_tables_ ? group_->TableBytes(server_size) : 0),
                   .client_memory = 2 * pads};
  Traffic& with_generators = transfer_ == Transfer::kPlain ? cost.base : cost.online;
  with_generators.to_client += client_size * group_->element_bytes();
  return cost;
}

std::vector<std::string> NrOprf::Caveats() const {
  if (!use_tables_) return {};
  return {
      "The server's setup indexes tables by secrets, which a process on the same machine "
      "could observe; encrypt=constant-time does without them."};
}

}  // namespace upsi
