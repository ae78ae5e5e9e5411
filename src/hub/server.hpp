// The I/O around core::Hub: a link to every agent, and the control socket to the launcher.
#pragma once

#include <map>

#include "core/hub.hpp"
#include "health/status_server.hpp"
#include "overlay/link_acceptor.hpp"
#include "wire/launch.hpp"

namespace muster::hub {

class Server : core::Transport, core::Launcher {
 public:
  Server(const wire::launch::HubConfig &config, Fd listener, Fd control);

  // Returns when the launcher closes the control socket, or dies.
  void run();

 private:
  struct Caller {
    std::unique_ptr<io::Link> link;
    std::optional<NodeId> node;
  };
  using Callers = std::list<Caller>;

  void admit(std::unique_ptr<io::Link> link);
  void receive(Caller &caller, View bytes);
  void start_status_server(View step);
  void closed(Callers::iterator caller, const Error &why);

  void multicast(std::span<const NodeId> to, const core::Message &message) override;
  Time now() const override { return Clock::now(); }
  Timer after(Duration delay, std::function<void()> action) override;
  void print_message(const std::string &line) override;
  void end_step(int exit_code) override;
  bool is_site_default() const override { return by_default_; }

  io::Loop loop_;
  Settings settings_;
  bool by_default_;
  // 0 under another launcher.
  pid_t srun_;
  Timer last_resort_;
  Fd control_;
  io::Watch control_watch_;
  core::Hub hub_;
  Callers callers_;
  std::map<NodeId, io::Link *> links_;
  io::LinkAcceptor acceptor_;
  std::optional<io::StatusServer> status_server_;
};

}  // namespace muster::hub
