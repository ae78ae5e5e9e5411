// An error is a fixed code and a message. It is passed as an Error, and thrown as an Exception.
#pragma once

#include <muster/muster.h>

#include <cerrno>
#include <stdexcept>
#include <tuple>

#include "util/text.hpp"

namespace muster {

struct Error {
  int32_t code = MUSTER_OK;
  std::string message{};

  explicit operator bool() const { return code != MUSTER_OK; }
  static auto fields(auto &m) { return std::tie(m.code, m.message); }
};

class Exception : public std::runtime_error {
 public:
  explicit Exception(const Error &error) : std::runtime_error(error.message), code_(error.code) {}

  int code() const { return code_; }

 private:
  int code_;
};

template <class... Args>
[[noreturn]] void fail(int code, fmt::format_string<Args...> pattern, Args &&...arguments) {
  throw Exception({code, str_format(pattern, std::forward<Args>(arguments)...)});
}

// The text of an errno value.
std::string system_message(int error_number);

// Throws "cannot <action>: <errno's text>".
[[noreturn]] void fail_system(View action, int error_number = errno);

// Returns the exception being handled, as an Error. Call it only inside a catch block.
Error current_error() noexcept;

// Runs `action` and returns what it threw, if anything. After an error, do not read a struct that
// the action was to assign: g++ 12 can drop its initial value as a dead store.
template <class Action>
Error catch_error(Action &&action) noexcept {
  try {
    action();
    return {};
  } catch (...) {
    return current_error();
  }
}

}  // namespace muster
