#include "service/protocol_text.h"

#include <algorithm>
#include <sstream>

#include "core/error.h"
#include "service/client.h"

namespace upsi::service {
namespace {

// The entries NAME=VALUE of Protocol::Describe. A value in quotes may hold spaces.
std::map<std::string, std::string> EntriesOf(std::string_view text) {
  std::map<std::string, std::string> entries;
  while (!text.empty()) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos) throw UsageError("an entry has no value");
    const std::string_view rest = text.substr(equals + 1);
    const size_t quote = rest.starts_with('\'') ? rest.find("' ", 1) : 0;
    const size_t end = std::min(rest.find(' ', quote), rest.size());
    entries.emplace(text.substr(0, equals), rest.substr(0, end));
    text = rest.substr(std::min(end + 1, rest.size()));
  }
  return entries;
}

// A malformed value becomes one whose text differs, which ChoiceFrom refuses.
Value ValueLike(Value example, const std::string& text) {
  std::istringstream digits(text);
  digits.imbue(std::locale::classic());
  if (auto* const integer = std::get_if<uint64_t>(&example)) {
    digits >> *integer;
  } else if (auto* const real = std::get_if<double>(&example)) {
    digits >> *real;
  } else if (text.size() >= 2) {
    example = text.substr(1, text.size() - 2);
  }
  return example;
}

Choice Parse(const std::string& text) {
  std::map<std::string, std::string> entries = EntriesOf(text);
  const auto part = [&](const std::string& axis) {
    const auto entry = entries.extract(axis);
    return entry ? std::optional(entry.mapped()) : std::nullopt;
  };
  Choice choice = {part("oprf").value_or(""), part("filter"), part("lookup"), part("ot")};
  const Protocol defaults(choice);
  for (const auto& [name, value] : entries) {
    const auto known = defaults.parameters().find(name);
    if (known == defaults.parameters().end()) throw UsageError("unknown parameter '" + name + "'");
    choice.settings[name] = ValueLike(known->second, value);
  }
  return choice;
}

// One that the lookup does not have by default, such as that its failures depend on the items.
std::optional<std::string> CaveatOfLookupParameters(const Protocol& protocol) {
  const auto& parts = protocol.parts();
  if (!parts.contains("lookup")) return std::nullopt;
  const Protocol defaults(
      {parts.at("oprf")->name, parts.at("filter")->name, parts.at("lookup")->name});
  const std::vector<std::string> usual = defaults.lookup().Caveats();
  for (const std::string& caveat : protocol.lookup().Caveats()) {
    if (std::ranges::find(usual, caveat) == usual.end()) return caveat;
  }
  return std::nullopt;
}

}  // namespace

std::string TextOf(const Protocol& protocol) {
  std::string text = protocol.Describe({"oprf", "filter", "lookup", "ot", "psi"});
  text.pop_back();  // A space.
  return text;
}

Choice ChoiceFrom(const std::string& text) {
  try {
    Choice choice = Parse(text);
    if (TextOf(Protocol(choice)) != text) throw UsageError("its parameters are not this build's");
    return choice;
  } catch (const UsageError& error) {
    throw ProtocolError(std::string("this build cannot run the server's protocol: ") +
                        error.what());
  }
}

bool ShowsItems(const Protocol& protocol) {
  return protocol.ServerSecurity() == Security::kNone || protocol.Offers("ideal");
}

std::optional<std::string> WhyUnsafe(const Protocol& protocol) {
  if (ShowsItems(protocol)) return "it does not hide the client's items from the server";
  if (protocol.Offers("shows-values")) return "it shows the client's PRF values to a server";
  if (auto caveat = CaveatOfLookupParameters(protocol)) return caveat;
  if (const uint64_t bits = protocol.CombinedHardness().security_bits; bits < kLeastSecurityBits) {
    return "it has " + std::to_string(bits) + " bits of security, and not " +
           std::to_string(kLeastSecurityBits);
  }
  return std::nullopt;
}

}  // namespace upsi::service
