// The Naor-Reingold PRF by OT, in any NrGroup: Figure 2 of Kales et al., which is §4.3.3 of Senker.
// For item i and each of its bits j:
//
//   Server, key a_0 … a_128                              Client, item y
//   Base     r0, r1               ◀── random OT ──▶      c random, r_c
//   Online                        ◀── b ──               b = c ⊕ y[j]
//            r = r_b
//            m = r_{1-b} ⊕ r·a_j  ── m ──▶               R = r_c ⊕ y[j]·m, which is r·a_j^{y[j]}
//            h = g^(a_0 / Π r)    ── h ──▶               F(y) = h^(Π R)
//
// With transfer=plain it is Figure 3 of Kiss et al., where r owes nothing to the OTs:
//
//   Base     r0, r1               ◀── random OT ──▶      c random, r_c
//            r random
//            h = g^(a_0 / Π r)    ── h ──▶
//   Online                        ◀── b ──               b = c ⊕ y[j]
//            m0 = r_b ⊕ r
//            m1 = r_{1-b} ⊕ r·a_j ── m0, m1 ──▶          R = r_c ⊕ m_y[j], and F(y) = h^(Π R)
//
// Their key has two factors for each bit. Put a_0 = Π a_j^0 and a_j = a_j^1 / a_j^0: the function
// is then the same, and so is the distribution of every message.
#pragma once

#include <memory>

#include "oprf/corrections.h"
#include "oprf/naor_reingold.h"

namespace upsi {

class NrOprf : public Oprf {
 public:
  // A subclass's own parameters, and those that the constructor reads.
  static std::vector<Parameter> Parameters(std::vector<Parameter> own = {});

  void LoadConstants() override;
  Bytes NewKey() const override { return NrKey::Random(); }
  Bytes Plain(ByteView key, ByteView input) const override;
  std::vector<Block> PlainValues(ByteView key, std::span<const Block> items) const override;
  std::unique_ptr<BulkPrf> NewBulkPrf(ByteView key, uint64_t count, size_t threads) const override;
  std::unique_ptr<OprfServer> NewServer(ByteView key, const OtExtension* ot) const override;
  std::unique_ptr<OprfClient> NewClient(const OtExtension* ot) const override;
  OprfCost ExpectedCost(uint64_t server_size, uint64_t client_size) const override;
  std::vector<std::string> Caveats() const override;

 protected:
  NrOprf(const Settings& settings, std::unique_ptr<NrGroup> group);

 private:
  std::unique_ptr<NrGroup> group_;
  Transfer transfer_;
  bool use_tables_;
};

}  // namespace upsi
