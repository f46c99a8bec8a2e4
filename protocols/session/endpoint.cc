#include "session/endpoint.h"

namespace upsi::session {

Endpoint::Endpoint(Role role, const Protocol& protocol, Options options, Connector peer,
                   Connector third_party)
    : protocol_(protocol),
      options_(std::move(options)),
      connections_(role, protocol, options_, std::move(peer), std::move(third_party)),
      steps_(StepsOf(role, protocol, options_)) {
  CheckOptions(protocol, options_);
}

StepTraffic Endpoint::RunNext() {
  const Step step = next();
  meter_.timers.clear();
  RunStep(step);
  ++next_;
  return connections_.TakeTraffic(step);
}

void Endpoint::Run() {
  while (!done()) RunNext();
}

void Endpoint::RunStep(Step step) {
  const auto session = [this] { return SessionOn(connections_.base(), meter_); };
  switch (step) {
    case Step::kLoad:
      return Load();
    case Step::kServerSetup:
      return ServerSetup();
    case Step::kMirror:
      return Mirror(connections_.OtherServer());
    case Step::kConnect:
      return connections_.Connect();
    case Step::kBase:
      return Base(session());
    case Step::kEvaluate:
      return Evaluate(session());
    case Step::kSetup:
      return Setup(session());
    case Step::kOnline:
      if (!key_per_client()) Evaluate(session());
      return Find(session());
    case Step::kStream:
      return Stream();
    case Step::kChange:
      return Change();
    case Step::kUpdate:
      Update(session());
      found_added_ = FindAdded(session());
      return;
    case Step::kRecheck:
      if (!found_added_) Find(session());
      return;
    case Step::kStore:
      return Store();
  }
}

void Endpoint::Stream() {
  Meter setup_meter;  // The setup may run on another thread.
  const Session base = SessionOn(connections_.base(), meter_);
  const Session setup = SessionOn(connections_.setup(), setup_meter);
  const Session online = SessionOn(connections_.online(), meter_);
  if (!Overlap({base, setup, online})) {
    Base(base);
    base.channel.Flush();
    Setup(setup);
    setup.channel.Flush();
    Evaluate(online);
  }
  Find(online);
  meter_.timers.merge(setup_meter.timers);
  meter_.facts.merge(setup_meter.facts);
}

Session Endpoint::SessionOn(Channel& channel, Meter& meter) {
  return {channel, meter, options_.threads, connections_.third_party(), options_.client_size};
}

}  // namespace upsi::session
