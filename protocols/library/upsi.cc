// The functions of upsi.h, on service/client.h.

#include "library/upsi.h"

#include <cstddef>
#include <utility>

#include "library/arguments.h"
#include "library/callbacks.h"
#include "library/status.h"
#include "service/client.h"
#include "session/library.h"

namespace upsi::library {
namespace {

constexpr size_t kFirstOptionsSize =
    offsetof(upsi_options, threads) + sizeof(upsi_options::threads);

// The C struct, and behind it the memory that it points to.
class OwnedTerms : public upsi_terms {
 public:
  explicit OwnedTerms(service::Terms terms) : upsi_terms{}, terms_(std::move(terms)) {
    protocol = terms_.protocol.c_str();
    item_kind = terms_.item_kind.c_str();
    most_items = terms_.most_items;
    has_two_servers = terms_.has_two_servers ? 1 : 0;
  }
  OwnedTerms(const OwnedTerms&) = delete;
  OwnedTerms& operator=(const OwnedTerms&) = delete;

 private:
  service::Terms terms_;
};

class OwnedDiscovery : public upsi_discovery {
 public:
  explicit OwnedDiscovery(service::Discovery discovery)
      : upsi_discovery{},
        found_(discovery.found.begin(), discovery.found.end()),
        terms_(std::move(discovery.terms)),
        caveats_(std::move(discovery.caveats)) {
    for (const std::string& caveat : caveats_) caveat_pointers_.push_back(caveat.c_str());
    found = found_.data();
    count = found_.size();
    evaluated = discovery.evaluated;
    sent_bytes = discovery.sent;
    received_bytes = discovery.received;
    terms = &terms_;
    caveats = caveat_pointers_.data();
    caveat_count = caveat_pointers_.size();
  }

 private:
  std::vector<uint8_t> found_;
  OwnedTerms terms_;
  std::vector<std::string> caveats_;
  std::vector<const char*> caveat_pointers_;
};

// Runs the body of a function of upsi.h, and lets no exception out.
template <class Body>
upsi_status Run(upsi_error* error, const Body& body) noexcept {
  if (error != nullptr) error->message[0] = '\0';
  Callbacks callbacks;
  try {
    [[maybe_unused]] static const bool kStarted = (session::StartLibrary(), true);
    body(callbacks);
    return UPSI_OK;
  } catch (...) {
    return ReportCurrentException(callbacks, error);
  }
}

std::string NotEmpty(const char* text, const std::string& name) {
  RequireNotNull(text, name);
  if (*text == '\0') throw ArgumentError(name + " is the empty string");
  return text;
}

service::ClientOptions OptionsOf(const upsi_options* given, Callbacks& callbacks) {
  const upsi_options app = CopyVersioned(given, kFirstOptionsSize, "options");
  service::ClientOptions options = {callbacks.ConnectorFor(app.server, "options->server")};
  if (app.second_server != nullptr) {
    options.second_server = callbacks.ConnectorFor(app.second_server, "options->second_server");
  }
  if (app.state_folder != nullptr) {
    options.state = NotEmpty(app.state_folder, "options->state_folder");
  }
  if (app.protocol != nullptr) options.protocol = NotEmpty(app.protocol, "options->protocol");
  if (app.memory_bytes != 0) options.memory_bytes = app.memory_bytes;
  if (app.threads > UPSI_MOST_THREADS) {
    throw ArgumentError("options->threads is over " + std::to_string(UPSI_MOST_THREADS));
  }
  if (app.threads != 0) options.threads = app.threads;
  return options;
}

std::vector<std::string> ItemsOf(const upsi_item* items, size_t count) {
  if (count > 0) RequireNotNull(items, "items");
  std::vector<std::string> copies;
  if (count > copies.max_size()) throw ArgumentError("count is larger than any array");
  copies.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (items[i].size == 0) continue;
    if (items[i].bytes == nullptr || items[i].size > copies[i].max_size()) {
      throw ArgumentError("items[" + std::to_string(i) + "] is NULL or has an impossible size");
    }
    copies[i].assign(static_cast<const char*>(items[i].bytes), items[i].size);
  }
  return copies;
}

}  // namespace
}  // namespace upsi::library

namespace library = upsi::library;
namespace service = upsi::service;

upsi_status upsi_ask_terms(const upsi_transport* server, upsi_terms** terms, upsi_error* error) {
  if (terms != nullptr) *terms = nullptr;
  return library::Run(error, [&](library::Callbacks& callbacks) {
    library::RequireNotNull(static_cast<void*>(terms), "terms");
    *terms = new library::OwnedTerms(service::AskTerms(callbacks.ConnectorFor(server, "server")));
  });
}

void upsi_terms_free(upsi_terms* terms) { delete static_cast<library::OwnedTerms*>(terms); }

upsi_status upsi_discover(const upsi_options* options, const upsi_item* items, size_t count,
                          upsi_discovery** discovery, upsi_error* error) {
  if (discovery != nullptr) *discovery = nullptr;
  return library::Run(error, [&](library::Callbacks& callbacks) {
    library::RequireNotNull(static_cast<void*>(discovery), "discovery");
    const service::ClientOptions checked = library::OptionsOf(options, callbacks);
    *discovery =
        new library::OwnedDiscovery(service::Discover(checked, library::ItemsOf(items, count)));
  });
}

void upsi_discovery_free(upsi_discovery* discovery) {
  delete static_cast<library::OwnedDiscovery*>(discovery);
}

upsi_status upsi_client_name(const char* state_folder, char name[UPSI_NAME_SIZE],
                             upsi_error* error) {
  if (name != nullptr) name[0] = '\0';
  return library::Run(error, [&](library::Callbacks& /*callbacks*/) {
    library::RequireNotNull(name, "name");
    const std::string digits =
        service::NameOfClient(library::NotEmpty(state_folder, "state_folder"));
    name[digits.copy(name, UPSI_NAME_SIZE - 1)] = '\0';
  });
}
