// INSECURE: the client sends its PRF values, and the server looks them up and sends a bit for each.
// The server can recognise any value, so this is only for a PRF that is public anyway.

#include "lookup/lookup.h"
#include "lookup/uploaded_values.h"

namespace upsi {
namespace {

class UploadServer final : public LookupServer {
 public:
  explicit UploadServer(const VersionedFilter& filter) : filter_(filter) {}

  void Setup(const Session& /*session*/) override {}
  void Update(const Session& /*session*/) override {}

  void Online(const Session& session) override { AnswerUpload(session, filter_.filter()); }

 private:
  const VersionedFilter& filter_;
};

class UploadClient final : public LookupClient {
 public:
  void Setup(const Session& /*session*/) override {}
  void Update(const Session& /*session*/) override {}
  void Save(Channel& /*stream*/) const override {}
  void Load(Channel& /*saved*/) override {}
  uint64_t StorageBytes() const override { return 0; }

  std::vector<bool> Online(const Session& session, std::span<const Block> values) override {
    return UploadValues(session.channel, values);
  }
};

class Upload final : public Lookup {
 public:
  explicit Upload(const Settings& /*settings*/) {}

  std::unique_ptr<LookupDatabase> NewDatabase(const VersionedFilter& filter) const override {
    return std::make_unique<PlainLookupDatabase<UploadServer>>(filter);
  }

  std::unique_ptr<LookupClient> NewClient(const FilterScheme& /*scheme*/,
                                          uint64_t /*server_size*/) const override {
    return std::make_unique<UploadClient>();
  }

  LookupCost ExpectedCost(const FilterPlan& /*plan*/, uint64_t client_size) const override {
    return {.setup = {}, .online = ExpectedUpload(client_size)};
  }

  Traffic ExpectedUpdate(const FilterPlan& /*plan*/, uint64_t /*changes*/) const override {
    return {};
  }
};

const Registration<Lookup, Upload> kRegistration({
    .name = "upload",
    .summary = "INSECURE: the client sends its hashes; for naive-hash alone, and its default",
    .client_security = Security::kNone,
    .needs = {"filter", "public-prf"},
    .hardness = RestsOn({.security_bits = 0}),
    .server_security = Security::kNone,
});

}  // namespace
}  // namespace upsi
