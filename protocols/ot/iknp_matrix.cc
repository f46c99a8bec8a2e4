#include "ot/iknp_matrix.h"

#include <algorithm>

#include "core/aes.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/transpose.h"

namespace upsi {
namespace {

void Expand(Block seed, std::span<Block> output) {
  const Secret<AesKey> key(ExpandAesKey(seed));
  AesCounter(*key, 0, output);
}

}  // namespace

Buffer<Block> OtMatrix::Rows(const Session& session, size_t blocks) const {
  return RowsInto(session, Buffer<Block>(kBlockBits * blocks));
}

Buffer<Block> OtMatrix::RowsInto(const Session& session, Buffer<Block> rows) const {
  const ScopedTimer timer(session.meter, "ot_extension");
  ParallelFor(session.threads, rows.size() / kBlockBits, [&](size_t begin, size_t end) {
    ColumnsToRows(&blocks_[begin], height_,
                  rows.Slice(kBlockBits * begin, kBlockBits * (end - begin)));
  });
  return rows;
}

ReceiverMatrices MakeReceiverMatrices(const Session& session, const BaseOtSent& base,
                                      std::span<const Block> choices) {
  const ScopedTimer timer(session.meter, "ot_extension");
  ReceiverMatrices matrices = {OtMatrix(choices.size()), OtMatrix(choices.size())};
  ParallelFor(session.threads, kBlockBits, [&](size_t begin, size_t end) {
    for (size_t j = begin; j < end; ++j) {
      const std::span<Block> t = matrices.t.column(j), u = matrices.u.column(j);
      Expand((*base.keys)[j][0], t);
      Expand((*base.keys)[j][1], u);
      for (size_t i = 0; i < choices.size(); ++i) u[i] ^= t[i] ^ choices[i];
    }
  });
  return matrices;
}

OtMatrix MakeSenderMatrix(const Session& session, const BaseOtReceived& base, Block delta,
                          OtMatrix u) {
  const ScopedTimer timer(session.meter, "ot_extension");
  ParallelFor(session.threads, kBlockBits, [&](size_t begin, size_t end) {
    Buffer<Block> pad(u.height());
    for (size_t j = begin; j < end; ++j) {
      const std::span<Block> column = u.column(j);
      const uint64_t bit = delta.Bit(j);
      Expand((*base.keys)[j], pad);
      for (size_t i = 0; i < column.size(); ++i) column[i] = pad[i] ^ column[i].Times(bit);
    }
  });
  return u;
}

Secret<std::vector<Block>> RandomChoices(size_t blocks) {
  Secret<std::vector<Block>> choices;
  choices->resize(blocks);
  FillRandom(AsBytes(*choices));
  return choices;
}

Traffic MatrixTraffic(size_t height) { return {.to_server = kBlockBits * height * sizeof(Block)}; }

}  // namespace upsi
