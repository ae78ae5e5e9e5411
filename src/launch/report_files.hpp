// Where a step's hub writes its report.
#pragma once

#include "launch/task_setup.hpp"
#include "util/settings.hpp"

namespace muster::launch {

// `muster retry` asks for a report of its own through this variable.
inline constexpr const char *kRetryReportVariable = "MUSTER_RETRY_REPORT";
inline constexpr const char *kRestartCountVariable = "MUSTER_RESTART_COUNT";

class ReportFiles {
 public:
  // Removes that variable, which a step inside this one must not inherit.
  void take_from(Environment &environment);

  bool is_under_retry() const { return for_retry_.has_value(); }

  // Throws if the setting names a file that cannot be written.
  static void check(const Settings &settings);

  std::vector<std::string> paths(const Settings &settings, View job, View step) const;

 private:
  std::optional<std::string> for_retry_;
};

}  // namespace muster::launch
