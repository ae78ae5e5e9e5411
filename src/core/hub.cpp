#include "core/hub.hpp"

#include "step/layout.hpp"
#include "health/hub_timing.hpp"

namespace muster::core {
namespace {

using namespace wire::step;

// A node's Leave and a complaint that it cannot be reached travel on different links.
constexpr Duration kLeaveMayLag{500};

}  // namespace

Hub::Hub(Outside &outside, Launcher &launcher, Settings settings, std::vector<std::string> hosts)
    : settings_(std::move(settings)),
      outside_(outside),
      launcher_(launcher),
      started_(outside.now()),
      registry_(outside, std::move(hosts)),
      board_(outside) {}

void Hub::receive(NodeId from, const Message &message) {
  std::visit(Overloaded{
                 [&](const Join &m) { join(m); },
                 [&](const Leave &) { depart(from, Registry::State::left); },
                 [&](const Offer &m) { survey_.receive(from, m); },
                 [&](const Missed &m) { survey_.receive(from, m); },
                 [&](const Listening &m) { registry_.listening(from, m.address); },
                 [&](const Notice &m) { launcher_.say(m.text); },
                 [&](const Locate &m) { registry_.locate(from, m.node); },
                 [&](const Unreachable &m) { unreachable(from, m); },
                 [&](const Want &m) { board_.receive(from, m); },
                 [&](const Ask &m) { ask(from, m); },
                 [&](const wire::torch::Request &m) { torch_.receive(from, m); },
                 [&](const wire::torch::Follow &m) { torch_.receive(from, m); },
                 [&](const wire::torch::Seen &m) { torch_.receive(from, m); },
                 [&](const Report &m) {
                   ledger_.record(from, m);
                   judge_.review_soon();
                 },
                 [&](const Present &m) {
                   roll_call_.receive(from, m);
                   judge_.review_soon();
                 },
                 [&](const Abort &m) { judge_.aborted(m, registry_.host(from)); },
                 [&](const Broken &m) { judge_.agent_failed(m.why, registry_.host(from)); },
                 [&](const auto &) {
                   fail(MUSTER_ERR_PROTOCOL, "message type {} is not for the hub",
                        wire::type_of(message));
                 },
             },
             message);
}

void Hub::join(const Join &join) {
  registry_.join(join);
  torch_.set_rank_count(join.size);
  if (join.address.port == 0 && join.node_count > 1) survey_.joined(join.node);
  if (!registry_.complete()) return;
  const Layout layout(registry_.roster(), registry_.size());
  board_.publish(shelved(Shelf::roster), wire::encode(layout.roster()));
}

void Hub::depart(NodeId node, Registry::State state) {
  registry_.depart(node, state);
  survey_.departed(node);
  torch_.node_gone(node);
}

void Hub::ask(NodeId from, const Ask &ask) {
  if (ask.verb != Verb::status) return board_.receive(from, ask);
  report_status([this, from, id = ask.id](View step) {
    outside_.send(from, Answer{id, {}, step});
  });
}

void Hub::report_status(std::function<void(View)> done) {
  roll_call_.take([this, done = std::move(done)] { done(wire::encode(look().status())); });
}

void Hub::link_closed(NodeId node, Ledger::Loss loss) {
  if (registry_.state(node) == Registry::State::joined) {
    depart(node, Registry::State::lost);
  }
  ledger_.node_gone(node, loss);
  roll_call_.node_gone(node);
  judge_.review_soon();
}

// The fault may be with that node, or only between the two.
void Hub::unreachable(NodeId from, const Unreachable &report) {
  if (doubts_.contains(report.node)) return;
  doubts_[report.node] = outside_.after(kLeaveMayLag, [this, from, report] {
    if (registry_.state(report.node) != Registry::State::joined) return;
    roll_call_.take([this, from, report] {
      const auto sheet = ledger_.sheets().find(report.node);
      const bool answers = sheet != ledger_.sheets().end() && sheet->second.present;
      if (registry_.state(report.node) != Registry::State::joined) return;
      // The node is about to count as lost, which fails only the waits that need it.
      if (!answers && settings_.on_failure == Settings::OnFailure::carry_on) return;
      end(1, sprint("{} cannot reach the agent on {} at {}: {}{}", registry_.host(from),
                    registry_.host(report.node), registry_.address(report.node).text(), report.why,
                    answers ? "" : "; nor does it answer the hub"));
    });
  });
}

void Hub::adjourn() {
  judge_.adjourn();
  if (!settings_.stats) return;
  for (const std::string &line : describe_start_up(registry_, ledger_, started_)) {
    launcher_.say(line);
  }
}

}  // namespace muster::core
