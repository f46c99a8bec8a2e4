#include "oprf/blinding.h"

#include <algorithm>

#include "core/error.h"
#include "core/parallel.h"
#include "core/sha256.h"

namespace upsi {
namespace {

size_t Unspent(size_t capacity, size_t spent) {
  if (spent > capacity) throw ProtocolError("the stored state has spent more than it held");
  return capacity - spent;
}

// Runs work(first, elements) on each thread's share of a message.
void ForEachShare(size_t threads, std::span<uint8_t> message, size_t element_bytes,
                  const std::function<void(size_t, std::span<uint8_t>)>& work) {
  ParallelFor(threads, message.size() / element_bytes, [&](size_t begin, size_t end) {
    work(begin, message.subspan(begin * element_bytes, (end - begin) * element_bytes));
  });
}

}  // namespace

Block HashElement(ByteView element) { return Sha256().Add(element).FinishBlock(); }

OprfCost BlindingCost(uint64_t count, size_t element_bytes, size_t pad_bytes) {
  const uint64_t bytes = count * element_bytes;
  return {.base = {},
          .online = {.to_client = bytes, .to_server = bytes},
          .server_memory = bytes,
          .client_memory = count * pad_bytes};
}

void ForEachElement(size_t threads, std::span<uint8_t> elements, size_t element_bytes,
                    const std::function<void(size_t, std::span<uint8_t>)>& work) {
  ParallelFor(threads, elements.size() / element_bytes, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i)
      work(i, elements.subspan(i * element_bytes, element_bytes));
  });
}

void BatchBlindingServer::Online(const Session& session) {
  const size_t full = kElementsPerMessage * element_bytes_;
  std::vector<Bytes> messages;
  size_t count = 0;
  do {
    Bytes& message = messages.emplace_back(full);
    message.resize(session.channel.ReceiveUpTo(message).size());
    if (message.size() % element_bytes_ != 0) {
      throw ProtocolError("the client sent " + std::to_string(message.size()) +
                          " bytes, which are not elements of " + std::to_string(element_bytes_));
    }
    count += message.size() / element_bytes_;
    if (count > left_) {
      throw ProtocolError("the client asks for more than the " + std::to_string(left_) +
                          " evaluations that its base phase has left");
    }
    ForEachShare(session.threads, message, element_bytes_,
                 [this](size_t /*first*/, ByteView share) { CheckEach(share); });
  } while (messages.back().size() == full);

  Spend(count);
  left_ -= count;
  for (const Bytes& request : messages) {
    Bytes answer = request;
    ForEachShare(session.threads, answer, element_bytes_,
                 [this](size_t /*first*/, std::span<uint8_t> share) { RaiseEach(share); });
    session.channel.Send(answer);
    Prove(session, request, answer);
    session.channel.Flush();
  }
}

void BatchBlindingServer::Restore(Channel& /*file*/, size_t capacity, size_t spent) {
  left_ = 0;
  left_ = Unspent(capacity, spent);
}

void BatchBlindingClient::Forget() {
  pads_ = {};
  left_ = 0;
}

void BatchBlindingClient::Base(const Session& session, size_t capacity) {
  Forget();
  Buffer<uint8_t> pads(capacity * pad_bytes_);
  ParallelFor(session.threads, capacity, [&](size_t begin, size_t end) {
    DrawPads(pads.Slice(begin * pad_bytes_, (end - begin) * pad_bytes_));
  });
  pads_ = std::move(pads);
  left_ = capacity;
}

std::vector<Block> BatchBlindingClient::Online(const Session& session,
                                               std::span<const Block> items) {
  if (items.size() > left_) {
    throw UsageError(std::to_string(items.size()) + " items, but only " + std::to_string(left_) +
                     " evaluations are left: run a new base phase");
  }
  Spend(items.size());
  const size_t first_pad = pads_.size() - left_ * pad_bytes_;
  left_ -= items.size();

  // Runs work(items, pads, elements, position) on each share of the message that begins at `first`.
  const auto on_shares = [&](size_t first, Bytes& message, const auto& work) {
    ForEachShare(session.threads, message, element_bytes_, [&](size_t i, std::span<uint8_t> share) {
      const size_t at = first + i, count = share.size() / element_bytes_;
      work(items.subspan(at, count), pads_.Slice(first_pad + at * pad_bytes_, count * pad_bytes_),
           share, at);
    });
  };
  std::vector<Bytes> requests;
  for (size_t first = 0; first <= items.size(); first += kElementsPerMessage) {
    const size_t count = std::min(kElementsPerMessage, items.size() - first);
    on_shares(
        first, requests.emplace_back(count * element_bytes_),
        [&](auto some, auto pads, auto share, size_t /*at*/) { BlindEach(some, pads, share); });
    session.channel.Send(requests.back());
    session.channel.Flush();
  }
  std::vector<Block> values(items.size());
  for (size_t m = 0; m < requests.size(); ++m) {
    Bytes answer(requests[m].size());
    session.channel.Receive(answer);
    Verify(session, requests[m], answer);
    on_shares(m * kElementsPerMessage, answer, [&](auto some, auto pads, auto share, size_t at) {
      UnblindEach(some, pads, share, std::span(values).subspan(at, some.size()));
    });
  }
  return values;
}

void BatchBlindingClient::Save(Channel& file) const { file.Send(pads_); }

void BatchBlindingClient::Restore(Channel& file, size_t capacity, size_t spent) {
  Forget();
  file.ExpectInFile(capacity, pad_bytes_);
  Buffer<uint8_t> pads(capacity * pad_bytes_);
  file.Receive(pads);
  for (size_t i = spent; i < capacity; ++i) {
    if (!IsPad(pads.Slice(i * pad_bytes_, pad_bytes_))) {
      throw ProtocolError("a stored blinding value is out of range");
    }
  }
  left_ = Unspent(capacity, spent);
  pads_ = std::move(pads);
}

void BlindingServer::CheckEach(ByteView elements) const {
  const size_t size = element_bytes();
  for (size_t at = 0; at < elements.size(); at += size) Check(elements.subspan(at, size));
}

void BlindingServer::RaiseEach(std::span<uint8_t> elements) const {
  const size_t size = element_bytes();
  for (size_t at = 0; at < elements.size(); at += size) RaiseToKey(elements.subspan(at, size));
}

void BlindingClient::BlindEach(std::span<const Block> items, ByteView pads,
                               std::span<uint8_t> elements) const {
  for (size_t i = 0; i < items.size(); ++i) {
    Blind(items[i], pads.subspan(i * pad_bytes(), pad_bytes()),
          elements.subspan(i * element_bytes(), element_bytes()));
  }
}

void BlindingClient::UnblindEach(std::span<const Block> /*items*/, ByteView pads,
                                 std::span<uint8_t> elements, std::span<Block> values) const {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = Unblind(elements.subspan(i * element_bytes(), element_bytes()),
                        pads.subspan(i * pad_bytes(), pad_bytes()));
  }
}

}  // namespace upsi
