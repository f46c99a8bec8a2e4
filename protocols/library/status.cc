#include "library/status.h"

#include <algorithm>
#include <new>
#include <string_view>

#include "library/arguments.h"
#include "service/refusal.h"

namespace upsi::library {
namespace {

upsi_status StatusOf(service::Refusal refusal) {
  switch (refusal) {
    case service::Refusal::kBusy:
      return UPSI_SERVER_BUSY;
    case service::Refusal::kTooManyItems:
      return UPSI_TOO_MANY_ITEMS;
    case service::Refusal::kNotAdmitted:
      return UPSI_NOT_ADMITTED;
    case service::Refusal::kOverQuota:
      return UPSI_OVER_QUOTA;
    case service::Refusal::kBarred:
      return UPSI_BARRED;
    case service::Refusal::kStaleState:
      return UPSI_STALE_STATE;
    case service::Refusal::kUnsafeProtocol:
      return UPSI_UNSAFE_PROTOCOL;
  }
  return UPSI_PROTOCOL_FAILED;
}

upsi_status Report(upsi_status status, std::string_view message, upsi_error* error) {
  if (error == nullptr) return status;
  const auto printable = [](unsigned char byte) { return byte < ' ' || byte == 0x7f ? ' ' : byte; };
  *std::ranges::transform(message.substr(0, UPSI_MESSAGE_SIZE - 1), error->message, printable).out =
      '\0';
  return status;
}

}  // namespace

upsi_status ReportCurrentException(const Callbacks& callbacks, upsi_error* error) noexcept {
  try {
    throw;
  } catch (const ArgumentError& thrown) {
    return Report(UPSI_INVALID_ARGUMENT, thrown.what(), error);
  } catch (const service::RefusedError& thrown) {
    return Report(StatusOf(thrown.refusal()), thrown.what(), error);
  } catch (const ProtocolError& thrown) {
    const std::optional<std::string>& failure = callbacks.failure();
    return failure ? Report(UPSI_TRANSPORT_FAILED, *failure, error)
                   : Report(UPSI_PROTOCOL_FAILED, thrown.what(), error);
  } catch (const UsageError& thrown) {
    return Report(UPSI_UNUSABLE, thrown.what(), error);
  } catch (const BusyError& thrown) {
    return Report(UPSI_FOLDER_IN_USE, thrown.what(), error);
  } catch (const std::bad_alloc&) {
    return Report(UPSI_SYSTEM_FAILED, "out of memory", error);
  } catch (const std::exception& thrown) {
    return Report(UPSI_SYSTEM_FAILED, thrown.what(), error);
  } catch (...) {
    return Report(UPSI_SYSTEM_FAILED, "an unknown exception was thrown", error);
  }
}

}  // namespace upsi::library

const char* upsi_status_name(int status) {
#define UPSI_NAMED(name) \
  case name:             \
    return #name
  switch (status) {
    UPSI_NAMED(UPSI_OK);
    UPSI_NAMED(UPSI_INVALID_ARGUMENT);
    UPSI_NAMED(UPSI_UNUSABLE);
    UPSI_NAMED(UPSI_FOLDER_IN_USE);
    UPSI_NAMED(UPSI_TRANSPORT_FAILED);
    UPSI_NAMED(UPSI_PROTOCOL_FAILED);
    UPSI_NAMED(UPSI_SYSTEM_FAILED);
    UPSI_NAMED(UPSI_SERVER_BUSY);
    UPSI_NAMED(UPSI_TOO_MANY_ITEMS);
    UPSI_NAMED(UPSI_NOT_ADMITTED);
    UPSI_NAMED(UPSI_OVER_QUOTA);
    UPSI_NAMED(UPSI_BARRED);
    UPSI_NAMED(UPSI_STALE_STATE);
    UPSI_NAMED(UPSI_UNSAFE_PROTOCOL);
    default:
      return "unknown";
  }
#undef UPSI_NAMED
}
