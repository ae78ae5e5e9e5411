#include "core/hub.hpp"

#include <utility>

#include "core/layout.hpp"

namespace muster::core {
namespace {

using namespace wire::step;

// A node's Leave and a complaint that it cannot be reached travel on different links.
constexpr Duration kLeaveMayLag{500};

// Long enough for the other nodes to report the same wait, so that one message can count them all.
constexpr Duration kReviewAfter{250};

// In one review: when each rank fetches a key of its own, there are as many waits as ranks.
constexpr size_t kMostWarnings = 4;

double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

Hub::Hub(Outside &outside, Launcher &launcher, Settings settings)
    : settings_(std::move(settings)),
      outside_(outside),
      launcher_(launcher),
      registry_(outside),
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
                 [&](const Ask &m) { board_.receive(from, m); },
                 [&](const Report &m) {
                   ledger_.record(from, m);
                   review_soon();
                 },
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
  if (join.address.port == 0 && join.node_count > 1) survey_.joined(join.node);
  if (!registry_.complete()) return;
  const Layout layout(registry_.roster(), registry_.size());
  board_.publish(shelved(Shelf::roster), wire::encode(layout.roster()));
}

void Hub::depart(NodeId node, Registry::State state) {
  registry_.depart(node, state);
  survey_.departed(node);
}

void Hub::link_closed(NodeId node) {
  if (registry_.state(node) == Registry::State::joined) {
    depart(node, Registry::State::lost);
  }
  ledger_.node_gone(node);
  review_soon();
}

void Hub::review_soon() {
  if (review_ || ended_ || (!ledger_.has_waits() && next_warnings_.empty())) return;
  review_ = outside_.after(kReviewAfter, [this] { review(); });
}

void Hub::review() {
  review_.reset();
  if (ended_) return;
  const std::vector<Ledger::Stall> stalls = ledger_.stalls();
  auto earlier = std::exchange(next_warnings_, {});
  for (const Ledger::Stall &stall : stalls) {
    if (const auto cause = ledger_.cause_of(stall)) return give_verdict(stall, *cause);
  }
  size_t warnings = 0;
  for (const Ledger::Stall &stall : stalls) {
    const Duration age(stall.wait.age_ms);
    if (settings_.timeout && age >= *settings_.timeout) {
      return end(1, sprint("{}; timeout={:g}s ends the step", describe(stall, *settings_.timeout),
                           seconds(*settings_.timeout)));
    }
    earlier.try_emplace(stall.wait.id, settings_.warn.value_or(Duration::max()));
    Duration &next = next_warnings_[stall.wait.id] = earlier.at(stall.wait.id);
    if (next <= age && ++warnings <= kMostWarnings) launcher_.say(describe(stall, next));
    while (next <= age) next *= 2;
  }
  if (warnings > kMostWarnings)
    launcher_.say(counted(warnings - kMostWarnings, "more wait") + " lasted as long");
}

void Hub::give_verdict(const Ledger::Stall &stall, const Ledger::Cause &cause) {
  const size_t count = stall.wait.waiting.size();
  const std::string verdict =
      sprint("{} cannot complete: {}; {} {} waiting", stall.wait.name, cause.text,
             counted(count, "rank"), count == 1 ? "was" : "were");
  if (settings_.on_failure == Settings::OnFailure::end) return end(cause.exit_code, verdict);
  if (!std::exchange(has_given_verdict_, true)) launcher_.say(verdict);
  // Their reports that the wait is over bring on the next review.
  outside_.multicast(stall.nodes, Doomed{stall.wait.id, {MUSTER_ERR_LOST, verdict}});
}

std::string Hub::describe(const Ledger::Stall &stall, Duration age) const {
  return sprint("{} has waited {:g} s for {}", stall.wait.name, seconds(age),
                ledger_.awaited_by(stall));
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
