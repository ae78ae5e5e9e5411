#include "cli/doctor/report.hpp"

#include <unistd.h>

#include <utility>

#include "util/fd.hpp"

namespace muster::doctor {

void Report::print(View severity, View topic, View text) {
  constexpr size_t kLongestLine = 1000;
  for (const View line : split(text, "\n")) {
    write_all(STDOUT_FILENO, str_format("{:<8} {:<15} {}\n", std::exchange(severity, {}),
                                        std::exchange(topic, {}), printable(line, kLongestLine)));
  }
}

void Report::warning(View topic, View finding, View fix) {
  ++warnings_;
  print("warning", topic, finding);
  print("", "  to fix:", fix);
}

void Report::problem(View topic, View finding, View fix) {
  ++problems_;
  print("PROBLEM", topic, finding);
  print("", "  to fix:", fix);
}

void Report::print_totals() const {
  write_all(STDOUT_FILENO,
            str_format("\n{}, {}\n", counted(problems_, "problem"), counted(warnings_, "warning")));
}

}  // namespace muster::doctor
