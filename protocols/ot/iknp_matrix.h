// The matrix of Ishai, Kilian, Nissim and Petrank (CRYPTO 2003), which IKNP and KOS share. With G
// the PRG and x the choices, for each of the 128 columns j:
//
//   Sender, base OT key k[j][Δ_j]                Receiver, base OT keys k[j][0] and k[j][1]
//                                                t_j = G(k[j][0])
//                       ◀── u_j ──               u_j = t_j ⊕ G(k[j][1]) ⊕ x
//   q_j = G(k[j][Δ_j]) ⊕ Δ_j·u_j = t_j ⊕ Δ_j·x
//
// A call that takes a session sends nothing: it uses its threads, and adds to "ot_extension".
#pragma once

#include <span>

#include "core/buffer.h"
#include "core/part.h"
#include "ot/base_ot.h"

namespace upsi {

// 128 columns of `height` blocks each.
class OtMatrix {
 public:
  explicit OtMatrix(size_t height) : height_(height), blocks_(kBlockBits * height) {}

  size_t height() const { return height_; }
  std::span<Block> column(size_t j) { return blocks_.Slice(j * height_, height_); }
  std::span<const Block> column(size_t j) const { return blocks_.Slice(j * height_, height_); }
  std::span<Block> all() { return blocks_; }
  std::span<const Block> all() const { return blocks_; }

  // The first 128·blocks rows.
  Buffer<Block> Rows(const Session& session, size_t blocks) const;
  // As many of the first rows as `rows` has room for, a multiple of 128.
  Buffer<Block> RowsInto(const Session& session, Buffer<Block> rows) const;

 private:
  size_t height_;
  Buffer<Block> blocks_;
};

struct ReceiverMatrices {
  OtMatrix t;
  OtMatrix u;
};

ReceiverMatrices MakeReceiverMatrices(const Session& session, const BaseOtSent& base,
                                      std::span<const Block> choices);

// Turns u into q.
OtMatrix MakeSenderMatrix(const Session& session, const BaseOtReceived& base, Block delta,
                          OtMatrix u);

Secret<std::vector<Block>> RandomChoices(size_t blocks);

// Of u.
Traffic MatrixTraffic(size_t height);

}  // namespace upsi
