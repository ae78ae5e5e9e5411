// What Slurm knows about nodes that the hub does not hear from.
#pragma once

#include <slurm/slurm.h>

#include "wire/launch.hpp"

namespace muster::plugin {

inline slurm_step_id_t step_id(uint32_t job, uint32_t step) {
  slurm_step_id_t id{};
  id.job_id = job;
  id.step_het_comp = NO_VAL;
  id.step_id = step;
  return id;
}

// Those of the request's hosts for which the answer is yes. None if Slurm does not answer.
std::vector<std::string> ask_slurm(const wire::launch::HubRequest &request, uint32_t job,
                                   uint32_t step);

}  // namespace muster::plugin
