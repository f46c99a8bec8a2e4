#include "service/client.h"

#include <algorithm>
#include <mutex>

#include "psi/line_item.h"
#include "service/messages.h"
#include "service/protocol_text.h"
#include "session/client.h"
#include "state/stored_parameters.h"

namespace upsi::service {
namespace {

// An open connection to a server, and that server's offer.
struct Call {
  Call(const session::Connector& connector, const std::string& peer)
      : transport(Open(connector, peer)),
        conversation(*transport, peer),
        offer(conversation.ReceiveOffer()) {}

  static std::unique_ptr<Transport> Open(const session::Connector& connector,
                                         const std::string& peer) {
    if (!connector) throw UsageError("this protocol needs a connection to " + peer);
    return connector(peer);
  }

  std::unique_ptr<Transport> transport;
  Conversation conversation;
  Offer offer;
};

// Working out a protocol's constants can take longer than a discovery, so the last one is kept.
std::shared_ptr<const Protocol> LoadedProtocol(const std::string& text) {
  static std::mutex mutex;
  static std::shared_ptr<const Protocol> last;
  const std::scoped_lock lock(mutex);
  if (!last || TextOf(*last) != text) {
    const auto protocol = std::make_shared<Protocol>(ChoiceFrom(text));
    protocol->LoadConstants();
    last = protocol;
  }
  return last;
}

// An operator may change the quota without locking out the clients that name the protocol.
std::string WithoutQuota(std::string text) {
  const size_t begin = std::min(text.find(" psi.query_limit="), text.size());
  return text.erase(begin, text.find(' ', begin + 1) - begin);
}

[[noreturn]] void RefuseProtocol(const std::string& why) {
  throw RefusedError(Refusal::kUnsafeProtocol, "the server's protocol is refused: " + why);
}

// Without its constants, which take time to work out.
Protocol AcceptedProtocol(const ClientOptions& options, const Offer& offer) {
  if (offer.numbers.is_second_server != 0) {
    throw UsageError("this is the second of two servers: begin with the first");
  }
  if (options.protocol && WithoutQuota(*options.protocol) != WithoutQuota(offer.protocol)) {
    RefuseProtocol("it is not the expected one, but " + offer.protocol);
  }
  Protocol protocol(ChoiceFrom(offer.protocol));
  if (const auto why = WhyUnsafe(protocol); why && !options.protocol) RefuseProtocol(*why);
  if (protocol.options().updates > 0 || protocol.Offers("client-key")) {
    RefuseProtocol("no long-running server runs it");
  }
  if (protocol.Offers("two-servers") && !options.second_server) {
    throw UsageError("the server's lookup needs a second server, and none is given");
  }
  return protocol;
}

// The most items that the server's filter may be made for. A filter keeps the size of the largest
// set that it held, so that can be more than the server has, as far as the memory allows.
uint64_t LargestServerSet(const ClientOptions& options, const Protocol& protocol,
                          uint64_t server_size, uint64_t items) {
  const auto fits = [&](uint64_t size) {
    try {
      const Workload work = {size, items, protocol.options().Capacity(items)};
      return protocol.driver().ExpectedCost(protocol, work).client_memory <= options.memory_bytes;
    } catch (const UsageError&) {
      return false;  // A part takes no set of that size.
    }
  };
  if (!fits(server_size)) {
    RefuseProtocol("with these sets it needs more than " +
                   std::to_string(options.memory_bytes >> 20) + " MiB of memory");
  }
  constexpr uint64_t kUsualBound = uint64_t{1} << 29, kMostShrinking = 4;
  uint64_t largest = std::max(kMostShrinking * server_size, kUsualBound);
  while (largest > server_size && !fits(largest)) largest /= 2;
  return std::clamp(largest, server_size, session::kLargestServerSet);
}

Terms TermsOf(const Offer& offer, const Protocol& protocol) {
  return {offer.protocol, offer.item_kind, offer.numbers.most_items,
          protocol.Offers("two-servers")};
}

session::Options RunOptions(const ClientOptions& options, const Protocol& protocol,
                            uint64_t server_size, uint64_t items) {
  session::Options run = {
      .server_size = server_size,
      .client_size = items,
      .threads = options.threads,
      .largest_server_set = LargestServerSet(options, protocol, server_size, items),
      .stores_values_early = true};
  if (options.state && CanKeepState(protocol)) run.state = *options.state + "/discovery";
  return run;
}

void Run(session::Client& client) {
  try {
    client.Run();
  } catch (const StateRefusal& refusal) {
    switch (refusal.decision()) {
      case Decision::kOverQuota:
        throw RefusedError(Refusal::kOverQuota, refusal.what());
      case Decision::kBarred:
        throw RefusedError(Refusal::kBarred,
                           "the server has barred this client, since too many of its base phases "
                           "failed. The server's operator can let it try again");
      case Decision::kOtherDatabase:
      case Decision::kOutdated:
        throw RefusedError(Refusal::kStaleState,
                           std::string("the client is refused: ") + refusal.what());
      default:
        throw;
    }
  }
}

// `items_for` gives the items as the protocol takes them.
Discovery DiscoverWith(const ClientOptions& options,
                       const std::function<std::vector<Block>(const Protocol&)>& items_for) {
  std::unique_ptr<Identity> identity;
  if (options.state) identity = std::make_unique<Identity>(*options.state);
  Call first(options.server, "the server");
  const Offer::Numbers& numbers = first.offer.numbers;
  const Protocol offered = AcceptedProtocol(options, first.offer);

  const std::vector<Block> items = items_for(offered);
  std::vector<Block> distinct = items;
  std::sort(distinct.begin(), distinct.end());
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  const Request request = {Purpose::kDiscover, distinct.size(), numbers.edition};
  if (request.items > PhaseOptions::kMostItems) throw UsageError("more than 2^24 items");
  const session::Options run = RunOptions(options, offered, numbers.server_size, request.items);
  first.conversation.Ask(first.offer, request, identity.get());
  const std::shared_ptr<const Protocol> protocol = LoadedProtocol(first.offer.protocol);

  std::unique_ptr<Call> second;
  if (protocol->Offers("two-servers")) {
    second = std::make_unique<Call>(options.second_server, "the second server");
    if (second->offer.numbers.is_second_server != 1) {
      throw UsageError("what is given as the second server is a first one");
    }
    second->conversation.Ask(second->offer, request, identity.get());
  }

  session::Client client(*protocol, run, distinct, first.conversation.Lend(),
                         second ? second->conversation.Lend() : session::Connector());
  Run(client);
  first.conversation.AwaitEnd();
  if (second) second->conversation.AwaitEnd();

  Discovery result = {
      .found = {},
      .evaluated = run.state ? client.meter().facts.at("evaluated_items") : request.items,
      .sent = first.conversation.sent() + (second ? second->conversation.sent() : 0),
      .received = first.conversation.received() + (second ? second->conversation.received() : 0),
      .terms = TermsOf(first.offer, *protocol),
      .caveats = run.state ? CaveatsWithState(*protocol) : protocol->Caveats()};
  for (const Block item : items) {
    const auto place = std::lower_bound(distinct.begin(), distinct.end(), item);
    result.found.push_back(client.found()[place - distinct.begin()]);
  }
  return result;
}

}  // namespace

Discovery Discover(const ClientOptions& options, std::span<const std::string> items) {
  return DiscoverWith(options, [&](const Protocol& protocol) {
    std::vector<Block> hashed;
    hashed.reserve(items.size());
    Sha256 hash;
    for (const std::string& item : items) {
      hashed.push_back(ItemOf(item, protocol.options().regions, hash));
    }
    return hashed;
  });
}

Discovery DiscoverHashed(const ClientOptions& options, std::span<const Block> items) {
  return DiscoverWith(options, [&](const Protocol& /*protocol*/) {
    return std::vector<Block>(items.begin(), items.end());
  });
}

Terms AskTerms(const session::Connector& server) {
  Call call(server, "the server");
  call.conversation.Ask(call.offer, {.purpose = Purpose::kNone}, nullptr);
  return TermsOf(call.offer, Protocol(ChoiceFrom(call.offer.protocol)));
}

std::string NameOfClient(const std::string& state) { return Identity(state).Name(); }

}  // namespace upsi::service
