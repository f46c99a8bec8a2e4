// 2HashDH with one flaw at a time, for the conformance suite to find.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "plugin/plugin.h"

namespace upsi {
namespace {

using ristretto255::Point, ristretto255::Scalar;

Block Finalize(const std::string& flaw, Block item, const Point& point) {
  Block value = Sha256().Add(item).Add(point).FinishBlock();
  if (flaw == "biased") value.high &= value.high << 1 | ~uint64_t{2};
  return value;
}

Bytes RandomBytes(size_t size) {
  Bytes bytes(size);
  FillRandom(bytes);
  return bytes;
}

class Prf final : public BulkPrf {
 public:
  Prf(std::string flaw, ByteView key) : flaw_(std::move(flaw)), key_(KeyAs<Scalar>(key)) {}

  void Evaluate(std::span<const Block> items, std::span<Block> values) const override {
    const std::vector<Point> points = ristretto255::HashAndMultiplyEach({&key_, 1}, items);
    for (size_t i = 0; i < items.size(); ++i) values[i] = Finalize(flaw_, items[i], points[i]);
  }

 private:
  std::string flaw_;
  Scalar key_;
};

class Server final : public OprfServer {
 public:
  Server(std::string flaw, ByteView key) : flaw_(std::move(flaw)), key_(KeyAs<Scalar>(key)) {}

  void Base(const Session& session, size_t capacity) override {
    session.channel.Send(flaw_ == "sends-key" ? key_ : ristretto255::RandomScalar());
    left_ = flaw_ == "no-limit" ? 2 * capacity : capacity;
  }

  void Online(const Session& session) override {
    if (flaw_ == "both-send") session.channel.Send(RandomBytes(sizeof(Block) * left_));
    ReceiveAtMost<Block>(session.channel, left_);
    std::vector<Point> points = ReceiveAtMost<Point>(session.channel, left_);
    if (flaw_ != "does-not-count" && flaw_ != "trusts-the-client") left_ -= points.size();
    try {
      ristretto255::MultiplyEach({&key_, 1}, points);
    } catch (const ProtocolError&) {
      if (flaw_ == "crashes") std::abort();
      while (flaw_ == "hangs") pause();
      throw;
    }
    session.channel.Send(points);
  }

 private:
  std::string flaw_;
  Scalar key_;
  size_t left_ = 0;
};

class Client final : public OprfClient {
 public:
  explicit Client(std::string flaw) : flaw_(std::move(flaw)) {}

  void Base(const Session& session, size_t capacity) override {
    session.channel.Receive(Scalar());
    left_ = capacity;
  }

  std::vector<Block> Online(const Session& session, std::span<const Block> items) override {
    if (flaw_ == "trusts-the-client" && items.size() > left_) throw UsageError("too many items");
    std::vector<Block> values;
    for (const Block item : items) {
      values.push_back(flaw_ == "sends-items"    ? item
                       : flaw_ == "sends-hashes" ? Sha256().Add(item).FinishBlock()
                                                 : RandomBlock());
    }
    session.channel.Send(values);
    if (flaw_ == "both-send") ReceiveAtMost<Block>(session.channel, left_);
    left_ -= std::min(left_, items.size());
    std::vector<Scalar> blinds(items.size(), Scalar{7});
    if (flaw_ != "fixed-blinds") std::ranges::generate(blinds, ristretto255::RandomScalar);
    std::vector<Point> points = ristretto255::HashAndMultiplyEach(blinds, items);
    session.channel.Send(points);
    session.channel.Receive(points);
    ristretto255::InvertEach(blinds);
    ristretto255::MultiplyEach(blinds, points);
    const size_t done = flaw_ == "drops-the-tail" && items.size() > 1024 ? 1024 : items.size();
    for (size_t i = 0; i < done; ++i) values[i] = Finalize(flaw_, items[i], points[i]);
    return values;
  }

 private:
  std::string flaw_;
  size_t left_ = 0;
};

class Broken final : public Oprf {
 public:
  explicit Broken(const Settings& settings) : flaw_(settings.Choice("flaw")) {}

  void LoadConstants() override { loaded_ = true; }

  Bytes NewKey() const override {
    static uint8_t draws = 0;  // Keys that differ within a process, but not between two.
    Scalar key =
        flaw_ == "seeded-key" ? Sha256().Add(++draws).Finish() : ristretto255::RandomScalar();
    key.back() &= 15;
    return {key.begin(), key.end()};
  }
  std::unique_ptr<BulkPrf> NewBulkPrf(ByteView key, uint64_t, size_t) const override {
    if (!loaded_) std::abort();
    return std::make_unique<Prf>(flaw_, key);
  }
  std::unique_ptr<OprfServer> NewServer(ByteView key, const OtExtension*) const override {
    return std::make_unique<Server>(flaw_, key);
  }
  std::unique_ptr<OprfClient> NewClient(const OtExtension*) const override {
    return std::make_unique<Client>(flaw_);
  }

 private:
  std::string flaw_;
  bool loaded_ = false;
};

const Registration<Oprf, Broken> kRegistration({
    .name = "broken",
    .summary = "for tests",
    .offers = {"server-key"},
    .parameters = {{"flaw", "what is wrong with it", "none"}},
});

}  // namespace
}  // namespace upsi
