#include "proto/native/server.hpp"

#include <sys/wait.h>

#include "kvs/names.hpp"
#include "overlay/derive.hpp"
#include "util/log.hpp"
#include "wire/frame.hpp"

namespace muster::native {

using namespace wire::local;

namespace {

void trace(Rank rank, const Request &request) {
  constexpr std::array<View, std::variant_size_v<Request>> kNames{
      "put",      "fence", "open_table", "exchange", "split",     "release", "publish", "fetch",
      "describe", "token", "abort",      "await",    "advertise", "look_up", "exiting"};
  const View key = std::visit(
      Overloaded{[](const Put &put) { return put.entry.key; },
                 [](const Publish &publish) { return publish.key; },
                 [](const Fetch &fetch) { return fetch.key; }, [](const auto &) { return View(); }},
      request);
  const auto *exchange = std::get_if<Exchange>(&request);
  log_request(rank, "libmuster",
              exchange != nullptr ? describe(exchange->call) : Bytes(kNames.at(request.index())),
              key);
}

}  // namespace

Native::Native(core::Node &node, io::Client &client, Rank rank, View secret,
               std::shared_ptr<health::RankTable::Program> program)
    : node_(node), client_(client), rank_(rank), secret_(secret), program_(std::move(program)) {}

Native::~Native() {
  node_.publish_cache().cancel(fetch_);
  if (advertised_.empty()) return;
  log_if_fails("withdraw a channel endpoint", [this] {
    node_.rpc().call({step::Method::unpublish_name, advertised_},
                     [](const Error &, const SharedBytes &) {});
  });
}

size_t Native::serve(View input) {
  if (busy_) return 0;
  const std::optional<View> body = wire::peek_frame(input, limits::kRequest);
  if (!body) return 0;
  busy_ = true;
  bool expects_reply = true;
  const Error error = catch_error([&] {
    const auto request = wire::decode<Request>(*body);
    if (is_tracing()) trace(rank_, request);
    if (const auto *put = std::get_if<Put>(&request)) expects_reply = put->confirm;
    std::visit([this](const auto &alternative) { handle(alternative); }, request);
  });
  // An unconfirmed put has no reply to carry the error. Close the connection, so that the put is
  // not lost silently.
  if (error && !expects_reply) throw Exception(error);
  if (error) reply(error);
  return wire::kFrameHeader + body->size();
}

void Native::reply(const Error &error, SharedBytes answer, Fd attached) {
  busy_ = false;
  if (error && is_tracing()) log_event("rank {} gets an error: {}", rank_, error.message);
  const Bytes head = wire::frame(error, answer ? answer->size() : 0);
  client_.send(head, std::move(answer), std::move(attached));
}

kvs::PublishCache::Done Native::reply_callback() {
  return guard_.wrap([this](const Error &error, const SharedBytes &value) { reply(error, value); });
}

void Native::handle(const Put &put) {
  const auto &[space, key, value] = put.entry;
  if (put.confirm) node_.store().check_room(key.size() + value.size());
  node_.put(put.group, rank_, {{space, key}, value}, put.stamp);
  busy_ = false;
  if (put.confirm) reply();
}

void Native::handle(const Fence &fence) {
  node_.catch_up(rank_);
  node_.fence(fence.group, rank_, guard_.wrap([this](const Error &error) { reply(error); }));
}

void Native::handle(const OpenTable &open) {
  node_.allgather().check_member(open.group, rank_);
  reply({}, nullptr, node_.store().table(open.group).open_read_only());
}

void Native::handle(const Exchange &exchange) {
  const wire::Operation operation = exchange.call.operation;
  if (operation == wire::Operation::fence || operation == wire::Operation::split) {
    fail(MUSTER_ERR_PROTOCOL, "a {} has a request of its own", name_of(operation));
  }
  node_.allgather().enter(exchange.group, rank_, exchange.call, Bytes(exchange.part),
                          guard_.wrap([this](const exchange::RoundResult &outcome) {
                            reply(outcome.error(), outcome.shared_parts());
                          }));
}

void Native::handle(const Split &split) {
  node_.split(split.group, rank_, {split.color, split.key, split.position},
              guard_.wrap([this](const Error &error, const exchange::Subgroup &subgroup) {
                reply(error, share(wire::encode(Membership{subgroup.id, subgroup.members})));
              }));
}

void Native::handle(const Release &release) {
  node_.catch_up(rank_);
  node_.release(release.group, rank_);
  if (release.group == kWorld && release.ends_program) node_.end_program(rank_);
  if (release.group == kWorld && program_) program_->finalize();
  reply();
}

void Native::handle(const Publish &publish) {
  limits::check_key(publish.key);
  limits::check_value(publish.value.size());
  node_.publish_cache().publish(rank_, prefixed(health::KeySpace::user, publish.key), publish.value,
                                reply_callback());
}

void Native::handle(const Fetch &fetch) {
  limits::check_key(fetch.key);
  std::optional<Duration> timeout;
  if (fetch.timeout_ms >= 0) timeout = Duration(fetch.timeout_ms);
  fetch_ = node_.publish_cache().fetch(rank_, prefixed(health::KeySpace::user, fetch.key), timeout,
                                       reply_callback());
}

void Native::handle(const Advertise &advertise) {
  if (!advertised_.empty())
    fail(MUSTER_ERR_PROTOCOL, "a connection can advertise only one endpoint");
  limits::check_value(advertise.endpoint.size());
  // The connection that registered the rank's previous endpoint may have just closed. Process that
  // close first.
  node_.catch_up(rank_);
  advertised_ = kvs::endpoint_name(advertise.group, rank_);
  node_.rpc().call({step::Method::publish_name, advertised_, advertise.endpoint, rank_},
                   guard_.wrap([this](const Error &error, const SharedBytes &) {
                     if (error) advertised_.clear();
                     reply(error);
                   }));
}

void Native::handle(const LookUp &look_up) {
  node_.endpoints().look_up(rank_, kvs::endpoint_name(look_up.group, look_up.rank),
                            reply_callback());
}

void Native::handle(const Describe & /*describe*/) {
  node_.with_layout(rank_, guard_.wrap([this](const Error &error, const step::Layout *layout) {
    reply(error, error ? nullptr : share(wire::encode(layout->roster())));
  }));
}

void Native::handle(const GetToken &request) {
  reply({}, share(overlay::derive(secret_, "ticket " + wire::encode(request))));
}

void Native::handle(const Abort &abort) {
  node_.rank_table().abort(rank_, abort.exit_code, abort.message, guard_.wrap([this] { reply(); }));
}

void Native::handle(const Await &await) {
  wait_handle_ = node_.wait_registry().add(rank_, await.wait_info,
                                           [this](const Error &error) { reply(error); });
}

void Native::handle(const Exiting &exiting) {
  if (program_) program_->announce_exit(W_EXITCODE(exiting.exit_code, 0));
  busy_ = false;
}

}  // namespace muster::native
