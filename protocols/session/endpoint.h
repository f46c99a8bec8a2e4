// What Client, Server and SecondServer share: running the steps of session/steps.h in order.
#pragma once

#include <vector>

#include "psi/optional_interfaces.h"
#include "session/connections.h"

namespace upsi::session {

// One party of one run. The protocol must have loaded its constants, and must outlive the party.
// A step throws ProtocolError if a peer fails or misbehaves, and UsageError if a file cannot be
// used. After an exception, drop the object.
class Endpoint {
 public:
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  virtual ~Endpoint() = default;

  bool done() const { return next_ == steps_.size(); }
  Step next() const { return steps_.at(next_); }

  // Runs the next step. All that the step sends has been flushed on return.
  StepTraffic RunNext();

  // Runs all remaining steps.
  void Run();

  // The timers of the last step, and the facts of all steps so far.
  Meter& meter() { return meter_; }

 protected:
  // Throws UsageError if CheckOptions does. The connectors are as for Connections.
  Endpoint(Role role, const Protocol& protocol, Options options, Connector peer,
           Connector third_party);

  const Protocol& protocol() const { return protocol_; }
  const Options& options() const { return options_; }
  uint64_t capacity() const { return protocol_.options().Capacity(options_.client_size); }
  bool key_per_client() const { return protocol_.Offers("client-key"); }

 private:
  // A role overrides those in which it has work. psi/driver.h and psi/optional_interfaces.h
  // describe the phases.
  virtual void Load() {}
  virtual void ServerSetup() {}
  virtual void Mirror(Channel& /*other_server*/) {}
  virtual void Base(const Session& /*session*/) {}
  virtual void Setup(const Session& session) = 0;
  virtual void Evaluate(const Session& /*session*/) {}
  virtual void Find(const Session& session) = 0;
  // Base, Setup and Evaluate at once. Returns false, and does nothing, if the driver cannot.
  virtual bool Overlap(const Streams& /*streams*/) { return false; }
  virtual void Change() {}
  virtual void Update(const Session& /*session*/) {}
  virtual bool FindAdded(const Session& session) = 0;
  virtual void Store() {}

  void RunStep(Step step);
  void Stream();
  Session SessionOn(Channel& channel, Meter& meter);

  const Protocol& protocol_;
  Options options_;
  Connections connections_;
  std::vector<Step> steps_;
  size_t next_ = 0;
  Meter meter_;
  bool found_added_ = false;  // The update has brought the client's result up to date.
};

}  // namespace upsi::session
