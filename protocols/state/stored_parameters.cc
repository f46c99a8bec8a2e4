#include "state/stored_parameters.h"

namespace upsi {

void RequireStoredState(const Protocol& protocol) {
  if (protocol.options().adds_filters) {
    throw UsageError("stored state takes its updates in place: leave out psi.update_method");
  }
  protocol.Require("stored state", "stored-state");
  protocol.Require("stored state", "update");
}

bool CanKeepState(const Protocol& protocol) {
  return !protocol.options().adds_filters && protocol.Offers("stored-state") &&
         protocol.Offers("update");
}

StoredParameters StoredParametersOf(const Protocol& protocol) {
  StoredParameters parameters;
  for (const auto& [axis, part] : protocol.parts()) {
    parameters[axis] = {part->name};
    for (const Parameter& parameter : part->parameters) {
      const std::string name = axis + "." + parameter.name;
      const Value& value = protocol.parameters().at(name);
      parameters[name] = {ToText(value), value == parameter.default_value, parameter.is_local};
    }
  }
  parameters["psi.regions"] = {ToText(protocol.parameters().at("psi.regions")),
                               !protocol.options().regions.is_split()};
  return parameters;
}

std::vector<std::string> CaveatsWithState(const Protocol& protocol) {
  std::vector<std::string> caveats = protocol.Caveats();
  caveats.emplace_back(
      "With stored state, the server recognises a returning client and learns how many of its "
      "items are new. The client sees each update, and so when an item that it evaluates joined or "
      "left.");
  caveats.emplace_back(
      "Rolling back the server's whole file system to a snapshot is not detected, and lets a "
      "dishonest client use a precomputation twice.");
  return caveats;
}

}  // namespace upsi
