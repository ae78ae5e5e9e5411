// The checks of the two plugins, and of how Slurm is set up for them.
#include "cli/doctor/checks.hpp"
#include "cli/doctor/files.hpp"
#include "cli/doctor/plugstack.hpp"
#include "installation.hpp"
#include "process/subprocess.hpp"
#include "util/error.hpp"
#include "util/settings.hpp"

namespace muster::doctor {
namespace {

constexpr View kStack = "plugstack.conf";
constexpr View kSpank = "--muster";
constexpr View kMpi = "--mpi=muster";
constexpr View kRebuild = "rebuild muster against this Slurm, or install its package for it";

std::string our_plugin(View name) { return str_format("{}/{}", kPluginDir, name); }

// Every file of that name in PluginDir, in Slurm's order.
std::vector<std::string> search(const Site &site, View name) {
  std::vector<std::string> found;
  for (const View folder : split(site.plugin_dir, ":")) {
    if (std::string path = str_format("{}/{}", folder, name); exists(path)) found.push_back(path);
  }
  return found;
}

std::optional<PluginFile> read_plugin(Report &report, View topic, const std::string &path) {
  try {
    const PluginFile plugin = PluginFile::read(path);
    check_open_to_all(report, topic, path);
    return plugin;
  } catch (const Exception &failure) {
    report.problem(topic, failure.what(), "install muster's plugins again");
    return std::nullopt;
  }
}

std::string mismatch(const std::string &path, const PluginFile &plugin, const Site &site) {
  return str_format("{} was built for Slurm {}, but this is {}", path, plugin.built_for.text(),
                    site.release->text());
}

void check_line(Report &report, const Plugstack::Line &line) {
  if (const Error error = catch_error([&] { Settings().apply(line.arguments, line.place); })) {
    report.problem(kStack, error.message, "correct it; muster(7) lists the settings");
  } else {
    report.ok(kStack, trim(str_format("{} names {} {}", line.place, line.plugin, line.arguments)));
  }
  if (line.required) {
    report.warning(kStack, "with `required`, a missing or stale plugin stops every srun",
                   "write `optional`");
  }
}

// Checks plugstack.conf, and returns the line from which Slurm loads muster's plugin, if any.
std::optional<Plugstack::Line> check_plugstack(Report &report, const Site &site) {
  Plugstack stack;
  if (const Error error = catch_error([&] { stack = Plugstack::read(site.plugstack); })) {
    report.problem(kStack, error.message, "correct the include line, or the file's mode");
    return std::nullopt;
  }
  for (const std::string &file : stack.files) check_open_to_all(report, kStack, file);
  for (const auto &[finding, fix] : stack.misparses) {
    (report.*(stack.lines.empty() ? &Report::problem : &Report::warning))(kStack, finding, fix);
  }
  if (stack.lines.empty()) {
    if (!stack.misparses.empty()) return std::nullopt;
    report.problem(kStack,
                   str_format("no line names spank_muster.so in {}",
                              stack.files.empty() ? site.plugstack + ", which does not exist"
                                                  : join(stack.files, ", ")),
                   str_format("add this to {} on every host:\noptional {}", site.plugstack,
                              our_plugin("spank_muster.so")));
    return std::nullopt;
  }
  check_line(report, stack.lines.front());
  for (size_t at = 1; at < stack.lines.size(); ++at) {
    report.warning(kStack, str_format("{} names the plugin again", stack.lines[at].place),
                   "keep one line");
  }
  return stack.lines.front();
}

bool check_spank_file(Report &report, const Site &site, const Plugstack::Line &line) {
  std::string path = line.plugin;
  if (!path.starts_with('/')) {
    if (site.plugin_dir.empty()) return true;
    const std::vector<std::string> found = search(site, path);
    path = found.empty() ? "" : found.front();
  }
  if (!exists(path)) {
    const std::string ours = our_plugin("spank_muster.so");
    report.problem(kSpank,
                   str_format("there is no {}{}", line.plugin, path.empty() ? " in PluginDir" : ""),
                   exists(ours) ? str_format("write {} in {}", ours, line.place)
                                : "install muster's plugins, or rebuild it --with-slurm");
    return false;
  }
  const auto plugin = read_plugin(report, kSpank, path);
  if (!plugin) return false;
  if (site.release && plugin->built_for.major() != site.release->major()) {
    report.problem(kSpank, mismatch(path, *plugin, site), kRebuild);
    return false;
  }
  if (!plugin->uses_our_daemons) {
    report.warning(kSpank, str_format("{} belongs to another installation than this command", path),
                   "run that one's `muster doctor`, or name " + our_plugin("spank_muster.so"));
  }
  return true;
}

// Asks srun itself, since it may fail to load the plugin even if the files look right.
bool srun_loads_plugin(Report &report) {
  const process::Outcome help = process::run_command({"srun", "--help"});
  if (help.output.find("--muster") != View::npos) {
    report.ok(kSpank, "srun loads the plugin");
    return true;
  }
  report.problem(
      kSpank,
      "srun does not load the plugin" + (help.succeeded() ? "" : ":\n" + help.error_summary()),
      "`srun -vv true` says why; every `required` plugin must load too");
  return false;
}

bool check_spank_plugin(Report &report, const Site &site) {
  if (!site.plugstack.empty()) {
    const auto line = check_plugstack(report, site);
    if (!line || !check_spank_file(report, site, *line)) return false;
  }
  return site.release && srun_loads_plugin(report);
}

// slurmd loads MPI plugins only as it starts or is reconfigured, and cannot be asked which it has.
bool daemons_have_loaded(Report &report, const Site &site, const std::string &path) {
  // From this release on, a reconfigure restarts slurmd. Earlier releases do not record its time.
  constexpr Release kRestartsToReconfigure{23 << 16 | 11 << 8};
  if (site.running_plugin_dir.empty()) return false;
  if (split(site.running_plugin_dir, ":") != split(site.plugin_dir, ":")) {
    report.problem(kMpi, "the controller still runs with PluginDir=" + site.running_plugin_dir,
                   "give every host the same slurm.conf, then restart slurmctld and every slurmd");
    return false;
  }
  const std::vector<std::string> nodes = nodes_started_before(changed_at(path));
  if (nodes.empty()) return true;
  const std::string finding = str_format("the plugin is newer than slurmd on {}, such as {}",
                                         counted(nodes.size(), "node"), nodes.front());
  if (site.release->number < kRestartsToReconfigure.number && has_been_reconfigured()) {
    report.note(kMpi, finding + "; fine if the last `scontrol reconfigure` came after it");
    return true;
  }
  report.warning(kMpi, finding + "; steps hang where slurmd has not loaded it",
                 "scontrol reconfigure");
  return false;
}

bool check_mpi_plugin(Report &report, const Site &site) {
  if (site.plugin_dir.empty()) return false;
  const std::vector<std::string> found = search(site, "mpi_muster.so");
  if (found.empty()) {
    // Only a warning, unless muster is the MpiDefault: `srun --muster` needs no MPI plugin.
    (report.*(site.mpi_default == "muster" ? &Report::problem : &Report::warning))(
        kMpi, str_format("there is no mpi_muster.so in PluginDir={}", site.plugin_dir),
        exists(our_plugin("mpi_muster.so"))
            ? str_format("set this in slurm.conf, then restart slurmctld and every slurmd:\n"
                         "PluginDir={}:{}",
                         site.plugin_dir, kPluginDir)
            : "install muster's plugins, then run `scontrol reconfigure`");
    return false;
  }
  // Slurm skips a plugin that was built for another release, and tries the next.
  for (const std::string &path : found) {
    const auto plugin = read_plugin(report, kMpi, path);
    if (!plugin) return false;
    if (!site.release || plugin->built_for == *site.release) {
      report.ok(kMpi, str_format("{}, built for Slurm {}", path, plugin->built_for.text()));
      return daemons_have_loaded(report, site, path);
    }
    if (path == found.back()) {
      report.problem(kMpi, mismatch(path, *plugin, site) + "; even the last number must match",
                     kRebuild);
    } else {
      report.warning(kMpi, mismatch(path, *plugin, site), "remove it");
    }
  }
  return false;
}

}  // namespace

bool check_plugins(Report &report, const Site &site) {
  const bool spank_works = check_spank_plugin(report, site);
  return check_mpi_plugin(report, site) && spank_works;
}

}  // namespace muster::doctor
