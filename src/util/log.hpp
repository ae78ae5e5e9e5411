// The log that the setting `debug` turns on. Code that logs does no I/O: each daemon sets a sink
// that gets the lines to srun's stderr. With the log off, a call costs one comparison.
//
// Never log a value, a secret or an NCCL id. Keys and names go through quote().
#pragma once

#include <functional>

#include "util/error.hpp"

namespace muster {

enum class LogLevel : uint8_t { off, events, trace };

// For single-threaded programs. Each line that `sink` gets starts with the time and `source`.
void start_log(LogLevel level, std::string source, std::function<void(const std::string &)> sink);

inline LogLevel log_level = LogLevel::off;

// Call it before anything that the sink uses is destroyed.
inline void stop_log() { log_level = LogLevel::off; }

// Check these first if a line's arguments are costly to compute.
inline bool is_logging() { return log_level != LogLevel::off; }
inline bool is_tracing() { return log_level == LogLevel::trace; }

void write_log(View text) noexcept;

template <class... Args>
void log_event(fmt::format_string<Args...> pattern, Args &&...arguments) {
  if (is_logging()) write_log(str_format(pattern, std::forward<Args>(arguments)...));
}

// Under debug=trace, logs a client's request, such as: rank 3: PMI-1 get "k".
void log_request(Rank rank, View protocol, View request, View key = {});

// Runs an action whose error no caller could act on, and logs "cannot WHAT: ERROR" if there is one.
template <class Action>
void log_if_fails(View what, Action &&action) noexcept {
  if (const Error error = catch_error(action)) {
    catch_error([&] { log_event("cannot {}: {}", what, error.message); });
  }
}

}  // namespace muster
