#include "launch/report_files.hpp"

#include <unistd.h>

#include <filesystem>

namespace muster::launch {
namespace {

// A shell leaves the ~ in --muster=report=~/file as it is. The hub runs in /.
std::filesystem::path expand(View pattern, View job, View step) {
  std::string path;
  if (const char *home = std::getenv("HOME"); home != nullptr && pattern.starts_with("~/")) {
    path = home;
    pattern.remove_prefix(1);
  }
  while (!pattern.empty()) {
    const View pair = pattern.substr(0, 2);
    const bool is_special = pair == "%j" || pair == "%s" || pair == "%%";
    path += pair == "%j" ? job : pair == "%s" ? step : pair.substr(0, 1);
    pattern.remove_prefix(is_special ? 2 : 1);
  }
  return std::filesystem::absolute(path);
}

}  // namespace

void ReportFiles::take_from(Environment &environment) {
  for_retry_ = environment.get(kRetryReportVariable);
  environment.unset(kRetryReportVariable);
}

// A folder whose name has the job's number may not exist yet.
void ReportFiles::check(const Settings &settings) {
  if (settings.report.empty()) return;
  const std::filesystem::path file = expand(settings.report, "%j", "%s");
  const std::string folder = file.parent_path();
  if (std::filesystem::is_directory(file))
    fail(MUSTER_ERR_ARGUMENT, "report={} is a folder", printable(settings.report));
  if (folder.find('%') == std::string::npos && !folder.starts_with("/dev") &&
      ::access(folder.c_str(), W_OK) != 0) {
    fail_system("write the report in " + printable(folder));
  }
}

std::vector<std::string> ReportFiles::paths(const Settings &settings, View job, View step) const {
  std::vector<std::string> all;
  if (for_retry_) all.push_back(*for_retry_);
  if (!settings.report.empty()) all.push_back(expand(settings.report, job, step));
  return all;
}

}  // namespace muster::launch
