#pragma once

#include <memory>
#include <vector>

#include "session/endpoint.h"
#include "state/stored_client.h"

namespace upsi::session {

// The client of one run: call Run, and then read found().
class Client final : public Endpoint {
 public:
  // The items are distinct. Throws UsageError unless there are options.client_size of them.
  Client(const Protocol& protocol, const Options& options, std::vector<Block> items,
         Connector server, Connector second_server = {});

  // After the online phase, for each item: its PRF value, and whether the server's set holds it.
  // After Step::kRecheck, found() is for the changed set.
  const std::vector<Block>& values() const { return values_; }
  const std::vector<bool>& found() const { return found_; }

  // The driver's side of the client. Only after Step::kConnect.
  PsiClient& psi_client();

  // The size of the client's files, or 0 without stored state.
  uint64_t StoredBytes() const { return stored_ ? stored_->StoredBytes() : 0; }

 private:
  void Load() override;
  void Base(const Session& session) override;
  void Setup(const Session& session) override;
  void Evaluate(const Session& session) override;
  void Find(const Session& session) override;
  bool Overlap(const Streams& streams) override;
  void Update(const Session& session) override;
  bool FindAdded(const Session& session) override;
  void Store() override { stored_->Store(); }

  std::vector<Block> items_;
  // A run has one of these two.
  std::unique_ptr<StoredClient> stored_;
  std::unique_ptr<PsiClient> client_;
  std::vector<Block> values_;
  std::vector<bool> found_;
};

}  // namespace upsi::session
