// The PSI of Kolesnikov, Kumaresan, Rosulek and Trieu (CCS 2016), for semi-honest parties with
// distinct pseudorandom values. It widens the IKNP matrix to 512 columns, and C is a random code.
//
//   Server, with the base OTs' choices Δ             Client, with x_i cuckoo-hashed to slot i
//                                    ◀── u_i ──      u_i = t_i ⊕ v_i ⊕ C(x_i)
//   q_i = t_i ⊕ (C(x_i) ∧ Δ)
//   for each way, the sorted list of
//   H(i, q_i ⊕ (C(y) ∧ Δ)), i the slot of y   ──▶    looks for H(i, t_i)
//
// The base OTs serve one intersection.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "core/part.h"
#include "ot/base_ot.h"

namespace upsi {

inline constexpr size_t kKkrtBlocks = 4;

class KkrtServer {
 public:
  explicit KkrtServer(const Session& session);  // Runs the base OTs.

  void Intersect(const Session& session, std::span<const Block> values, uint64_t client_values) &&;

 private:
  Secret<std::array<Block, kKkrtBlocks>> delta_;
  std::vector<BaseOtReceived> base_;
};

class KkrtClient {
 public:
  explicit KkrtClient(const Session& session);  // Runs the base OTs.

  // For each value, whether the server has it. The chance of any false positive is under 2^-40.
  std::vector<bool> Intersect(const Session& session, std::span<const Block> values,
                              uint64_t server_values) &&;

 private:
  std::vector<BaseOtSent> base_;
};

Traffic ExpectedKkrtBase();
Traffic ExpectedKkrtTraffic(uint64_t server_values, uint64_t client_values);

}  // namespace upsi
