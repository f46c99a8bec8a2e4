#include "drivers/pir_psi_query.h"

#include <numeric>

#include "core/aes.h"
#include "core/parallel.h"
#include "filter/pieces.h"
#include "psi/options.h"

namespace upsi {
namespace {

constexpr size_t kWays = ThreeWayShape::kWays;

uint64_t BinsFor(double c, uint64_t reads) {
  const uint64_t log = std::max<uint64_t>(std::bit_width(reads), 2) - 1;
  return static_cast<uint64_t>(c * static_cast<double>(reads) / static_cast<double>(log));
}

// What the client and the second server expand their seed into.
struct Masks {
  Masks(Block seed, uint64_t count) : r(count), s(count), p(count), rho(count) {
    const Secret<AesKey> key(ExpandAesKey(seed));
    Buffer<Block> draws(count);
    uint64_t counter = 0;
    for (Buffer<Block>* list : {&r, &s, &p, &draws}) AesCounter(*key, counter++ * count, *list);
    // Not std::shuffle, which differs from library to library.
    std::iota(rho.begin(), rho.end(), 0);
    for (uint64_t i = 1; i < count; ++i) {
      std::swap(rho[i], rho[(Uint128{draws[i].high} << 64 | draws[i].low) % (i + 1)]);
    }
  }

  Buffer<Block> r, s, p;
  std::vector<uint32_t> rho;
};

PirPsiPlan ReceivePlan(Channel& client, const PirPsiTable& table) {
  uint64_t values = 0;
  client.Receive(values);
  if (values > PhaseOptions::kMostItems) throw ProtocolError("bad query: too many values");
  return {table, values};
}

template <class T>
Buffer<T> ReceiveBuffer(Channel& channel, uint64_t size) {
  Buffer<T> buffer(size);  // Takes up memory as it comes.
  ReceiveInPieces(channel, AsBytes(buffer));
  return buffer;
}

// This server's shares of the slots that the keys ask for.
Buffer<Block> Scan(const Session& session, const PirPsiTable& table, const PirPsiPlan& plan,
                   ByteView slots, ByteView query) {
  const ScopedTimer timer(session.meter, "answer");
  const Tree tree(ToBlock(query.first(sizeof(Block)), "a tree's key"));
  const ByteView keys = query.subspan(sizeof(Block));
  const Records blocks = {slots, table.b * sizeof(Block)};
  const uint64_t key_bytes = plan.keys_each * plan.function.key_bytes();
  const uint64_t each = plan.keys_each * table.b;
  Buffer<Block> shares(plan.slots);
  ParallelFor(session.threads, plan.bins.count(), [&](size_t begin, size_t end) {
    for (size_t bin = begin; bin < end; ++bin) {
      plan.function.Scan(tree, plan.bins.Of(blocks, bin), keys.subspan(bin * key_bytes, key_bytes),
                         AsBytes(shares.Slice(bin * each, each)));
    }
  });
  return shares;
}

struct Request {
  std::array<Bytes, 2> keys;
  std::vector<uint32_t> pi;
};

Request MakeRequest(const PirPsiTable& table, const PirPsiPlan& plan,
                    std::span<const Block> values) {
  constexpr uint32_t kUnused = UINT32_MAX;
  Request request = {.keys = {}, .pi = std::vector<uint32_t>(plan.slots, kUnused)};
  std::vector<uint64_t> rows(plan.keys()), taken(plan.bins.count());
  for (uint32_t read = 0; read < plan.reads; ++read) {
    const uint64_t slot = table.shape.SlotOf(values[read / kWays], read % kWays);
    const uint64_t block = slot / table.b, bin = plan.bins.Holding(block);
    if (taken[bin] == plan.keys_each) throw ProtocolError(kScheduleOverflow);
    const uint64_t key = bin * plan.keys_each + taken[bin]++;
    rows[key] = block - plan.bins.First(bin);
    request.pi[key * table.b + slot % table.b] = read;
  }
  auto spare = static_cast<uint32_t>(plan.reads);
  for (uint32_t& place : request.pi) place = place == kUnused ? spare++ : place;

  const size_t bytes = plan.function.key_bytes();
  const Block tree_key = RandomBlock();
  const Tree tree(tree_key);
  request.keys.fill(Bytes(plan.query_bytes()));
  for (Bytes& query : request.keys) std::ranges::copy(AsBytes(tree_key), query.begin());
  SystemGenerator random;
  for (size_t key = 0; key < rows.size(); ++key) {
    const size_t at = sizeof(tree_key) + key * bytes;
    plan.function.MakeKeys(tree, rows[key], random,
                           {std::span(request.keys[0]).subspan(at, bytes),
                            std::span(request.keys[1]).subspan(at, bytes)});
  }
  return request;
}

}  // namespace

PirPsiPlan::PirPsiPlan(const PirPsiTable& table, uint64_t values)
    : reads(kWays * values),
      bins(table.blocks(), BinsFor(table.c, reads)),
      // Nobody reads the unused end of the last block.
      keys_each(bins.QueriesEach(reads, static_cast<double>(table.blocks() * table.b) /
                                            static_cast<double>(table.shape.slots()))),
      function(bins.rows()),
      slots(keys() * table.b) {
  if (slots >= UINT32_MAX) throw UsageError("pir-psi would fetch 2^32 slots: lower c or b");
}

Traffic PirPsiPlan::ExpectedTraffic() const {
  return ExpectedKkrtTraffic(slots, reads) +
         Traffic{.to_server = 2 * query_bytes() + slots * (sizeof(uint32_t) + sizeof(Block))};
}

std::vector<bool> AskPirPsi(const Session& session, const PirPsiTable& table, KkrtClient kkrt,
                            std::span<const Block> values) {
  const PirPsiPlan plan(table, values.size());
  Request request = MakeRequest(table, plan, values);
  const Secret<Block> seed(RandomBlock());
  for (const size_t server : {1, 0}) {
    Channel& channel = server == 0 ? session.channel : session.ThirdParty();
    channel.Send(uint64_t{values.size()});
    SendInPieces(channel, request.keys[server]);
    if (server == 1) channel.Send(*seed);
    channel.Flush();
  }

  const Masks masks(*seed, plan.slots);
  std::vector<uint32_t> undo_rho(plan.slots);
  for (uint32_t i = 0; i < plan.slots; ++i) undo_rho[masks.rho[i]] = i;
  std::vector<Block> pads(plan.slots);
  for (size_t i = 0; i < plan.slots; ++i) {
    pads[i] = masks.s[request.pi[i]] ^ masks.p[i];
    request.pi[i] = undo_rho[request.pi[i]];
  }
  SendInPieces(session.channel, AsBytes(request.pi));
  SendInPieces(session.channel, AsBytes(pads));

  std::vector<Block> masked(plan.reads);
  for (size_t i = 0; i < masked.size(); ++i) masked[i] = values[i / kWays] ^ masks.r[i];
  return std::move(kkrt).Intersect(session, masked, plan.slots);
}

void AnswerPirPsiFirst(const Session& session, const PirPsiTable& table, ByteView slots,
                       KkrtServer kkrt) {
  const PirPsiPlan plan = ReceivePlan(session.channel, table);
  const auto keys = ReceiveBuffer<uint8_t>(session.channel, plan.query_bytes());
  Buffer<Block> values = Scan(session, table, plan, slots, keys);
  const auto places = ReceiveBuffer<uint32_t>(session.channel, plan.slots);
  const auto pads = ReceiveBuffer<Block>(session.channel, plan.slots);
  const auto masks = ReceiveBuffer<Block>(session.ThirdParty(), plan.slots);
  const auto shares = ReceiveBuffer<Block>(session.ThirdParty(), plan.slots);
  for (size_t i = 0; i < plan.slots; ++i) {
    if (places[i] >= plan.slots) throw ProtocolError("bad query: a place is out of range");
    values[i] ^= shares[i] ^ pads[i] ^ masks[places[i]];
  }
  std::move(kkrt).Intersect(session, values, plan.reads);
}

void AnswerPirPsiSecond(const Session& session, const PirPsiTable& table, ByteView slots) {
  const PirPsiPlan plan = ReceivePlan(session.channel, table);
  const auto keys = ReceiveBuffer<uint8_t>(session.channel, plan.query_bytes());
  Secret<Block> seed;
  session.channel.Receive(*seed);
  Buffer<Block> shares = Scan(session, table, plan, slots, keys);

  Masks masks(*seed, plan.slots);
  SystemGenerator random;
  for (size_t i = 0; i < plan.reads; i += kWays) {
    std::shuffle(masks.r.begin() + i, masks.r.begin() + i + kWays, random);
  }
  Buffer<Block> shuffled(plan.slots);
  for (size_t i = 0; i < plan.slots; ++i) {
    shuffled[i] = masks.r[masks.rho[i]] ^ masks.s[masks.rho[i]];
    shares[i] ^= masks.p[i];
  }
  SendInPieces(session.ThirdParty(), AsBytes(shuffled));
  SendInPieces(session.ThirdParty(), AsBytes(shares));
  session.ThirdParty().Flush();
}

}  // namespace upsi
