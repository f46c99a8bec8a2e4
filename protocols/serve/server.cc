#include "serve/server.h"

#include "serve/follower.h"
#include "service/protocol_text.h"
#include "session/second_server.h"
#include "session/server.h"
#include "state/stored_parameters.h"

namespace upsi::serve {
namespace {

using service::Verdict;

const char* NameOf(Verdict verdict) {
  switch (verdict) {
    case Verdict::kBusy:
      return "refused_busy";
    case Verdict::kTooManyItems:
      return "refused_too_many_items";
    default:
      return "refused_not_admitted";
  }
}

}  // namespace

Choice ServedChoice(Choice choice) {
  const Protocol protocol(choice);
  const PhaseOptions& phases = protocol.options();
  if (protocol.Offers("client-key") ||
      !(protocol.Offers("server-key") || protocol.Offers("stored-state"))) {
    throw UsageError(choice.oprf +
                     " has no key of the server's, so clients cannot share a database");
  }
  if (phases.updates > 0 || phases.adds_filters) {
    throw UsageError(
        "a long-running server takes its changes from its file, and in place: leave out "
        "psi.updates and psi.update_method");
  }
  if (protocol.parameters().at("psi.client_regions") != Value("all")) {
    throw UsageError(
        "a long-running server gives each client all regions: leave out psi.client_regions");
  }
  // Or each discovery would get the whole limit anew.
  if (phases.query_limit > 0) RequireStoredState(protocol);
  // Sharing a table moves its pages, while other clients are reading them.
  if (const auto table = protocol.parameters().find("lookup.table");
      table != protocol.parameters().end()) {
    if (table->second == Value("shared")) {
      throw UsageError("two long-running servers cannot share their table: leave out lookup.table");
    }
    choice.settings["lookup.table"] = "copied";
  }
  return choice;
}

// One connection.
struct Server::Visit {
  Editions::Pointer served;  // It outlives the connection, which watches it.
  std::unique_ptr<Connection> connection;
  service::Conversation conversation{*connection, "the client"};
  service::SignedRequest asked = {};

  void Begin(const Limits& limits, bool may_idle) const {
    const auto seconds = static_cast<double>(limits.discovery_seconds);
    connection->SetTimeouts({may_idle ? seconds : static_cast<double>(limits.idle_seconds),
                             Now() + seconds, &served->is_retired});
  }
};

Server::Server(const Protocol& protocol, ServerOptions options)
    : protocol_(protocol),
      protocol_text_(service::TextOf(protocol)),
      options_(std::move(options)),
      admission_(protocol, options_.limits, options_.accounts),
      acceptor_(options_.host, options_.port, options_.certificate, options_.limits) {
  for (const char* name : {"discoveries", "items", "refused_busy", "refused_too_many_items",
                           "refused_not_admitted", "refused_by_account", "failed", "faults"}) {
    counts_[name] = 0;
  }
}

void Server::Start() {
  acceptor_.Start([this](std::unique_ptr<Connection> connection, bool is_spare) {
    try {
      Handle(std::move(connection), is_spare);
    } catch (const StateRefusal&) {
      Count("refused_by_account");
    } catch (const ProtocolError&) {
      Count("failed");
    } catch (const std::exception& error) {
      NoteFault(error.what());
    }
  });
}

void Server::Handle(std::unique_ptr<Connection> connection, bool is_spare) {
  Visit visit = {editions_.Current(), std::move(connection)};
  const Edition& edition = visit.served->edition;
  const service::Offer offer = {{.is_second_server = visit.served->tables ? 1U : 0U,
                                 .edition = edition.id,
                                 .server_size = edition.size,
                                 .most_items = options_.limits.most_items,
                                 .challenge = RandomBlock()},
                                protocol_text_,
                                visit.served->item_kind};
  visit.conversation.SendOffer(offer);
  visit.asked = visit.conversation.ReceiveRequest(offer);

  Verdict verdict = Verdict::kBusy;
  if (visit.asked.request.purpose == service::Purpose::kNone) {
    verdict = Verdict::kAccepted;
  } else if (!admission_.Admits(visit.asked.name)) {
    verdict = Verdict::kNotAdmitted;
  } else if (visit.asked.request.purpose == service::Purpose::kFollow) {
    verdict = SendTables(visit);  // Even if it is spare, since clients may be waiting for it.
  } else if (!is_spare) {
    verdict = Discover(visit);
  }
  if (verdict != Verdict::kAccepted) Count(NameOf(verdict));
  visit.conversation.Send(verdict);
}

Verdict Server::Discover(Visit& visit) {
  const Limits& limits = options_.limits;
  const service::Request& request = visit.asked.request;
  const bool is_second = visit.served->tables != nullptr;
  if (is_second) {
    const auto wanted = editions_.Await(request.edition, static_cast<double>(limits.idle_seconds));
    if (wanted) visit.served = wanted;
    // The client sends this server nothing while it runs the OPRF with the first.
    visit.Begin(limits, /*may_idle=*/true);
    if (!wanted) return Verdict::kBusy;
  } else {
    // Without a lookup, the client builds the filter, and is silent for as long as that takes.
    visit.Begin(limits, /*may_idle=*/!protocol_.parts().contains("lookup"));
  }

  session::Options run = {.server_size = visit.served->edition.size,
                          .client_size = request.items,
                          .threads = options_.threads,
                          .is_mirrored = true};
  const std::optional<uint64_t> bytes = admission_.MemoryFor(run.server_size, request.items);
  if (!bytes) return Verdict::kTooManyItems;
  const Admission::Reservation reservation = admission_.Reserve(*bytes);
  if (!reservation) return Verdict::kBusy;
  if (const auto& name = visit.asked.name; name && CanKeepState(protocol_)) {
    run.state = is_second ? "" : admission_.AccountOf(*name);
    if (!run.state) return Verdict::kNotAdmitted;
  }
  try {
    Run(visit, run);
  } catch (const BusyError&) {
    return Verdict::kBusy;  // Another connection holds the account.
  }
  Count("discoveries");
  Count("items", request.items);
  return Verdict::kAccepted;
}

void Server::Run(Visit& visit, const session::Options& options) const {
  const auto run = [&](session::Endpoint&& server) {
    while (server.next() != session::Step::kConnect) server.RunNext();
    visit.conversation.Send(Verdict::kAccepted);
    server.Run();
  };
  if (const auto& tables = visit.served->tables) {
    run(session::SecondServer(protocol_, options, visit.conversation.Lend(), tables));
  } else {
    run(session::Server(protocol_, options,
                        {.edition = &visit.served->edition, .client_name = "client"},
                        visit.conversation.Lend()));
  }
}

// The other end of Follower::Fetch.
Verdict Server::SendTables(Visit& visit) {
  if (visit.served->tables || !protocol_.Offers("two-servers")) return Verdict::kNotAdmitted;
  const RandomId held = visit.asked.request.edition;
  visit.served = editions_.AwaitOtherThan(held, Follower::kWaitSeconds);
  visit.Begin(options_.limits, /*may_idle=*/false);
  const Edition& edition = visit.served->edition;
  visit.conversation.Send(Verdict::kAccepted);
  Channel& channel = visit.conversation.channel();
  channel.Send(edition.id);
  channel.Send(edition.size);
  if (edition.id != held) AsInterface<const MirroredDatabase>(*edition.content).Mirror(channel);
  return Verdict::kAccepted;
}

void Server::Count(const std::string& name, uint64_t count) {
  const std::scoped_lock lock(mutex_);
  counts_.at(name) += count;
}

void Server::NoteFault(const std::string& message) {
  {
    const std::scoped_lock lock(mutex_);
    ++counts_.at("faults");
    if (Now() < last_fault_ + 1) return;
    last_fault_ = Now();
  }
  options_.on_fault(message);
}

std::map<std::string, uint64_t> Server::Counts() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, uint64_t> counts = counts_;
  counts.insert({{"connections", acceptor_.open()},
                 {"most_connections", acceptor_.most_open()},
                 {"dropped", acceptor_.dropped()}});
  return counts;
}

}  // namespace upsi::serve
