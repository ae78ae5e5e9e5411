// Hands the tests to Check. No other file sees <check.h>, whose fail() macro would hide muster's.
#include "tests/unit/test.hpp"

#include <check.h>
#include <fcntl.h>

#include <cstdlib>
#include <map>

#include "util/fd.hpp"

namespace muster::test {
namespace {

constexpr double kSecondsPerTest = 60;

struct Test {
  const char *suite;
  void (*body)();
  TTest entry;
};

std::vector<Test> &tests() {
  static std::vector<Test> all;
  return all;
}

std::string &current_case() {
  static std::string description;
  return description;
}

std::optional<uint64_t> seed() {
  const char *chosen = std::getenv("MUSTER_TEST_SEED");
  return chosen == nullptr ? 1 : parse_number<uint64_t>(trim(chosen));
}

void run(int index) {
  const Test &test = tests().at(static_cast<size_t>(index));
  tcase_fn_start(test.entry.name, test.entry.file, test.entry.line);
  current_case().clear();
  if (const Error error = catch_error(test.body)) {
    report({test.entry.file, test.entry.line, "the test"}, "threw " + show(error));
  }
}

int run_all() {
  if (!seed()) {
    print_message("MUSTER_TEST_SEED must be a whole number");
    return EXIT_FAILURE;
  }
  SRunner *runner = srunner_create(nullptr);
  std::map<View, Suite *> suites;
  int index = 0;
  for (const Test &test : tests()) {
    Suite *&suite = suites[test.suite];
    if (suite == nullptr) {
      suite = suite_create(test.suite);
      srunner_add_suite(runner, suite);
    }
    TCase *alone = tcase_create(test.entry.name);
    tcase_set_tags(alone, test.suite);
    tcase_set_timeout(alone, kSecondsPerTest);
    tcase_add_loop_test(alone, &test.entry, index, index + 1);
    suite_add_tcase(suite, alone);
    ++index;
  }
  srunner_run_all(runner, CK_ENV);
  const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
  srunner_free(runner);
  if (!passed)
    print_message(str_format("the tests ran with MUSTER_TEST_SEED={}", seed().value_or(0)));
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

bool enrol(const char *suite, const char *name, void (*body)(), Place place) noexcept {
  tests().push_back({suite, body, {name, run, place.file, place.line}});
  return true;
}

void report(Place place, const std::string &problem) {
  const std::string message = str_format("{} {}{}", place.text, problem, current_case());
  _ck_assert_failed(place.file, place.line, "failed", "%.2000s", message.c_str());
  std::abort();
}

void note_case(View description) { current_case() = str_format(" (case {})", quote(description)); }

// A line is a name, then bytes in hexadecimal with blanks between fields.
Bytes golden(View file, View name) {
  const std::string path = str_format("{}/{}.hex", MUSTER_GOLDEN_DIR, file);
  const Fd input = Fd::checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path);
  const Bytes lines = read_all(input.get());
  for (const View line : split(lines, "\n")) {
    const std::vector<View> words = split(line, " ");
    if (words.empty() || words.front() != name) continue;
    const auto bytes = from_hex(join({words.begin() + 1, words.end()}, ""));
    if (bytes) return *bytes;
  }
  report(MUSTER_HERE("a golden file"), str_format("has no well-formed {}: {}", name, path));
}

Random::Random() : state_(seed().value_or(0)) {}

Random::Random(uint64_t stream) : Random() { state_ = next() + stream * 0x9e3779b97f4a7c15U; }

// Two steps of a linear congruential generator, of which only the high halves are any good.
uint64_t Random::next() {
  const auto half = [this] {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return state_ >> 32;
  };
  const uint64_t high = half();
  return high << 32 | half();
}

Bytes Random::bytes(size_t size) {
  Bytes made(size, '\0');
  for (char &byte : made) byte = static_cast<char>(next() >> 56);
  return made;
}

std::string Random::text(size_t size, View alphabet) {
  std::string made(size, '\0');
  for (char &letter : made) letter = alphabet[below(alphabet.size())];
  return made;
}

}  // namespace muster::test

int main() { return muster::test::run_all(); }
