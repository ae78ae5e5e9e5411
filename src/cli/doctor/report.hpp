// The doctor's findings, printed as they come.
#pragma once

#include "util/text.hpp"

namespace muster::doctor {

// Texts may hold any bytes from a file or a command's output, so they are escaped when printed.
class Report {
 public:
  void ok(View topic, View finding) { print("ok", topic, finding); }
  // Nothing to fix, but worth knowing.
  void note(View topic, View finding) { print("note", topic, finding); }
  // Some steps will fail, or may.
  void warning(View topic, View finding, View fix);
  // Steps with muster will fail.
  void problem(View topic, View finding, View fix);

  bool has_problems() const { return problems_ > 0; }
  void print_totals() const;

 private:
  static void print(View severity, View topic, View text);

  size_t warnings_ = 0;
  size_t problems_ = 0;
};

}  // namespace muster::doctor
