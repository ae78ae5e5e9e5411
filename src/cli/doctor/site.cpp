#include "cli/doctor/site.hpp"

#include <cstdlib>

#include "cli/doctor/files.hpp"
#include "cli/doctor/slurm_conf.hpp"
#include "process/subprocess.hpp"
#include "util/error.hpp"

namespace muster::doctor {
namespace {

// What `scontrol show config` prints.
class ControllerConfig {
 public:
  explicit ControllerConfig(std::string text = "") : text_(std::move(text)) {}

  std::string value(View name) const {
    for (const View line : lines_of(text_)) {
      const size_t equals = line.find('=');
      if (equals != View::npos && trim(line.substr(0, equals)) == name) {
        return std::string(trim(line.substr(equals + 1)));
      }
    }
    return "";
  }

 private:
  std::string text_;
};

std::string first_set(const std::string &first, const std::string &second) {
  return first.empty() ? second : first;
}

// Slurm's default path is compiled in and cannot be queried, but the controller's is usually the
// same. The last place is where a slurmd without a file of its own keeps a copy.
std::string find_slurm_conf(const ControllerConfig &controller) {
  for (const std::string &path : std::vector<std::string>{
           controller.value("SLURM_CONF"), "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
           "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
    if (exists(path)) return path;
  }
  return "";
}

bool read_slurm_conf(Report &report, const std::string &path, Site &site) {
  const Error error = catch_error([&] {
    const SlurmConf conf(path);
    site.plugstack = first_set(conf.value("PlugStackConfig"), relative_to(path, "plugstack.conf"));
    site.plugin_dir = conf.value("PluginDir");
    site.mpi_default = conf.value("MpiDefault");
  });
  if (error) {
    report.problem("slurm.conf", error.message, "correct SLURM_CONF, or the Include line");
  } else {
    report.ok("slurm.conf", path);
  }
  return !error;
}

ControllerConfig ask_controller(Report &report, Site &site) {
  const process::Outcome outcome = process::run_command({"scontrol", "show", "config"});
  if (!outcome.succeeded()) {
    report.warning("controller", "cannot ask it what it runs with:\n" + outcome.error_summary(),
                   "start slurmctld, or see `scontrol ping`");
    return ControllerConfig();
  }
  ControllerConfig config(outcome.output);
  site.running_plugin_dir = config.value("PluginDir");
  report.ok("controller", "Slurm " + config.value("SLURM_VERSION"));
  return config;
}

// The value after `name`, in a line of words such as NodeName=n1.
View field(View line, View name) {
  for (const View word : split(line, " ")) {
    if (word.starts_with(name)) return word.substr(name.size());
  }
  return {};
}

}  // namespace

std::optional<Site> Site::discover(Report &report) {
  Site site;
  const char *variable = std::getenv("SLURM_CONF");
  const std::string named = variable == nullptr ? "" : variable;
  // This comes first, because Slurm's commands wait a minute for a file that is missing.
  if (!named.empty() && !read_slurm_conf(report, named, site)) return std::nullopt;

  // Ask scontrol for the version, because a mistake in plugstack.conf would stop srun.
  const process::Outcome version = process::run_command({"scontrol", "--version"});
  if (version.exit_code == 127) {
    report.note("Slurm", "scontrol is not in PATH; without Slurm, use `muster run`");
    if (named.empty()) return std::nullopt;
    return site;
  }
  if (version.succeeded()) site.release = Release::find_in(version.output);
  if (!site.release) {
    report.problem("Slurm", "`scontrol --version` fails:\n" + version.error_summary(),
                   "configure Slurm on this host, or set SLURM_CONF");
    return std::nullopt;
  }
  report.ok("Slurm", site.release->text());
  const ControllerConfig config = ask_controller(report, site);

  if (named.empty()) {
    if (const std::string found = find_slurm_conf(config); found.empty()) {
      report.note("slurm.conf", "none found on this host; to have the files read, set SLURM_CONF");
      site.mpi_default = config.value("MpiDefault");
    } else if (!read_slurm_conf(report, found, site)) {
      return std::nullopt;
    }
  }
  site.plugin_dir = first_set(site.plugin_dir, site.running_plugin_dir);
  return site;
}

std::vector<std::string> nodes_started_before(int64_t time) {
  const process::Outcome nodes =
      process::run_command({"env", "SLURM_TIME_FORMAT=%s", "scontrol", "-o", "show", "nodes"});
  std::vector<std::string> names;
  for (const View line : lines_of(nodes.output)) {
    const View state = field(line, "State=");
    if (state.find("DOWN") != View::npos || state.find("NOT_RESPONDING") != View::npos) continue;
    if (parse_number<int64_t>(field(line, "SlurmdStartTime=")).value_or(time) < time) {
      names.emplace_back(field(line, "NodeName="));
    }
  }
  return names;
}

bool has_been_reconfigured() {
  return process::run_command({"sdiag"}).output.find("REQUEST_RECONFIGURE") != View::npos;
}

}  // namespace muster::doctor
