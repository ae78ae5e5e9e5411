#include "health/node_waits.hpp"

#include <utility>

#include "util/log.hpp"

namespace muster::health {

class WaitRegistry::Registration : public Cancellable {
 public:
  Registration(WaitRegistry &owner, Wait wait, OnFailure on_failure)
      : wait(std::move(wait)),
        on_failure(std::move(on_failure)),
        owner_(owner),
        place_(owner.registrations_.insert(owner.registrations_.end(), this)) {
    this->wait.instance = new_instance();
    owner_.reporter_.touch();
  }

  ~Registration() override {
    owner_.registrations_.erase(place_);
    log_if_fails("report the end of a wait", [this] { owner_.reporter_.touch(); });
  }

  Wait wait;
  // Empty once the wait has failed.
  OnFailure on_failure;

 private:
  WaitRegistry &owner_;
  std::list<Registration *>::iterator place_;
};

WaitRegistry::WaitRegistry(step::Transport &transport, Reporter &reporter) : reporter_(reporter) {
  transport.on<WaitFailed>([this](NodeId, const WaitFailed &failed) { fail_wait(failed); });
  reporter.add_source([this](Reporter::Waits &waits) { list_waits(waits); });
}

WaitHandle WaitRegistry::add(Rank rank, const wire::WaitInfo &wait_info, OnFailure on_failure) {
  const Bytes key =
      prefixed(KeySpace::registered, wire::encode(wait_info.members) + wait_info.name);
  return add({.id = {kWorld, 0, key},
              .name = printable(wait_info.name),
              .members = wait_info.members,
              .waiting = RankSet::of({&rank, 1}),
              .kind = wait_info.any_one ? WaitKind::any_one : WaitKind::direct,
              .needs = wait_info.needs},
             std::move(on_failure));
}

WaitHandle WaitRegistry::add(Wait wait, OnFailure on_failure) {
  return std::make_unique<Registration>(*this, std::move(wait), std::move(on_failure));
}

void WaitRegistry::list_waits(Reporter::Waits &waits) const {
  std::map<WaitId, size_t> places;
  for (size_t place = 0; place < waits.size(); ++place) places[waits[place].id] = place;
  for (const Registration *registration : registrations_) {
    if (!registration->on_failure) continue;
    const auto [place, is_new] = places.try_emplace(registration->wait.id, waits.size());
    if (is_new) waits.push_back(registration->wait);
    waits[place->second].waiting.add(registration->wait.waiting);
    waits[place->second].needs.add(registration->wait.needs);
  }
}

void WaitRegistry::fail_wait(const WaitFailed &failed) {
  const auto has_failed = [&](const Registration *registration) {
    return registration->on_failure && registration->wait.id == failed.id;
  };
  for (;;) {
    const auto found = std::find_if(registrations_.begin(), registrations_.end(), has_failed);
    if (found == registrations_.end()) break;
    std::exchange((*found)->on_failure, {})(failed.error);
  }
  reporter_.touch();
}

}  // namespace muster::health
