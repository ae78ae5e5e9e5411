#include "plugin/containers.hpp"

#include "plugin/variables.hpp"

namespace muster::plugin {
namespace {

// These differ from task to task, and enroot's PMI hook copies them.
constexpr View kPmiVariables = "PMI_RANK,PMI_ID,PMI_PORT,PMI_MUSTER,PMIX_DSTORE_21_BASE_PATH";
// enroot's PyTorch hook, and pyxis itself, set these.
constexpr View kTorchVariables = "MASTER_ADDR,MASTER_PORT,WORLD_SIZE,RANK,LOCAL_RANK";

}  // namespace

// pyxis reads PYXIS_CONTAINER_ENV only if it has not been given the option.
void ask_pyxis_to_keep_variables(launch::Environment &job) {
  constexpr const char *kOption = "_SLURM_SPANK_OPTION_pyxis_container_env";
  if (!job.get(kRendezvousVariable)) return;
  std::vector<std::string> names{std::string(kPmiVariables)};
  if (job.get(kTorchVariable)) names.emplace_back(kTorchVariables);
  const std::string own = job.get(kOption).value_or(job.get("PYXIS_CONTAINER_ENV").value_or(""));
  if (!own.empty()) names.push_back(own);
  job.set(kOption, join(names, ","));
}

SubmittedVariables::SubmittedVariables(const launch::Environment &job) {
  if (!job.get(kTorchVariable)) return;
  for (const View name : split(kTorchVariables, ",")) values_.emplace(name, job.get(name));
}

void SubmittedVariables::restore_during(launch::Environment &job,
                                        const std::function<void()> &action) const {
  std::map<std::string, std::string> added;
  for (const auto &[name, submitted] : values_) {
    const std::optional<std::string> value = job.get(name);
    if (!value || value == submitted) continue;
    submitted ? job.set(name, *submitted) : job.unset(name);
    added[name] = *value;
  }
  action();
  for (const auto &[name, value] : added) {
    if (!job.get(name)) job.set(name, value);
  }
}

}  // namespace muster::plugin
