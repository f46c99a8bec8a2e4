// The party's control channel to the harness: standard input and output.
#pragma once

#include <optional>
#include <string>

#include "party/job.h"

namespace upsi::control {

// The first line. Throws UsageError unless it is a JSON object.
Json ReadJob();

// The next line, or nothing once standard input has ended. Not after StartWatching.
std::optional<Json> ReadCommand();

// Prints {"event": event, ...fields} as one line. Thread-safe.
void Emit(const std::string& event, Json fields);

// From now on a progress line is printed every second, and the process ends as soon as standard
// input does. Background threads do this, so end the process with Exit.
void StartWatching();

// Whether the process was stopped since StartWatching: by a signal, or for over half a second by
// anything else, such as a paused container.
bool WasStopped();

void SetProgress(double fraction);

// Waits for the next command. Needs StartWatching.
Json NextCommand();
// Waits for the next command, and throws UsageError unless it is `name`. Needs StartWatching.
// Meanwhile it answers pings, which may ask for a WarmUp. It returns no earlier than the command's
// `not_before`.
Json AwaitCommand(const std::string& name);

// Ends the process between two lines of output.
[[noreturn]] void Exit(int code);

}  // namespace upsi::control
