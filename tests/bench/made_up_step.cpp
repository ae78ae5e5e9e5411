// made-up-step RANKS PROGRAM: runs a real PMIx client as rank 0 of a step that is too large to
// start. This program is the first node's PMIx server, with the product's code and a layout of 8
// ranks a node.
#include <unistd.h>

#include "env/variables.hpp"
#include "host/directory.hpp"
#include "io/server.hpp"
#include "process/spawn.hpp"
#include "proto/pmix/session.hpp"

namespace muster {
namespace {

constexpr uint32_t kRanksPerNode = 8;

// Messages to other daemons go nowhere.
class NoLinks : public step::Transport {
 public:
  explicit NoLinks(io::Loop &loop) : loop_(loop) {}

  void multicast(std::span<const NodeId> /*to*/, const step::Message & /*message*/) override {}
  Time now() const override { return Clock::now(); }
  Timer after(Duration delay, std::function<void()> action) override {
    return loop_.after(delay, std::move(action));
  }

 private:
  io::Loop &loop_;
};

class SharedMemoryHost : public core::Host {
 public:
  std::string make_shared_directory() override { return directory_.make_itself(); }

 private:
  host::Directory directory_{wire::launch::shared_directory("muster-" + to_hex(random_bytes(12)))};
};

wire::Roster roster_of(uint32_t size) {
  wire::Roster roster;
  for (Rank first = 0; first < size; first += kRanksPerNode) {
    const RankSet ranks = RankSet::of_runs({{first, std::min(first + kRanksPerNode, size) - 1}});
    roster.push_back({str_format("node{}", roster.size()), ranks, 0, size});
  }
  return roster;
}

int run(uint32_t size, char **program) {
  const wire::Roster roster = roster_of(size);
  wire::launch::AgentConfig config;
  config.step = "7.0";
  config.entry = roster.front();
  io::Loop loop;
  NoLinks links(loop);
  core::Node node({config.step, 0, static_cast<uint32_t>(roster.size()), size, config.entry}, {},
                  links);
  SharedMemoryHost host;
  node.set_host(host);
  node.with_layout(0, [](const Error &, const step::Layout *) {});
  links.deliver(kHub, kvs::FetchReply{prefixed(health::KeySpace::roster), wire::encode(roster)});
  pmix::Service service(node, {});
  const io::Server server(loop, {"PMIx", SIZE_MAX}, [&](io::Client &client) {
    return std::make_unique<pmix::Session>(service, client);
  });

  for (const auto &variable : env::mpi_variables(
           0, config, {{}, server.port(), service.shared_store().directory_for(0)})) {
    if (variable.action == wire::local::Variable::Action::set)
      ::setenv(variable.name.c_str(), variable.value.c_str(), 1);
  }
  const pid_t client = ::fork();
  if (client == 0) ::_exit(::execv(program[0], program));
  const Fd handle = process::open_process(client);
  io::Watch exit(loop, handle.get(), [&] { loop.stop(); });
  exit.want(true, false);
  loop.run();
  return process::reap(client) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace muster

int main(int count, char **arguments) {
  using namespace muster;
  int exit_code = 2;
  const uint32_t size = count > 2 ? parse_number<uint32_t>(arguments[1]).value_or(0) : 0;
  if (size == 0) return exit_code;
  if (const Error error = catch_error([&] { exit_code = run(size, arguments + 2); }))
    print_message(error.message);
  return exit_code;
}
