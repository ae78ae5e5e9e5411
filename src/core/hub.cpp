#include "core/hub.hpp"

#include <utility>

#include "core/layout.hpp"

namespace muster::core {
namespace {

using namespace wire::step;

// A node's Leave and a complaint that it cannot be reached travel on different links.
constexpr Duration kLeaveMayLag{500};

}  // namespace

Hub::Hub(Outside &outside, Launcher &launcher)
    : outside_(outside), launcher_(launcher), registry_(outside), board_(outside) {}

void Hub::receive(NodeId from, const Message &message) {
  std::visit(Overloaded{
                 [&](const Join &m) { join(m); },
                 [&](const Leave &) { registry_.depart(from, Registry::State::left); },
                 [&](const Locate &m) { registry_.locate(from, m.node); },
                 [&](const Unreachable &m) { unreachable(from, m); },
                 [&](const Want &m) { board_.receive(from, m); },
                 [&](const Ask &m) { board_.receive(from, m); },
                 [&](const Abort &m) { abort(from, m); },
                 [&](const Broken &m) {
                   end(1, sprint("the agent on {} failed: {}", registry_.host(from), m.why));
                 },
                 [&](const auto &) {
                   fail(MUSTER_ERR_PROTOCOL, "message type {} is not for the hub", message.index());
                 },
             },
             message);
}

void Hub::join(const Join &join) {
  registry_.join(join);
  if (!registry_.complete()) return;
  const Layout layout(registry_.roster(), registry_.size());
  board_.publish(shelved(Shelf::roster), wire::encode(layout.roster()));
}

void Hub::link_closed(NodeId node) {
  if (registry_.state(node) == Registry::State::joined) {
    registry_.depart(node, Registry::State::lost);
  }
}

void Hub::abort(NodeId from, const Abort &abort) {
  // An exit code has eight bits, and a failure must not read as success.
  const int low_bits = abort.exit_code & 0xff;
  end(low_bits == 0 && abort.exit_code != 0 ? 1 : low_bits,
      sprint("rank {} on {} aborted with code {}{}{}", abort.rank, registry_.host(from),
             abort.exit_code, abort.message.empty() ? "" : ": ", abort.message));
}

void Hub::unreachable(NodeId from, const Unreachable &report) {
  if (doubts_.contains(report.node)) return;
  doubts_[report.node] = outside_.after(kLeaveMayLag, [this, from, report] {
    if (registry_.state(report.node) != Registry::State::joined) return;
    end(1, sprint("{} cannot reach the agent on {} at {}: {}", registry_.host(from),
                  registry_.host(report.node), registry_.address(report.node).text(), report.why));
  });
}

void Hub::end(int exit_code, const std::string &why) {
  if (std::exchange(ended_, true)) return;
  launcher_.say(why);
  launcher_.end_step(exit_code);
}

}  // namespace muster::core
