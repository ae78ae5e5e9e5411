// Finds the caller's running steps, and asks each for its status.
//
// A step with its srun or an agent on this host is asked at its local socket. Any other is reached
// through a small step of the same job on one of its nodes, so Slurm decides who may ask, and
// muster opens no port for it.
#pragma once

#include "wire/status.hpp"

namespace muster::cli {

// "123", "123.4", "123_7.0" or "123+1"; or `muster run`'s "run.PID". Empty for all.
struct Selection {
  static Selection parse(View text);

  bool includes(View step_name) const;

  std::string job;
  std::string step;
};

struct Finding {
  std::string step;
  // Why the step gave no status. Empty if `status` is valid.
  std::string error{};
  wire::status::Step status{};

  static auto fields(auto &m) { return std::tie(m.step, m.error, m.status); }
};
using Findings = std::vector<Finding>;

Findings ask_here(const Selection &selection);

// What ask_anywhere() expects `muster status --relay` to print.
std::string relayed(const Findings &findings);

struct Search {
  Findings findings;
  bool used_srun = false;
};
Search ask_anywhere(const Selection &selection);

}  // namespace muster::cli
