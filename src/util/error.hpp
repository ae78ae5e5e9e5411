// An error is a fixed number and a message. As a value it is a Fault; thrown, it is a Failure.
#pragma once

#include <muster/muster.h>

#include <cerrno>
#include <stdexcept>
#include <tuple>

#include "util/text.hpp"

namespace muster {

struct Fault {
  int32_t code = MUSTER_OK;
  std::string message{};

  explicit operator bool() const { return code != MUSTER_OK; }
  static auto fields(auto &m) { return std::tie(m.code, m.message); }
};

class Failure : public std::runtime_error {
 public:
  explicit Failure(const Fault &fault) : std::runtime_error(fault.message), code_(fault.code) {}

  int code() const { return code_; }

 private:
  int code_;
};

template <class... Args>
[[noreturn]] void fail(int code, fmt::format_string<Args...> pattern, Args &&...arguments) {
  throw Failure({code, sprint(pattern, std::forward<Args>(arguments)...)});
}

// The text of an errno value.
std::string system_message(int error);

// Throws "cannot <action>: <errno's text>".
[[noreturn]] void fail_system(View action, int error = errno);

// Inside a catch block: whatever was thrown, as a Fault.
Fault current_fault() noexcept;

// Runs `action` and returns what it threw, if anything. After a fault, do not read a struct that
// the action was to assign: g++ 12 can drop its initial value as a dead store.
template <class Action>
Fault attempt(Action &&action) noexcept {
  try {
    action();
    return {};
  } catch (...) {
    return current_fault();
  }
}

}  // namespace muster
