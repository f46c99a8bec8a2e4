#include "session/steps.h"

#include <map>

namespace upsi::session {

const char* NameOf(Step step) {
  static const std::map<Step, const char*> kNames = {
      {Step::kLoad, "load"},     {Step::kServerSetup, "server_setup"},
      {Step::kMirror, "mirror"}, {Step::kConnect, "connect"},
      {Step::kBase, "base"},     {Step::kEvaluate, "evaluate"},
      {Step::kSetup, "setup"},   {Step::kOnline, "online"},
      {Step::kStream, "stream"}, {Step::kChange, "change"},
      {Step::kUpdate, "update"}, {Step::kRecheck, "recheck"},
      {Step::kStore, "store"}};
  return kNames.at(step);
}

std::vector<Step> StepsOf(Role role, const Protocol& protocol, const Options& options) {
  const bool is_server = role == Role::kServer;
  const bool mirrors =
      role != Role::kClient && protocol.Offers("two-servers") && !options.is_mirrored;
  const bool stored = options.state.has_value();
  // With stored state, the set changes between runs and not within one.
  const bool changes = !stored && protocol.options().updates > 0;

  std::vector<Step> steps;
  const auto add = [&](Step step, bool condition) {
    if (condition) steps.push_back(step);
  };
  add(Step::kLoad, stored);
  add(Step::kServerSetup, is_server);
  add(Step::kMirror, mirrors);
  add(Step::kConnect, true);
  if (options.streamed) {
    add(Step::kStream, true);
  } else {
    add(Step::kBase, true);
    add(Step::kEvaluate, protocol.Offers("client-key"));
    add(Step::kSetup, true);
    add(Step::kUpdate, stored);
    add(Step::kOnline, true);
  }
  if (changes) {
    add(Step::kChange, is_server);
    add(Step::kMirror, mirrors);
    add(Step::kUpdate, true);
    add(Step::kRecheck, true);
  }
  add(Step::kStore, stored);
  return steps;
}

}  // namespace upsi::session
