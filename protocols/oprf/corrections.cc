#include "oprf/corrections.h"

#include <string>
#include <utility>

#include "core/error.h"

namespace upsi {

Parameter TransferParameter() {
  return {.name = "transfer",
          .help = "how precomputed OTs are used; plain, as in Kiss et al., sends both messages",
          .default_value = NameOf(Transfer::kCorrelated),
          .choices = {NameOf(Transfer::kCorrelated), NameOf(Transfer::kPlain)}};
}

Transfer TransferOf(const Settings& settings) {
  return settings.Choice("transfer") == NameOf(Transfer::kPlain) ? Transfer::kPlain
                                                                 : Transfer::kCorrelated;
}

std::string NameOf(Transfer transfer) {
  return transfer == Transfer::kPlain ? "plain" : "correlated";
}

CorrectionReceiver::Request CorrectionReceiver::Receive(Channel& channel) {
  const size_t first = std::exchange(spent_, capacity_);
  std::vector<Block> bits(capacity_ - first);
  const size_t bytes = channel.ReceiveUpTo(AsBytes(bits)).size();
  if (bytes % sizeof(Block) != 0) {
    throw ProtocolError("bad length from the client: " + std::to_string(bytes) +
                        " bytes of correction bits are no whole number of items");
  }
  bits.resize(bytes / sizeof(Block));
  spent_ = first + bits.size();
  return {first, std::move(bits)};
}

size_t CorrectionSender::Take(size_t count) {
  const size_t left = choices_->size() - spent_;
  if (count > left) {
    throw UsageError(std::to_string(count) + " items, but precomputation for only " +
                     std::to_string(left) + " is left: run a new base phase");
  }
  return std::exchange(spent_, spent_ + count);
}

void CorrectionSender::Send(Channel& channel, size_t first, std::span<const Block> items) const {
  std::vector<Block> bits(items.size());
  for (size_t i = 0; i < items.size(); ++i) bits[i] = (*choices_)[first + i] ^ items[i];
  channel.Send(bits);
  channel.Flush();
}

CorrectionSender CorrectionSender::Restore(Channel& file, size_t capacity, size_t spent) {
  file.ExpectInFile(capacity, sizeof(Block));
  Secret<std::vector<Block>> choices{std::vector<Block>(capacity)};
  file.Receive(*choices);
  return CorrectionSender(std::move(choices), spent);
}

}  // namespace upsi
