#include "party/steps.h"

#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/cpu.h"
#include "core/error.h"
#include "party/control.h"

namespace upsi {
namespace {

// Over all threads, those that have ended too.
double CpuSeconds() {
  timespec time = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

Steps::Steps(const Job& job) : job_(job), protocol_(job.choice) {
  if (job.token.empty()) throw UsageError("a run needs a token");
  job.CheckAgainst(protocol_);
  protocol_.LoadConstants();
  startup_seconds_ = Now() - created_;
}

void Steps::Ingest(const std::function<void()>& read) {
  const double started = Now();
  read();
  ingest_seconds_ += Now() - started;
}

void Steps::Ready(uint64_t size, Json more) {
  more.update({{"size", size},
               {"ingest_seconds", ingest_seconds_},
               {"startup_seconds", startup_seconds_},
               {"code_path", NameOf(ActiveCodePath())}});
  control::Emit("ready", std::move(more));
}

void Steps::Run(const std::string& command, const std::function<void()>& work,
                const std::function<void(Json&)>& afterwards) {
  control::AwaitCommand(command);
  meter_.timers.clear();
  const double started = Now(), cpu_before = CpuSeconds();
  work();
  Channel::Counts counts = channel_ ? channel_->TakeCounts() : Channel::Counts{};
  for (std::optional<Channel>* stream : {&setup_stream_, &online_stream_}) {
    const Channel::Counts greeting = *stream ? (*stream)->TakeCounts() : Channel::Counts{};
    counts.sent += greeting.sent;
    counts.received += greeting.received;
  }
  Channel::Counts more = third_party_ ? third_party_->TakeCounts() : Channel::Counts{};
  const Channel::Counts between =
      third_party_is_fellow_server_ ? std::exchange(more, {}) : Channel::Counts{};
  const double cpu_seconds = CpuSeconds() - cpu_before, ended = Now();
  Json done = {{"command", command},
               {"started", started},
               {"ended", ended},
               {"cpu_seconds", cpu_seconds},
               {"sent", counts.sent + more.sent},
               {"received", counts.received + more.received},
               {"between_servers", between.sent},
               {"rounds", DivideRoundingUp(std::max(counts.flights, more.flights), 2)},
               {"timers", meter_.timers},
               {"stopped", control::WasStopped()}};
  afterwards(done);
  control::Emit("done", std::move(done));
}

void Steps::Phase(const std::string& command, const Work& work) {
  if (!channel_) throw std::logic_error("a phase is run before the parties are connected");
  const Session session = {*channel_, meter_, job_.threads,
                           third_party_ ? &*third_party_ : nullptr};
  Run(command, [&] { work(session); });
}

void Steps::SetupAndOnline(const Work& setup, const Work& evaluate, const Work& find) {
  if (key_per_client()) Phase("evaluate", evaluate);
  Phase("setup", setup);
  Phase("online", [&](const Session& session) {
    if (!key_per_client()) evaluate(session);
    find(session);
  });
}

void Steps::Stream(const std::function<void(const Streams&)>& work) {
  if (!channel_) throw std::logic_error("a phase is run before the parties are connected");
  Channel* const third_party = third_party_ ? &*third_party_ : nullptr;
  Meter setup_meter;
  const Session base = {*channel_, meter_, job_.threads, third_party};
  const Session setup = {setup_stream_ ? *setup_stream_ : *channel_, setup_meter, job_.threads,
                         third_party};
  const Session online = {online_stream_ ? *online_stream_ : *channel_, meter_, job_.threads,
                          third_party};
  std::map<std::string, Channel::Counts> counts;
  Run(
      "stream",
      [&] {
        work({base, setup, online});
        counts["online"] = online.channel.TakeCounts();
        counts["setup"] = setup.channel.TakeCounts();
        counts["base"] = base.channel.TakeCounts();
        meter_.timers.merge(setup_meter.timers);
        meter_.facts.merge(setup_meter.facts);
      },
      [&](Json& done) {
        // So far `done` has only what went to and from a second server, which is online.
        for (const auto& [name, count] : counts) {
          const auto more = [&, is_online = name == "online"](const char* key) {
            return is_online ? done[key].get<uint64_t>() : 0;
          };
          done["phases"][name] = {
              {"sent", count.sent + more("sent")},
              {"received", count.received + more("received")},
              {"rounds", std::max(DivideRoundingUp(count.flights, 2), more("rounds"))}};
        }
        for (const auto& [name, count] : counts) {
          done["sent"] = done["sent"].get<uint64_t>() + count.sent;
          done["received"] = done["received"].get<uint64_t>() + count.received;
        }
      });
}

void Steps::Connect(const Peer& peer, uint64_t server_size, const Peer* second_server) {
  Run("connect", [&] {
    channel_.emplace(Meet(peer, server_size));
    if (job_.streamed && !peer.only_online) {
      setup_stream_.emplace(Meet(peer, server_size));
      online_stream_.emplace(Meet(peer, server_size));
    }
    if (second_server != nullptr) third_party_.emplace(Meet(*second_server, server_size));
  });
}

void Steps::Mirror(const Peer& other_server, uint64_t server_size,
                   const std::function<void(Channel&)>& work) {
  if (job_.servers_token.empty()) throw UsageError("two servers need a servers_token");
  third_party_is_fellow_server_ = true;
  Run("mirror", [&] {
    work(third_party_ ? *third_party_ : third_party_.emplace(Meet(other_server, server_size)));
  });
}

Channel Steps::Meet(const Peer& peer, uint64_t server_size) const {
  // A server that encrypts for each client is silent meanwhile.
  constexpr double kSecondsPerItem = 1e-3;
  const double silence = key_per_client() ? kSecondsPerItem * static_cast<double>(server_size) : 0;
  Channel channel(peer.open(), peer.name, job_.timeout_seconds + silence);
  const Digest ours = Sha256()
                          .Add(server_size)
                          .Add(job_.client_size)
                          .Add(protocol_.Offers("two-servers") ? 0 : job_.seed)  // One lacks it.
                          .Add(job_.state.has_value())
                          .Add(job_.streamed)
                          .Add(protocol_.Describe({"oprf", "filter", "lookup", "ot", "psi"}))
                          .Finish();
  Digest theirs;
  try {
    channel.Send(ours);
    channel.Receive(theirs);
  } catch (const ProtocolError& error) {
    throw ProtocolError(std::string(error.what()) +
                        " before the first message: is the token right?");
  }
  if (theirs != ours) throw ProtocolError(peer.name + " has other parts, parameters or sets");
  return channel;
}

void Steps::Finish(uint64_t peak_memory, std::optional<double> false_positive_rate, Json more) {
  if (false_positive_rate) more["false_positive_rate"] = *false_positive_rate;
  more.update({{"peak_memory", peak_memory}, {"facts", meter_.facts}});
  control::Emit("result", std::move(more));
}

void Steps::Store(const std::function<uint64_t()>& store) {
  uint64_t bytes = 0;
  Run(
      "store", [&] { bytes = store(); }, [&](Json& done) { done["bytes"] = bytes; });
}

// Not getrusage: its figure starts from that of the process that started this one.
uint64_t PeakMemory() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    uint64_t kibibytes = 0;
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  throw std::runtime_error("cannot read the peak memory from /proc/self/status");
}

}  // namespace upsi
