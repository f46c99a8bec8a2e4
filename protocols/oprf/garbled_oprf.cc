#include "oprf/garbled_oprf.h"

#include <algorithm>
#include <string>

#include "core/error.h"
#include "core/parallel.h"
#include "core/random.h"
#include "oprf/garbled_copies.h"
#include "oprf/stored.h"

namespace upsi {
namespace {

using Form = GarbledOprf::Form;

// How the evaluations of one base phase fall into circuits. There is one even for no items.
class CircuitLayout {
 public:
  CircuitLayout(const Form& form, size_t capacity)
      : capacity_(capacity),
        inputs_(form.inputs_per_circuit != 0 ? form.inputs_per_circuit
                                             : std::max<size_t>(capacity, 1)) {}

  size_t circuits() const { return std::max<size_t>(DivideRoundingUp(capacity_, inputs_), 1); }
  size_t FirstOf(size_t circuit) const { return circuit * inputs_; }
  size_t CopiesIn(size_t circuit) const { return std::min(inputs_, capacity_ - FirstOf(circuit)); }
  size_t CircuitOf(size_t evaluation) const { return evaluation / inputs_; }
  size_t CopyOf(size_t evaluation) const { return evaluation % inputs_; }

 private:
  size_t capacity_;
  size_t inputs_;
};

std::string Owner(const std::string& role, const Circuit& circuit, const Form& form) {
  return "the " + role + " of " + std::to_string(circuit.and_gates()) +
         " AND gates with transfer=" + NameOf(form.transfer) +
         " and inputs_per_circuit=" + std::to_string(form.inputs_per_circuit);
}

class GarbledServer final : public OprfServer {
 public:
  GarbledServer(const Circuit& circuit, const Form& form, ByteView key, const OtExtension& ot)
      : circuit_(circuit), form_(form), key_(Bytes(key.begin(), key.end())), ot_(ot) {}

  void Base(const Session& session, size_t capacity) override {
    state_.reset();
    const Secret<Bytes> key_bits(circuit_.KeyBits(*key_));
    const CircuitLayout layout(form_, capacity);
    std::vector<GarblerCopies> circuits;
    circuits.reserve(layout.circuits());
    for (size_t n = 0; n < layout.circuits(); ++n) {
      circuits.push_back(GarblerCopies::Send(session, ot_, form_.transfer, circuit_, *key_bits,
                                             layout.CopiesIn(n)));
    }
    state_ =
        std::make_unique<State>(State{layout, std::move(circuits), CorrectionReceiver(capacity)});
  }

  void Online(const Session& session) override {
    if (!state_) throw ProtocolError("an online phase needs a base phase that succeeded");
    const auto [first, b] = state_->corrections.Receive(session.channel);
    Spend(b.size());
    const size_t blocks = kBlockBits * MessagesPerOt(form_.transfer);
    Secret<std::vector<Block>> answers{std::vector<Block>(kItemsPerAnswer * blocks)};
    for (size_t done = 0; done < b.size(); done += kItemsPerAnswer) {
      const size_t count = std::min(kItemsPerAnswer, b.size() - done);
      for (size_t i = 0; i < count; ++i) {
        const size_t evaluation = first + done + i;
        state_->circuits[state_->layout.CircuitOf(evaluation)].Answer(
            state_->layout.CopyOf(evaluation), b[done + i],
            std::span(*answers).subspan(i * blocks, blocks));
      }
      session.channel.Send(std::span(*answers).first(count * blocks));
    }
    session.channel.Flush();
  }

  // Kales et al., §6.1: each batch's labels follow its tables, and the client evaluates it while
  // the server garbles the next.
  void BaseAndOnline(const Session& base, const Session& online, size_t capacity) override {
    if (form_.inputs_per_circuit != 0) return OprfServer::BaseAndOnline(base, online, capacity);
    state_.reset();
    CorrectionReceiver corrections(capacity);
    std::vector<Block> b;
    const size_t blocks = kBlockBits * MessagesPerOt(form_.transfer);
    Secret<std::vector<Block>> answers{std::vector<Block>(kLanes * blocks)};
    const auto answer = [&](const GarblerCopies& copies, size_t first, size_t count) {
      if (count == 0) {
        b = corrections.Receive(online.channel).bits;
        return Spend(b.size());
      }
      if (first >= b.size()) return;
      count = std::min(count, b.size() - first);
      for (size_t i = 0; i < count; ++i) {
        copies.Answer(first + i, b[first + i], std::span(*answers).subspan(i * blocks, blocks));
      }
      online.channel.Send(std::span(*answers).first(count * blocks));
      online.channel.Flush();
    };
    std::vector<GarblerCopies> circuits;
    circuits.push_back(GarblerCopies::Send(base, ot_, form_.transfer, circuit_,
                                           *Secret(circuit_.KeyBits(*key_)), capacity, answer));
    state_ = std::make_unique<State>(State{{form_, capacity}, std::move(circuits), corrections});
  }

  void Save(Channel& file) const override {
    if (!state_) throw UsageError("saving needs a base phase that succeeded");
    SaveHeading(file, Owner("garbler", circuit_, form_), state_->corrections.capacity());
    for (const GarblerCopies& copies : state_->circuits) copies.Save(file);
  }

  void Restore(Channel& file, size_t capacity, size_t spent) override {
    state_.reset();
    CheckHeading(file, Owner("garbler", circuit_, form_), capacity, spent);
    const CircuitLayout layout(form_, capacity);
    std::vector<GarblerCopies> circuits;
    while (circuits.size() < layout.circuits()) {
      circuits.push_back(
          GarblerCopies::Restore(file, form_.transfer, layout.CopiesIn(circuits.size())));
    }
    state_ = std::make_unique<State>(
        State{layout, std::move(circuits), CorrectionReceiver(capacity, spent)});
  }

 private:
  struct State {
    CircuitLayout layout;
    std::vector<GarblerCopies> circuits;
    CorrectionReceiver corrections;
  };

  const Circuit& circuit_;
  Form form_;
  Secret<Bytes> key_;
  const OtExtension& ot_;
  std::unique_ptr<State> state_;
};

class GarbledClient final : public OprfClient {
 public:
  GarbledClient(const Circuit& circuit, const Form& form, const OtExtension& ot)
      : circuit_(circuit), form_(form), ot_(ot) {}

  void Base(const Session& session, size_t capacity) override {
    state_.reset();
    const CircuitLayout layout(form_, capacity);
    Secret<std::vector<Block>> choices{std::vector<Block>(capacity)};
    std::vector<EvaluatorCopies> circuits;
    circuits.reserve(layout.circuits());
    for (size_t n = 0; n < layout.circuits(); ++n) {
      circuits.push_back(EvaluatorCopies::Receive(
          session, ot_, form_.transfer, circuit_,
          std::span(*choices).subspan(layout.FirstOf(n), layout.CopiesIn(n))));
    }
    state_ = std::make_unique<State>(
        State{layout, std::move(circuits), CorrectionSender(std::move(choices))});
  }

  std::vector<Block> Online(const Session& session, std::span<const Block> items) override {
    if (!state_) throw UsageError("an online phase needs a base phase that succeeded");
    const size_t first = state_->corrections.Take(items.size());
    Spend(items.size());
    state_->corrections.Send(session.channel, first, items);
    std::vector<Block> values(items.size());
    const size_t blocks = kBlockBits * MessagesPerOt(form_.transfer);
    std::vector<Block> space(kItemsPerAnswer * blocks);
    for (size_t done = 0; done < items.size(); done += kItemsPerAnswer) {
      const size_t count = std::min(kItemsPerAnswer, items.size() - done);
      const std::span<Block> answers = std::span(space).first(count * blocks);
      session.channel.Receive(answers);
      const ScopedTimer timer(session.meter, "evaluate");
      Evaluate(first + done, items.subspan(done, count), answers,
               std::span(values).subspan(done, count), session.threads);
    }
    return values;
  }

  std::vector<Block> BaseAndOnline(const Session& base, const Session& online, size_t capacity,
                                   std::span<const Block> items) override {
    if (form_.inputs_per_circuit != 0)
      return OprfClient::BaseAndOnline(base, online, capacity, items);
    state_.reset();
    Secret<std::vector<Block>> choices{std::vector<Block>(capacity)};
    const size_t blocks = kBlockBits * MessagesPerOt(form_.transfer);
    std::vector<Block> values(items.size()), space(kLanes * blocks);
    const auto evaluate = [&](const EvaluatorCopies& copies, size_t first, size_t count) {
      if (count == 0) {
        CorrectionSender corrections{Secret(*choices)};
        corrections.Take(items.size());
        Spend(items.size());
        corrections.Send(online.channel, 0, items);
        return online.channel.Flush();
      }
      if (first >= items.size()) return;
      count = std::min(count, items.size() - first);
      const std::span<Block> answers = std::span(space).first(count * blocks);
      online.channel.Receive(answers);
      const ScopedTimer timer(online.meter, "evaluate");
      copies.Evaluate(first, items.subspan(first, count), answers,
                      std::span(values).subspan(first, count));
    };
    std::vector<EvaluatorCopies> circuits;
    circuits.push_back(
        EvaluatorCopies::Receive(base, ot_, form_.transfer, circuit_, *choices, evaluate));
    state_ = std::make_unique<State>(State{{form_, capacity},
                                           std::move(circuits),
                                           CorrectionSender(std::move(choices), items.size())});
    return values;
  }

  void Save(Channel& file) const override {
    if (!state_) throw UsageError("saving needs a base phase that succeeded");
    SaveHeading(file, Owner("evaluator", circuit_, form_), state_->corrections.capacity());
    for (const EvaluatorCopies& copies : state_->circuits) copies.Save(file);
    state_->corrections.Save(file);
  }

  void Restore(Channel& file, size_t capacity, size_t spent) override {
    state_.reset();
    CheckHeading(file, Owner("evaluator", circuit_, form_), capacity, spent);
    const CircuitLayout layout(form_, capacity);
    std::vector<EvaluatorCopies> circuits;
    while (circuits.size() < layout.circuits()) {
      circuits.push_back(EvaluatorCopies::Restore(file, form_.transfer, circuit_,
                                                  layout.CopiesIn(circuits.size())));
    }
    state_ = std::make_unique<State>(
        State{layout, std::move(circuits), CorrectionSender::Restore(file, capacity, spent)});
  }

  uint64_t StorageBytes() const override {
    if (!state_) return 0;
    uint64_t bytes = state_->corrections.StorageBytes();
    for (const EvaluatorCopies& copies : state_->circuits) bytes += copies.StorageBytes();
    return bytes;
  }

 private:
  struct State {
    CircuitLayout layout;
    std::vector<EvaluatorCopies> circuits;
    CorrectionSender corrections;
  };

  // The evaluations from `first` on may begin and end in the middle of a batch or of a circuit.
  void Evaluate(size_t first, std::span<const Block> items, std::span<const Block> answers,
                std::span<Block> values, size_t threads) const {
    const auto circuit_of = [&](size_t i) -> const EvaluatorCopies& {
      return state_->circuits[state_->layout.CircuitOf(first + i)];
    };
    const auto copy_of = [&](size_t i) { return state_->layout.CopyOf(first + i); };
    std::vector<size_t> cuts = {0};  // The items between two of them lie in one batch.
    for (size_t i = 0; i < items.size(); i = cuts.back()) {
      cuts.push_back(std::min(items.size(), i + circuit_of(i).RestOfBatch(copy_of(i))));
    }
    const size_t blocks = answers.size() / items.size();
    ParallelFor(threads, cuts.size() - 1, [&](size_t begin, size_t end) {
      for (size_t n = begin; n < end; ++n) {
        const size_t i = cuts[n], count = cuts[n + 1] - i;
        circuit_of(i).Evaluate(copy_of(i), items.subspan(i, count),
                               answers.subspan(i * blocks, count * blocks),
                               values.subspan(i, count));
      }
    });
  }

  const Circuit& circuit_;
  Form form_;
  const OtExtension& ot_;
  std::unique_ptr<State> state_;
};

}  // namespace

std::vector<Parameter> GarbledOprf::Parameters(std::vector<Parameter> own) {
  own.push_back(TransferParameter());
  own.push_back({"inputs_per_circuit", "items that share base OTs and an OT extension; 0 for all",
                 uint64_t{0}, 0, uint64_t{1} << 32});
  return own;
}

GarbledOprf::GarbledOprf(const Settings& settings)
    : form_{TransferOf(settings), settings.Integer("inputs_per_circuit")} {}

Bytes GarbledOprf::NewKey() const { return ToBytes(RandomBlock()); }

std::unique_ptr<OprfServer> GarbledOprf::NewServer(ByteView key, const OtExtension* ot) const {
  return std::make_unique<GarbledServer>(circuit(), form_, key, *ot);
}

std::unique_ptr<OprfClient> GarbledOprf::NewClient(const OtExtension* ot) const {
  return std::make_unique<GarbledClient>(circuit(), form_, *ot);
}

OprfCost GarbledOprf::CostOfCircuit(uint64_t and_gates, uint64_t client_size) const {
  const uint64_t garbled = client_size * (2 * and_gates + 1) * sizeof(Block);
  const uint64_t labels = client_size * kBlockBits * sizeof(Block);
  const uint64_t answers = labels * MessagesPerOt(form_.transfer);
  return {.base = {.to_client = garbled},
          .online = {.to_client = answers, .to_server = client_size * sizeof(Block)},
          .server_memory = labels + answers,
          .client_memory = garbled + 3 * labels,
          .ot_extensions = CircuitLayout(form_, client_size).circuits()};
}

}  // namespace upsi
