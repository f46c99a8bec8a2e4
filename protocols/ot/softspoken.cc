#include "ot/softspoken.h"

#include <algorithm>

#include "core/parallel.h"
#include "ot/all_but_one.h"
#include "ot/kos.h"
#include "ot/on_base_ots.h"
#include "ot/small_vole.h"

namespace upsi::softspoken {
namespace {

Secret<std::vector<AesKey>> ExpandTree(const all_but_one::Seeds& seeds, size_t k, size_t n) {
  Secret<std::vector<AesKey>> keys(std::vector<AesKey>(size_t{1} << k));
  std::ranges::transform(std::span(*seeds).subspan(n << k, keys->size()), keys->begin(),
                         [](Block seed) { return ExpandAesKey(seed); });
  return keys;
}

// Makes the system supply the pages of a new buffer now, and not at their first use.
void TouchPages(std::span<Block> blocks, size_t threads) {
  constexpr size_t kPage = 4096 / sizeof(Block);
  ParallelFor(threads, DivideRoundingUp(blocks.size(), kPage), [&](size_t begin, size_t end) {
    for (size_t page = begin; page < end; ++page) blocks[page * kPage] = {};
  });
}

// Writes q, and returns whether the trees are consistent.
bool MakeSenderSide(const BaseOtReceived& base, Block delta, size_t k, Message& message,
                    OtMatrix& q, size_t threads) {
  const all_but_one::Punctured trees = all_but_one::Puncture(base, delta, k, message.trees());
  const std::vector<Block> zero(q.height());
  ParallelFor(threads, kBlockBits / k, [&](size_t begin, size_t end) {
    for (size_t n = begin; n < end; ++n) {
      const uint64_t bits = (n * k < 64 ? delta.low : delta.high) >> (n * k % 64);
      const std::span<const Block> c = n == 0 ? std::span(zero) : message.correction(n);
      UPSI_KERNEL(VoleOfAllButOne)(*ExpandTree(trees.seeds, k, n), bits, c, q.column(n * k).data());
    }
  });
  return trees.consistent;
}

class SoftSpoken final : public ExtensionOnBaseOts {
 public:
  explicit SoftSpoken(const Settings& settings)
      : ExtensionOnBaseOts(settings), k_(FieldBits(settings)) {}

  CorrelatedOtsSent SendFrom(const Session& session, const BaseOtReceived& base, size_t blocks,
                             Block delta) const override {
    Message message(k_, blocks + 1);
    OtMatrix q(blocks + 1);
    Buffer<Block> rows(kBlockBits * blocks);
    // The sender gets its memory while the receiver computes the message.
    session.channel.Flush();
    {
      const ScopedTimer timer(session.meter, "ot_extension");
      for (const std::span<Block> buffer : {message.all(), q.all(), std::span<Block>(rows)}) {
        TouchPages(buffer, session.threads);
      }
    }
    session.channel.Receive(message.all());
    const bool trees_are_consistent = [&] {
      const ScopedTimer timer(session.meter, "ot_extension");
      return MakeSenderSide(base, delta, k_, message, q, session.threads);
    }();
    kos::Proof proof;
    session.channel.Receive(proof);
    const bool vole_is_consistent = kos::Timed(session, [&] {
      return kos::Verify(kos::FastestMultiplier(), message.Challenges(base.transcript), proof, q,
                         delta, session.threads);
    });
    if (!trees_are_consistent || !vole_is_consistent) throw ProtocolError(kos::kFailedCheck);
    return {q.RowsInto(session, std::move(rows)), base.transcript};
  }

  CorrelatedOtsReceived ReceiveFrom(const Session& session, const BaseOtSent& base,
                                    size_t blocks) const override {
    ReceiverSide side = [&] {
      const ScopedTimer timer(session.meter, "ot_extension");
      return MakeReceiverSide(base, k_, blocks + 1, session.threads);
    }();
    session.channel.Send(side.message.all());
    session.channel.Send(kos::Timed(session, [&] {
      return kos::Prove(kos::FastestMultiplier(), side.message.Challenges(base.transcript), *side.x,
                        side.t, session.threads);
    }));
    session.channel.Flush();
    return {side.t.Rows(session, blocks), Secret(std::vector(side.x->begin(), side.x->end() - 1)),
            base.transcript};
  }

  Traffic TrafficAfterBaseOts(size_t blocks) const override {
    return {.to_server = Message::Blocks(k_, blocks + 1) * sizeof(Block) + sizeof(kos::Proof)};
  }

 private:
  size_t k_;
};

const Registration<OtExtension, SoftSpoken> kRegistration(ExtensionOnBaseOts::Describe({
    .name = "softspoken",
    .summary = "Roy's SoftSpokenOT, with both consistency checks: fewer bytes for more AES",
    .client_security = Security::kMalicious,
    .offers = {"ot"},
    .parameters = {FieldBitsParameter()},
    .hardness = RestsOnAes(),
    .server_security = Security::kMalicious,
}));

}  // namespace

Message::Message(size_t k, size_t height)
    : tree_blocks_(all_but_one::MessageBlocks(k)), height_(height), blocks_(Blocks(k, height)) {}

size_t Message::Blocks(size_t k, size_t height) {
  return all_but_one::MessageBlocks(k) + (kBlockBits / k - 1) * height;
}

std::vector<Block> Message::Challenges(const Digest& base_transcript) const {
  return kos::ChallengesFrom(Sha256()
                                 .Add(std::string_view("upsi SoftSpoken challenge"))
                                 .Add(base_transcript)
                                 .Add(std::span<const Block>(blocks_))
                                 .FinishBlock(),
                             height_);
}

ReceiverSide MakeReceiverSide(const BaseOtSent& base, size_t k, size_t height, size_t threads) {
  ReceiverSide side = {Message(k, height), Secret(std::vector<Block>(height)), OtMatrix(height)};
  const all_but_one::Seeds seeds = all_but_one::Build(base, k, side.message.trees());
  const auto vole = [&](size_t n, std::span<Block> u) {
    UPSI_KERNEL(VoleOfAll)(*ExpandTree(seeds, k, n), u, side.t.column(n * k).data());
  };
  const std::span<Block> x = *side.x;
  vole(0, x);
  ParallelFor(threads, kBlockBits / k - 1, [&](size_t begin, size_t end) {
    for (size_t n = begin + 1; n <= end; ++n) {
      const std::span<Block> c = side.message.correction(n);
      vole(n, c);
      for (size_t i = 0; i < height; ++i) c[i] ^= x[i];
    }
  });
  return side;
}

}  // namespace upsi::softspoken
