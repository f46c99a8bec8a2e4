#include "drivers/kkrt.h"

#include <bit>

#include "core/aes.h"
#include "core/parallel.h"
#include "core/random.h"
#include "drivers/three_way_table.h"
#include "filter/pieces.h"
#include "ot/iknp_matrix.h"

namespace upsi {
namespace {

using Row = std::array<Block, kKkrtBlocks>;

size_t HashBytes(uint64_t server_values, uint64_t client_values) {
  return DivideRoundingUp(40 + std::bit_width(server_values * client_values), 8);
}

// Keyed by the base OTs' transcripts, so that it is random and new for each run.
template <class BaseOts>
std::vector<Row> Encode(const std::vector<BaseOts>& base, std::span<const Block> values) {
  std::vector<Row> words(values.size());
  std::vector<Block> column(values.size());
  for (size_t k = 0; k < kKkrtBlocks; ++k) {
    const Block key = Sha256().Add(std::string_view("code")).Add(base[k].transcript).FinishBlock();
    AesEncrypt(ExpandAesKey(key), values, column);
    for (size_t i = 0; i < values.size(); ++i) words[i][k] = column[i];
  }
  return words;
}

Block Truncated(const uint8_t* hash, size_t bytes) {
  Block block;
  std::memcpy(AsBytes(block).data(), hash, bytes);
  return block;
}

Block HashOf(Sha256& hash, uint64_t slot, const Row& row, size_t bytes) {
  return Truncated(hash.Add(slot).Add(row).Finish().data(), bytes);
}

}  // namespace

KkrtServer::KkrtServer(const Session& session) {
  FillRandom(AsBytes(*delta_));
  for (const Block choices : *delta_) base_.push_back(ReceiveBaseOts(session, choices));
}

void KkrtServer::Intersect(const Session& session, std::span<const Block> values,
                           uint64_t client_values) && {
  const ThreeWayShape shape(client_values);
  const size_t height = DivideRoundingUp(shape.slots(), kBlockBits);
  Buffer<Row> q(shape.slots());
  ReceiveInPieces(session.channel, AsBytes(q));
  for (size_t k = 0; k < kKkrtBlocks; ++k) {
    const Block delta = (*delta_)[k];
    const Buffer<Block> chosen =
        MakeSenderMatrix(session, base_[k], delta, OtMatrix(height)).Rows(session, height);
    for (size_t i = 0; i < q.size(); ++i) q[i][k] = chosen[i] ^ (q[i][k] & delta);
  }

  const std::vector<Row> words = Encode(base_, values);
  const size_t bytes = HashBytes(values.size(), client_values);
  std::vector<Block> hashes(values.size());
  Bytes list(values.size() * bytes);
  for (size_t way = 0; way < ThreeWayShape::kWays; ++way) {
    ParallelFor(session.threads, values.size(), [&](size_t begin, size_t end) {
      Sha256 hash;
      for (size_t i = begin; i < end; ++i) {
        const uint64_t slot = shape.SlotOf(values[i], way);
        Row row = q[slot];
        for (size_t k = 0; k < kKkrtBlocks; ++k) row[k] ^= words[i][k] & (*delta_)[k];
        hashes[i] = HashOf(hash, slot, row, bytes);
      }
    });
    std::ranges::sort(hashes);
    for (size_t i = 0; i < hashes.size(); ++i) std::memcpy(&list[i * bytes], &hashes[i], bytes);
    SendInPieces(session.channel, list);
  }
  session.channel.Flush();
}

KkrtClient::KkrtClient(const Session& session) {
  while (base_.size() < kKkrtBlocks) base_.push_back(SendBaseOts(session));
}

std::vector<bool> KkrtClient::Intersect(const Session& session, std::span<const Block> values,
                                        uint64_t server_values) && {
  const ThreeWayShape shape(values.size());
  std::vector<Block> table(shape.slots());
  shape.Insert(values, table);
  const size_t height = DivideRoundingUp(shape.slots(), kBlockBits);
  std::vector<Row> u = Encode(base_, table);
  Buffer<Row> t(shape.slots());
  for (size_t k = 0; k < kKkrtBlocks; ++k) {
    // With no choices, the second matrix is t ⊕ v.
    const auto [own, sum] = MakeReceiverMatrices(session, base_[k], std::vector<Block>(height));
    const Buffer<Block> own_rows = own.Rows(session, height), sum_rows = sum.Rows(session, height);
    for (size_t i = 0; i < u.size(); ++i) {
      t[i][k] = own_rows[i];
      u[i][k] ^= sum_rows[i];
    }
  }
  SendInPieces(session.channel, AsBytes(u));

  const size_t bytes = HashBytes(server_values, values.size());
  std::vector<bool> found(values.size());
  std::vector<Block> hashes(server_values);
  Bytes list(server_values * bytes);
  Sha256 hash;
  for (size_t way = 0; way < ThreeWayShape::kWays; ++way) {
    ReceiveInPieces(session.channel, list);
    for (size_t i = 0; i < hashes.size(); ++i) hashes[i] = Truncated(&list[i * bytes], bytes);
    if (!std::ranges::is_sorted(hashes)) throw ProtocolError("bad answer: its hashes are unsorted");
    for (size_t i = 0; i < values.size(); ++i) {
      const uint64_t slot = shape.SlotOf(values[i], way);
      if (table[slot] != values[i]) continue;
      found[i] = std::ranges::binary_search(hashes, HashOf(hash, slot, t[slot], bytes));
    }
  }
  return found;
}

Traffic ExpectedKkrtBase() {
  const Traffic one = MatrixTraffic(0);
  return {kKkrtBlocks * one.to_client, kKkrtBlocks * one.to_server};
}

Traffic ExpectedKkrtTraffic(uint64_t server_values, uint64_t client_values) {
  return {
      .to_client = ThreeWayShape::kWays * server_values * HashBytes(server_values, client_values),
      .to_server = ThreeWayShape(client_values).slots() * sizeof(Row)};
}

}  // namespace upsi
