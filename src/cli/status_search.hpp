// Finds the caller's running steps, and asks each for its status, and perhaps its stacks.
//
// A step with its srun or an agent on this host is asked at its local socket. Any other is reached
// through a small step of the same job on one of its nodes, so Slurm decides who may ask, and
// muster opens no port for it.
#pragma once

#include "wire/stacks.hpp"
#include "wire/status.hpp"

namespace muster::cli {

// "123", "123.4", "123_7.0" or "123+1"; or `muster run`'s "run.PID". Empty for all.
struct Selection {
  static Selection parse(View text);

  bool includes(View step_name) const;

  std::string job;
  std::string step;
  // What to ask besides the status. A port selects only the step that opened it.
  wire::status::Request request{};
};

struct Finding {
  std::string step;
  // Why the step gave no status. Empty if `status` is valid.
  std::string error{};
  wire::status::Step status{};
  std::vector<wire::stacks::Group> stacks{};

  static auto fields(auto &m) { return std::tie(m.step, m.error, m.status, m.stacks); }
};
using Findings = std::vector<Finding>;

Findings ask_here(const Selection &selection);

// What ask_anywhere() expects `muster status --relay` or `muster stacks --relay` to print.
std::string relayed(const Findings &findings);

struct Search {
  Findings findings;
  bool used_srun = false;
};
Search ask_anywhere(const Selection &selection);

// Throws for a search that has found nothing.
[[noreturn]] void fail_to_find(const Selection &selection);

// 0 if every step has answered.
int exit_code_for(const Findings &findings);

}  // namespace muster::cli
