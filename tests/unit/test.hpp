// What every unit test uses. Check runs each TEST in a process of its own.
//
//     CK_RUN_SUITE=fence ./unit-tests         one suite; CK_RUN_CASE=NAME runs one test
//     CK_FORK=no gdb ./unit-tests            all in one process
//     MUSTER_TEST_SEED=7 ./unit-tests        other random inputs; a failure names its seed
#pragma once

#include <utility>

#include "util/error.hpp"

#define TEST(suite, name)                                                    \
  void suite##_##name();                                                     \
  [[maybe_unused]] const bool suite##_##name##_enrolled =                    \
      ::muster::test::enrol(#suite, #name, suite##_##name, MUSTER_HERE("")); \
  void suite##_##name()

#define MUSTER_HERE(text) (::muster::test::Place{__FILE__, __LINE__, text})

// A failed expectation ends its test.
#define EXPECT(...) \
  ::muster::test::expect(MUSTER_HERE(#__VA_ARGS__), static_cast<bool>(__VA_ARGS__))
#define EXPECT_EQ(actual, ...) \
  ::muster::test::expect_equal(MUSTER_HERE(#actual), actual, __VA_ARGS__)

// The statement must throw a Exception with this code and exactly this message.
#define EXPECT_REFUSED(statement, code, message) \
  ::muster::test::expect_equal(MUSTER_HERE(#statement), ERROR_OF(statement), Error{code, message})
#define ERROR_OF(...) ::muster::catch_error([&] { __VA_ARGS__; })

namespace muster {

inline bool operator==(const Error &a, const Error &b) {
  return a.code == b.code && a.message == b.message;
}

}  // namespace muster

namespace muster::test {

using namespace std::literals;

struct Place {
  const char *file;
  int line;
  const char *text;
};

bool enrol(const char *suite, const char *name, void (*body)(), Place place) noexcept;
[[noreturn]] void report(Place place, const std::string &problem);

// Names the case that a loop has reached, for the message of a failure.
void note_case(View description);

// The bytes called `name` in golden/`file`.hex.
Bytes golden(View file, View name);

// Gives the same numbers for the same seed, whatever the standard library.
class Random {
 public:
  Random();
  // One of many that the same seed gives.
  explicit Random(uint64_t stream);

  uint64_t next();
  uint32_t below(size_t bound) { return static_cast<uint32_t>(next() % bound); }
  uint32_t between(uint32_t least, uint32_t most) { return least + below(most - least + 1); }
  bool one_in(uint32_t count) { return below(count) == 0; }
  Bytes bytes(size_t size);
  std::string text(size_t size, View alphabet);

  template <class T>
  void shuffle(std::vector<T> &values) {
    for (size_t left = values.size(); left > 1; --left) {
      std::swap(values[left - 1], values[below(left)]);
    }
  }

 private:
  uint64_t state_;
};

template <class T>
std::string show(const T &value) {
  if constexpr (std::is_convertible_v<T, View>) {
    return quote(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::to_string(value);
  } else if constexpr (std::is_enum_v<T>) {
    return std::to_string(static_cast<int64_t>(value));
  } else if constexpr (std::is_same_v<T, Error>) {
    return str_format("fault {} {}", value.code, quote(value.message));
  } else if constexpr (std::is_same_v<T, Duration>) {
    return str_format("{} ms", value.count());
  } else if constexpr (std::is_same_v<T, std::nullopt_t>) {
    return "nothing";
  } else if constexpr (requires { value.has_value(); }) {
    return value ? show(*value) : "nothing";
  } else if constexpr (requires { value.second; }) {
    return show(value.first) + ": " + show(value.second);
  } else if constexpr (requires { value.text(); }) {
    return value.text();
  } else {
    std::string list;
    for (const auto &element : value) list += (list.empty() ? "" : ", ") + show(element);
    return "{" + list + "}";
  }
}

inline void expect(Place place, bool holds) {
  if (!holds) report(place, "is false");
}

template <class Actual, class Expected = Actual>
void expect_equal(Place place, const Actual &actual, const Expected &expected) {
  if constexpr (std::is_integral_v<Actual> && std::is_integral_v<Expected>) {
    if (std::cmp_equal(+actual, +expected)) return;
  } else if (actual == expected) {
    return;
  }
  report(place, str_format("is {}, not {}", show(actual), show(expected)));
}

}  // namespace muster::test
