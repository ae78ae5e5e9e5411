#include "health/node_waits.hpp"

#include <utility>

namespace muster::core {

using namespace wire::step;

class Vigils::Kept : public Scheduled {
 public:
  Kept(Vigils &owner, Wait wait, OnDoom on_doom)
      : wait(std::move(wait)),
        on_doom(std::move(on_doom)),
        owner_(owner),
        place_(owner.kept_.insert(owner.kept_.end(), this)) {
    owner_.reporter_.touch();
  }

  ~Kept() override {
    owner_.kept_.erase(place_);
    attempt([this] { owner_.reporter_.touch(); });
  }

  Wait wait;
  // Empty once it has been called.
  OnDoom on_doom;

 private:
  Vigils &owner_;
  std::list<Kept *>::iterator place_;
};

Vigil Vigils::keep(Rank rank, const wire::Subject &subject, OnDoom on_doom) {
  const Bytes key = shelved(Shelf::vigil, wire::encode(subject.members) + subject.name);
  return keep({.id = {kWorld, 0, key},
               .name = printable(subject.name),
               .members = subject.members,
               .waiting = RankSet::of({&rank, 1}),
               .kind = subject.any_one ? WaitKind::any_one : WaitKind::direct,
               .needs = subject.needs},
              std::move(on_doom));
}

Vigil Vigils::keep(Wait wait, OnDoom on_doom) {
  return std::make_unique<Kept>(*this, std::move(wait), std::move(on_doom));
}

void Vigils::list_waits(Reporter::Waits &waits) const {
  std::map<WaitId, size_t> places;
  for (size_t place = 0; place < waits.size(); ++place) places[waits[place].id] = place;
  for (const Kept *kept : kept_) {
    if (!kept->on_doom) continue;
    const auto [place, is_new] = places.try_emplace(kept->wait.id, waits.size());
    if (is_new) waits.push_back(kept->wait);
    waits[place->second].waiting.add(kept->wait.waiting);
    waits[place->second].needs.add(kept->wait.needs);
  }
}

void Vigils::doom(const Doomed &doomed) {
  const auto is_doomed = [&](const Kept *kept) {
    return kept->on_doom && kept->wait.id == doomed.id;
  };
  for (;;) {
    const auto found = std::find_if(kept_.begin(), kept_.end(), is_doomed);
    if (found == kept_.end()) break;
    std::exchange((*found)->on_doom, {})(doomed.fault);
  }
  reporter_.touch();
}

}  // namespace muster::core
