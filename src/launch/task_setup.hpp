// What happens in a task's own process, just before it execs the user's program.
#pragma once

#include "wire/local_connection.hpp"

namespace muster::launch {

// The environment that the user's program will have. Under Slurm it is not the calling process's
// own, because slurmstepd keeps the two apart.
class Environment : NonCopyable {
 public:
  virtual ~Environment() = default;

  // Each entry is NAME=VALUE, and a null pointer follows the last.
  virtual char **entries() const = 0;
  virtual void set(const std::string &name, const std::string &value) = 0;
  virtual void unset(const std::string &name) = 0;

  std::optional<std::string> get(View name) const;
};

class OwnEnvironment : public Environment {
 public:
  char **entries() const override;
  void set(const std::string &name, const std::string &value) override;
  void unset(const std::string &name) override;
};

// Connects to the node's agent, and sets up the variables and the PMI_FD that the program will
// inherit.
void set_up_task(wire::local::Contact contact, Environment &environment,
                 const wire::local::Variables &more, Fd socket = local_socket());

// Gives the program a PMI_FD that no program has used or closed.
void renew_pmi_fd(const wire::local::Contact &contact, Environment &environment);

// Removes what set_up_task() set in an outer step, which would mislead the tasks of a step inside
// it. A default that the user has since replaced stays.
void forget_outer_step(Environment &environment);

}  // namespace muster::launch
