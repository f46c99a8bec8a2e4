#include "psi/protocol.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/error.h"
#include "psi/oprf_driver.h"

namespace upsi {
namespace {

bool Has(const std::vector<std::string>& list, const std::string& entry) {
  return std::ranges::find(list, entry) != list.end();
}

void CheckValue(const std::string& full_name, const Parameter& parameter, const Value& value) {
  const auto* integer = std::get_if<uint64_t>(&value);
  std::string expected;
  if (std::holds_alternative<double>(parameter.default_value)) {
    const auto* real = std::get_if<double>(&value);
    if (real != nullptr && parameter.real_min <= *real && *real <= parameter.real_max) return;
    expected = "a number from " + ToText(parameter.real_min) + " to " + ToText(parameter.real_max);
  } else if (std::holds_alternative<uint64_t>(parameter.default_value)) {
    if (integer != nullptr && parameter.min <= *integer && *integer <= parameter.max) return;
    expected = "an integer from " + ToText(parameter.min) + " to " + ToText(parameter.max);
  } else {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && parameter.unavailable.contains(*text)) {
      throw UsageError(full_name + "=" + *text +
                       " is not available: " + parameter.unavailable.at(*text));
    }
    if (text != nullptr && (parameter.choices.empty() || Has(parameter.choices, *text))) return;
    if (parameter.choices.empty()) expected = "text";
    for (const std::string& choice : parameter.choices) {
      expected += (expected.empty() ? "" : " or ") + choice;
    }
  }
  throw UsageError(full_name + " must be " + expected + ", not " + ToText(value));
}

Choice WithPreferences(Choice choice, const Lookup* lookup) {
  if (lookup == nullptr) return choice;
  std::map<std::string, Value> preferred = lookup->PreferredSettings();
  const auto is_set = [&](const auto& setting) { return choice.settings.contains(setting.first); };
  if (std::ranges::none_of(preferred, is_set)) choice.settings.merge(preferred);
  return choice;
}

// Classic MIRACL has no constant-time code, so choosing it also chooses the tables.
Choice WithImpliedSettings(Choice choice) {
  const auto library = choice.settings.find("oprf.curve_library");
  if (choice.oprf == "ecc-nr" && library != choice.settings.end() &&
      library->second == Value("miracl-classic")) {
    choice.settings.emplace("oprf.encrypt", "tables");
  }
  return choice;
}

Choice WithPostQuantumBaseOt(Choice choice) {
  choice.settings.emplace("ot.base_ot", "ml-kem");
  return choice;
}

bool EditsHints(const Protocol& protocol) {
  const PhaseOptions& options = protocol.options();
  return protocol.Offers("hints") && options.updates > 0 && !options.adds_filters;
}

}  // namespace

std::string ToText(const Value& value) {
  if (const auto* real = std::get_if<double>(&value)) {
    std::array<char, 32> text = {};  // Holds the shortest text that gives back any double.
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), *real).ptr};
  }
  const auto* integer = std::get_if<uint64_t>(&value);
  return integer != nullptr ? std::to_string(*integer) : "'" + std::get<std::string>(value) + "'";
}

Protocol::Protocol(const Choice& choice) {
  const bool has_oprf = !Registry<Driver>().contains(choice.oprf);
  if (has_oprf) oprf_ = Make<Oprf>("oprf", choice.oprf, WithImpliedSettings(choice));
  driver_ = has_oprf ? NewOprfDriver() : Make<Driver>("oprf", choice.oprf, choice);
  lookup_ = MakeIf<Lookup>(has_oprf, "lookup", choice.lookup,
                           Offers("public-prf") ? "upload" : kDefaultLookup, choice);
  const std::string own_filter = lookup_ ? parts_.at("lookup")->default_filter : "";
  filter_ = MakeIf<FilterScheme>(has_oprf || Needs("filter"), "filter", choice.filter,
                                 own_filter.empty() ? kDefaultFilter : own_filter,
                                 WithPreferences(choice, lookup_.get()));
  const std::string& own_ot = parts_.at("oprf")->default_ot;
  const bool is_post_quantum = hardness_.contains("oprf") && hardness_.at("oprf").post_quantum;
  ot_ = MakeIf<OtExtension>(
      Needs("ot"), "ot", choice.ot, own_ot.empty() ? kDefaultOt : own_ot,
      is_post_quantum && !Offers("classical-base-ot") ? WithPostQuantumBaseOt(choice) : choice);
  options_ = PhaseOptions(SettingsOf("psi", PhaseOptions::Info(), choice));
  for (const auto& [name, value] : choice.settings) {
    if (!parameters_.contains(name)) {
      throw UsageError("no part of this protocol has the parameter '" + name + "'");
    }
  }
  CheckCombination();
}

template <class Interface>
std::unique_ptr<Interface> Protocol::Make(const std::string& axis, const std::string& name,
                                          const Choice& choice) {
  const auto found = Registry<Interface>().find(name);
  if (found == Registry<Interface>().end()) throw UsageError("unknown " + axis + " '" + name + "'");
  const Part<Interface>& part = found->second;
  if (!part.info.unavailable.empty()) {
    throw UsageError(name + " is not available: " + part.info.unavailable);
  }
  parts_[axis] = &part.info;
  const Settings settings = SettingsOf(axis, part.info, choice);
  if (part.info.hardness) hardness_[axis] = part.info.hardness(settings);
  return part.make(settings);
}

Settings Protocol::SettingsOf(const std::string& axis, const PartInfo& part, const Choice& choice) {
  Settings settings;
  for (const Parameter& parameter : part.parameters) {
    const std::string full_name = axis + "." + parameter.name;
    const auto given = choice.settings.find(full_name);
    const Value& value = given == choice.settings.end() ? parameter.default_value : given->second;
    CheckValue(full_name, parameter, value);
    settings.values[parameter.name] = parameters_[full_name] = value;
    if (parameter.is_local) local_parameters_.push_back(full_name);
  }
  return settings;
}

template <class Interface>
std::unique_ptr<Interface> Protocol::MakeIf(bool has, const std::string& axis,
                                            const std::optional<std::string>& name,
                                            const std::string& default_name, const Choice& choice) {
  if (has) return Make<Interface>(axis, name.value_or(default_name), choice);
  if (!name) return nullptr;
  const std::string noun = axis == "ot" ? "OT" : axis;
  throw UsageError(choice.oprf + " uses no " + noun + ", so it cannot take the " + noun + " '" +
                   *name + "'");
}

template <class Interface>
const Interface& Protocol::Required(const std::unique_ptr<Interface>& part,
                                    const std::string& what) const {
  if (!part) throw UsageError(parts_.at("oprf")->name + " has no " + what);
  return *part;
}

const Oprf& Protocol::oprf() const { return Required(oprf_, "OPRF: it is a driver of its own"); }
const FilterScheme& Protocol::filter() const { return Required(filter_, "filter"); }
const Lookup& Protocol::lookup() const { return Required(lookup_, "lookup"); }

FilterPlan Protocol::PlanFilter(uint64_t items, bool stored) const {
  return stored ? filter().PlanHolding(filter().Grown({}, items), items) : filter().Plan(items);
}

void Protocol::LoadConstants() {
  if (oprf_) oprf_->LoadConstants();
  driver_->LoadConstants();
}

bool Protocol::Offers(const std::string& capability) const {
  return std::ranges::any_of(
      parts_, [&](const auto& part) { return Has(part.second->offers, capability); });
}

bool Protocol::Needs(const std::string& capability) const {
  return std::ranges::any_of(parts_,
                             [&](const auto& part) { return Has(part.second->needs, capability); });
}

void Protocol::Require(const std::string& who, const std::string& capability) const {
  if (Offers(capability)) return;
  std::string names;
  for (const auto& [axis, part] : parts_) names += (names.empty() ? "" : ", ") + part->name;
  throw UsageError(who + " needs '" + capability + "', which none of " + names + " offers");
}

void Protocol::CheckCombination() const {
  for (const auto& [axis, part] : parts_) {
    for (const std::string& capability : part->needs) Require(axis + " " + part->name, capability);
  }
  if (oprf_ && (!Offers("client-key") || options_.regions.is_split())) {
    Require("a database that is encrypted once for all clients", "server-key");
  }
  if (Offers("client-key") && (Offers("server-key") || Offers("stored-state"))) {
    throw UsageError(
        "an OPRF that offers 'client-key' cannot offer 'server-key' or 'stored-state'");
  }
  if (options_.updates > 0) Require("psi.updates", "update");
  if (options_.adds_filters && !oprf_) {
    throw UsageError(
        "psi.update_method=" + std::get<std::string>(parameters_.at("psi.update_method")) +
        " needs an OPRF whose filter the server builds");
  }
  if (options_.batches > 1 && !options_.adds_filters && !(lookup_ && lookup_->uses_edits())) {
    Require("psi.update_batches with psi.update_method=in-place", "two-servers");
    throw UsageError("psi.update_batches with psi.update_method=in-place needs two-server PIR");
  }
  if (options_.regions.is_split()) Require("psi.regions", "regions");
  if (options_.query_limit > 0 && Offers("public-prf")) {
    throw UsageError("psi.query_limit cannot hold a client of " + parts_.at("oprf")->name +
                     ", who can work out the values without the server");
  }
  // Only such a part says what it is about to spend.
  if (options_.query_limit > 0) Require("psi.query_limit", "stored-state");
}

Security Protocol::SecurityAgainst(bool client, const std::string& axis) const {
  const bool is_reversed = axis == "ot" && Offers("client-sends-ots");
  return client != is_reversed ? parts_.at(axis)->client_security
                               : parts_.at(axis)->server_security;
}

Security Protocol::ClientSecurity() const {
  Security weakest = EditsHints(*this) ? Security::kSemiHonest : Security::kMalicious;
  for (const auto& [axis, part] : parts_) weakest = std::min(weakest, SecurityAgainst(true, axis));
  return weakest;
}

Security Protocol::ServerSecurity() const {
  Security weakest = Offers("public-prf") ? Security::kNone : Security::kMalicious;
  for (const auto& [axis, part] : parts_) weakest = std::min(weakest, SecurityAgainst(false, axis));
  return weakest;
}

Hardness Protocol::CombinedHardness() const {
  Hardness all = {.post_quantum = true};
  for (const auto& [axis, hardness] : hardness_) {
    for (const std::string& assumption : hardness.assumptions) {
      if (!Has(all.assumptions, assumption)) all.assumptions.push_back(assumption);
    }
    all.security_bits = std::min(all.security_bits, hardness.security_bits);
    all.post_quantum &= hardness.post_quantum;
  }
  for (const auto& [axis, part] : parts_) {
    if (hardness_.contains(axis)) continue;
    all.assumptions.push_back("not declared by " + part->name);
    all.security_bits = Hardness::kNoBound;
    all.post_quantum = false;
  }
  return all;
}

std::vector<std::string> Protocol::Caveats() const {
  std::vector<std::string> caveats = oprf_ ? oprf_->Caveats() : driver_->Caveats();
  for (const auto& [axis, part] : parts_) {
    // A semi-honest OT's caveat is about its receiver.
    const bool is_moot = axis == "ot" && SecurityAgainst(true, axis) > part->client_security;
    if (!part->caveat.empty() && !is_moot) caveats.push_back(part->caveat);
  }
  if (lookup_) std::ranges::copy(lookup_->Caveats(), std::back_inserter(caveats));
  if (ot_ && SecurityAgainst(true, "ot") == Security::kMalicious && !Offers("client-sends-ots")) {
    caveats.emplace_back(
        "The server must bar a client whose OT checks keep failing, since each try is a guess at "
        "bits of the OTs' secret. upsi does so only with stored state.");
  }
  if (options_.updates > 0) {
    caveats.emplace_back(
        "Updates show the client how many items joined and left, and when an item that it "
        "evaluates did so.");
  }
  if (EditsHints(*this)) {
    caveats.emplace_back(
        "Updating hints in place lets a malicious client recover deleted records. Hetz et al. "
        "(§4.2) say that no formal security against such a client is possible, and consider the "
        "attack irrelevant in their setting.");
  }
  if (options_.regions.is_split()) {
    caveats.emplace_back(
        "with regions, the server learns which regions the client downloads, and so where its "
        "contacts are, unless it takes all; the client learns the size of each, and its changes");
  }
  return caveats;
}

std::string Protocol::Describe(const std::vector<std::string>& axes) const {
  std::string text;
  for (const auto& [axis, part] : parts_) {
    if (Has(axes, axis)) text.append(axis).append("=").append(part->name).append(" ");
  }
  for (const auto& [name, value] : parameters_) {
    if (Has(local_parameters_, name)) continue;
    if (Has(axes, name.substr(0, name.find('.')))) text += name + "=" + ToText(value) + " ";
  }
  return text;
}

}  // namespace upsi
