// The basic types that every layer shares.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace muster {

// Bytes may hold anything, NULs included; a View borrows them.
using Bytes = std::string;
using View = std::string_view;
using SharedBytes = std::shared_ptr<const Bytes>;

// A task's number in the whole step. Subgroups renumber their ranks only in the client library.
using Rank = uint32_t;

// A node's number in the step. The hub is addressed like a node.
using NodeId = uint32_t;
inline constexpr NodeId kHub = UINT32_MAX;

// Names a set of ranks that make collective calls together.
using GroupId = uint64_t;
inline constexpr GroupId kWorld = 0;

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = std::chrono::milliseconds;

// A timestamp in nanoseconds, which can be compared between the processes of one node.
inline uint64_t stamp_of(Time time) {
  return static_cast<uint64_t>(std::chrono::nanoseconds(time.time_since_epoch()).count());
}

inline SharedBytes share(Bytes bytes) { return std::make_shared<const Bytes>(std::move(bytes)); }

// One visitor made of several lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// A base for objects that callbacks point at, and which therefore must not move.
class NonCopyable {
 public:
  NonCopyable(const NonCopyable &) = delete;
  NonCopyable &operator=(const NonCopyable &) = delete;

 protected:
  NonCopyable() = default;
  ~NonCopyable() = default;
};

}  // namespace muster
