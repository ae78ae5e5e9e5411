#include "proto/native/server.hpp"

#include "wire/frame.hpp"
#include "overlay/secure_channel.hpp"

namespace muster::dialect {

using namespace wire::local;
using wire::step::Shelf;

namespace {

// Cards are kept among MPI's names, none of which holds a NUL.
Bytes card_name(GroupId group, Rank rank) { return '\0' + wire::encode(LookUp{group, rank}); }

}  // namespace

Native::Native(core::Node &node, Client &client, View secret)
    : node_(node), client_(client), rank_(client.rank()), secret_(secret) {}

Native::~Native() {
  node_.bulletin().cancel(fetch_);
  if (advertised_.empty()) return;
  attempt([this] {
    node_.bulletin().ask(rank_, wire::step::Verb::unpublish_name, advertised_, {},
                         [](const Fault &, const SharedBytes &) {});
  });
}

size_t Native::serve(View input) {
  if (busy_) return 0;
  const std::optional<View> body = wire::peek_frame(input, limits::kRequest);
  if (!body) return 0;
  busy_ = true;
  bool expects_reply = true;
  const Fault fault = attempt([&] {
    const auto request = wire::decode<Request>(*body);
    if (const auto *put = std::get_if<Put>(&request)) expects_reply = put->confirm;
    std::visit([this](const auto &alternative) { handle(alternative); }, request);
  });
  // With no reply to carry the refusal, the only way not to lose a put silently is to hang up.
  if (fault && !expects_reply) throw Failure(fault);
  if (fault) reply(fault);
  return wire::kFrameHeader + body->size();
}

void Native::reply(const Fault &fault, SharedBytes answer, Fd attached) {
  busy_ = false;
  const Bytes head = wire::frame(fault, answer ? answer->size() : 0);
  client_.send(head, std::move(answer), std::move(attached));
}

core::Bulletin::Done Native::replier() {
  return lifetime_.guard(
      [this](const Fault &fault, const SharedBytes &value) { reply(fault, value); });
}

void Native::handle(const Put &put) {
  const auto &[space, key, value] = put.entry;
  if (put.confirm) node_.store().check_room(key.size() + value.size());
  node_.put(put.group, rank_, {{space, key}, value}, put.stamp);
  busy_ = false;
  if (put.confirm) reply();
}

void Native::handle(const Fence &fence) {
  client_.catch_up();
  node_.fence(fence.group, rank_, lifetime_.guard([this](const Fault &fault) { reply(fault); }));
}

void Native::handle(const OpenTable &open) {
  node_.collectives().check_member(open.group, rank_);
  reply({}, nullptr, node_.store().table(open.group).open_read_only());
}

void Native::handle(const Exchange &exchange) {
  const wire::Operation operation = exchange.call.operation;
  if (operation == wire::Operation::fence || operation == wire::Operation::split) {
    fail(MUSTER_ERR_PROTOCOL, "a {} has a request of its own", core::name_of(operation));
  }
  node_.collectives().enter(exchange.group, rank_, exchange.call, exchange.part,
                            lifetime_.guard([this](const core::Outcome &outcome) {
                              reply(outcome.fault(), outcome.shared_parts());
                            }));
}

void Native::handle(const Split &split) {
  node_.split(split.group, rank_, {split.color, split.key, split.position},
              lifetime_.guard([this](const Fault &fault, const core::Subgroup &subgroup) {
                reply(fault, share(wire::encode(Membership{subgroup.id, subgroup.members})));
              }));
}

void Native::handle(const Release &release) {
  client_.catch_up();
  node_.release(release.group, rank_);
  if (release.group == kWorld && release.ends_turn) node_.end_turn(rank_);
  if (release.group == kWorld) node_.attendance().finalized(rank_, core::Library::native);
  reply();
}

void Native::handle(const Publish &publish) {
  limits::check_key(publish.key);
  limits::check_value(publish.value.size());
  node_.bulletin().ask(rank_, wire::step::Verb::publish, shelved(Shelf::user, publish.key),
                       publish.value, replier());
}

void Native::handle(const Fetch &fetch) {
  limits::check_key(fetch.key);
  std::optional<Duration> timeout;
  if (fetch.timeout_ms >= 0) timeout = Duration(fetch.timeout_ms);
  fetch_ = node_.bulletin().fetch(rank_, shelved(Shelf::user, fetch.key), timeout, replier());
}

void Native::handle(const Advertise &advertise) {
  if (!advertised_.empty()) fail(MUSTER_ERR_PROTOCOL, "a connection can hold only one card");
  limits::check_value(advertise.card.size());
  // The connection that held the rank's last card may have closed a moment ago.
  client_.catch_up();
  advertised_ = card_name(advertise.group, rank_);
  node_.bulletin().ask(rank_, wire::step::Verb::publish_name, advertised_, advertise.card,
                       lifetime_.guard([this](const Fault &fault, const SharedBytes &) {
                         if (fault) advertised_.clear();
                         reply(fault);
                       }));
}

void Native::handle(const LookUp &look_up) {
  node_.bulletin().ask(rank_, wire::step::Verb::lookup_name, card_name(look_up.group, look_up.rank),
                       {}, replier());
}

void Native::handle(const Describe & /*describe*/) {
  node_.with_layout(rank_, lifetime_.guard([this](const Fault &fault, const core::Layout *layout) {
    reply(fault, fault ? nullptr : share(wire::encode(layout->roster())));
  }));
}

void Native::handle(const Ticket &ticket) {
  reply({}, share(wire::derive(secret_, "ticket " + wire::encode(ticket))));
}

void Native::handle(const Abort &abort) {
  node_.attendance().abort(rank_, abort.exit_code, abort.message);
  reply();
}

void Native::handle(const Await &await) {
  vigil_ = node_.vigils().keep(rank_, await.subject, [this](const Fault &fault) { reply(fault); });
}

}  // namespace muster::dialect
