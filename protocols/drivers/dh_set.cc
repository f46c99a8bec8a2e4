#include "drivers/dh_set.h"

#include <algorithm>

#include "core/error.h"
#include "core/random.h"

namespace upsi {
namespace {

constexpr uint64_t kPerMessage = 4096;

void SendElements(Channel& channel, const Elements& elements) {
  Bytes message;
  uint64_t count = 0;
  for (const Bytes& element : elements) {
    message.insert(message.end(), element.begin(), element.end());
    ++count;
    if (count % kPerMessage != 0 && count != elements.size()) continue;
    channel.Send(message);
    message.clear();
  }
  channel.Flush();
}

Elements ReceiveSet(Channel& channel, uint64_t count, size_t element_bytes) {
  Elements elements;
  for (Bytes& message : ReceiveElements(channel, count, element_bytes)) {
    for (auto at = message.begin(); at != message.end(); at += element_bytes) {
      elements.emplace_hint(elements.end(), at, at + element_bytes);
    }
    message = Bytes();
  }
  return elements;
}

// Each of `elements` cancels against `opposite`, or else joins `into`.
void AddNet(const Elements& elements, Elements& opposite, Elements& into) {
  for (const Bytes& element : elements) {
    if (opposite.erase(element) == 0) into.insert(element);
  }
}

}  // namespace

std::vector<Bytes> ReceiveElements(Channel& channel, uint64_t count, size_t element_bytes) {
  std::vector<Bytes> messages;
  for (uint64_t left = count; left > 0; left -= std::min(left, kPerMessage)) {
    channel.Receive(messages.emplace_back(std::min(left, kPerMessage) * element_bytes));
  }
  return messages;
}

DhSet::DhSet(Elements elements) : version_{0, RandomBlock().low}, elements_(std::move(elements)) {}

DhSet::DhSet(Channel& saved, size_t element_bytes) {
  DhHeader header = {};
  saved.Receive(header);
  version_ = header.to;
  elements_ = ReceiveSet(saved, header.counts.inserted, element_bytes);
  uint64_t steps = 0;
  saved.Receive(steps);
  for (; steps > 0; --steps) {
    saved.Receive(header);
    if (steps > version_.number || header.from.number != version_.number - steps) {
      throw ProtocolError("bad database: its log does not lead to its version");
    }
    log_.push_back({header.from, ReceiveSet(saved, header.counts.erased, element_bytes),
                    ReceiveSet(saved, header.counts.inserted, element_bytes)});
  }
}

void DhSet::Save(Channel& file) const {
  SendAll(file);
  file.Send(uint64_t{log_.size()});
  for (const Step& step : log_) Send(file, step, /*to=*/{});
  file.Flush();
}

void DhSet::Apply(const Elements& erased, const Elements& inserted) {
  if (erased.empty() && inserted.empty()) return;
  if (!std::ranges::all_of(erased, [&](const Bytes& e) { return elements_.contains(e); })) {
    throw UsageError("cannot delete an item that is not in the server's set");
  }
  if (std::ranges::any_of(
          inserted, [&](const Bytes& e) { return elements_.contains(e) && !erased.contains(e); })) {
    throw UsageError("cannot insert an item that is in the server's set already");
  }
  log_.push_back({version_, erased, inserted});
  for (const Bytes& element : erased) elements_.erase(element);
  elements_.insert(inserted.begin(), inserted.end());
  version_ = {version_.number + 1, RandomBlock().low};

  uint64_t logged = 0;
  const auto oldest_kept = std::find_if(log_.rbegin(), log_.rend(), [&](const Step& step) {
    logged += step.erased.size() + step.inserted.size();
    return logged > size();
  });
  log_.erase(log_.begin(), oldest_kept.base());
}

void DhSet::SendAll(Channel& channel) const {
  channel.Send(DhHeader{DhHeader::kNothing, version_, {.inserted = size()}});
  SendElements(channel, elements_);
}

void DhSet::ServeUpdate(Channel& channel) const {
  DhRequest request;
  channel.Receive(request);
  auto step = std::ranges::find(log_, request.version, &Step::from);
  const bool is_known = step != log_.end() || request.version == version_;
  Step net = {request.version, {}, {}};
  for (; step != log_.end(); ++step) {
    AddNet(step->erased, net.inserted, net.erased);
    AddNet(step->inserted, net.erased, net.inserted);
  }
  if (is_known && size() <= request.most_items && (request.can_erase != 0 || net.erased.empty())) {
    Send(channel, net, version_);
  } else {
    SendAll(channel);
  }
}

void DhSet::Send(Channel& channel, const Step& step, FilterVersion to) {
  channel.Send(DhHeader{step.from, to, {step.erased.size(), step.inserted.size()}});
  SendElements(channel, step.erased);
  SendElements(channel, step.inserted);
}

}  // namespace upsi
