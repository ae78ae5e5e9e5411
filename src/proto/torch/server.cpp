#include "proto/torch/server.hpp"

#include <utility>

#include "util/log.hpp"

namespace muster::torch {
namespace {

constexpr View kJoinKey = "init/";
constexpr size_t kMostPrefetched = 4 * limits::kMiB;

bool is_wait(Op op) { return op == Op::wait || op == Op::prefetch || op == Op::barrier; }

// The client puts a slash before each of its caller's keys.
std::string shown(View key) { return quote(key.substr(key.starts_with('/') ? 1 : 0)); }

}  // namespace

TcpStore::TcpStore(Service &service, io::Client &client, std::optional<Rank> rank)
    : service_(service),
      cache_(service.cache()),
      client_(client),
      rank_(rank),
      id_(cache_.add_client(*this)) {}

TcpStore::~TcpStore() {
  log_if_fails("withdraw a PyTorch client", [this] {
    if (wait_ && wait_->place == Wait::Place::hub) cache_.ask(id_, {.action = Action::cancel});
    if (wait_) stop_awaiting();
    if (has_joined_) service_.leave(*rank_);
  });
  cache_.remove_client(id_);
}

size_t TcpStore::serve(View input) {
  if (is_refused_) return input.size();
  size_t used = 0;
  const Error error = catch_error([&] {
    const auto op = static_cast<Op>(input.front());
    if (!is_greeted_ && op != Op::validate && op != Op::hello) {
      fail(MUSTER_ERR_VERSION, "its client is not that of PyTorch 2.2 or later");
    }
    if (owes_reply_ && !(wait_ && op == Op::cancel)) return;
    std::optional<Request> request = parse(input);
    if (!request) return;
    used = request->size;
    is_greeted_ ? dispatch(std::move(*request)) : greet(*request);
  });
  if (!error) return used;
  refuse(error);
  return input.size();
}

void TcpStore::greet(const Request &request) {
  const auto word = static_cast<uint32_t>(request.arguments.number);
  is_own_client_ = request.op == Op::hello;
  if (is_own_client_) {
    const RankSet &ranks = service_.node().identity().entry.ranks;
    if (!ranks.contains(word)) {
      fail(MUSTER_ERR_ARGUMENT, "rank {} is not on this node, which has {}", word, ranks.text());
    }
    rank_ = word;
    reply(bytes_of(std::min(request.version, kOwnVersion)));
  } else if (word != kMagic || !rank_) {
    fail(MUSTER_ERR_VERSION, "its client is not that of PyTorch 2.2 or later");
  }
  is_greeted_ = true;
  service_.node().rank_table().joined(*rank_);
  if (!cache_.is_ready()) forward(Op::validate, {});
}

void TcpStore::dispatch(Request request) {
  const Op op = request.op;
  if (op == Op::validate || op == Op::hello || (op == Op::prefetch && !is_own_client_)) {
    fail(MUSTER_ERR_PROTOCOL, "operation {} is out of place", static_cast<int>(op));
  }
  const auto &keys = request.arguments.keys;
  log_request(*rank_, "PyTorch", name_of(op), keys.empty() ? View() : keys[0]);
  owes_reply_ = has_reply(op);
  if (op == Op::ping) return reply(bytes_of(static_cast<uint32_t>(request.arguments.number)));
  if (is_wait(op)) return start_wait(request);
  if (op == Op::cancel && !(wait_ && wait_->place == Wait::Place::hub)) {
    if (wait_) end_wait(false);
    return reply(encode_reply(op, {}));
  }
  if (op == Op::add && request.arguments.keys[0] == kJoinKey && !has_joined_) return join(request);
  if (!answer_from_cache(request)) forward(op, std::move(request.arguments));
}

void TcpStore::join(const Request &request) {
  service_.join(*rank_, guard_.wrap([this, more = request.arguments.number](const Error &error) {
    if (error) return refuse(error);
    forward(Op::add, {.action = Action::add, .keys = {kJoinKey}, .number = more});
  }));
  has_joined_ = true;
  program_ = service_.node().open_program(*rank_, health::Library::framework,
                                          [this](pid_t task) { return client_.process(task); });
}

// The cache may lack this client's own writes, so it is used only when the hub has answered them
// all.
bool TcpStore::answer_from_cache(const Request &request) {
  const Action action = request.arguments.action;
  if (!forwarded_.empty() || (action != Action::get && action != Action::check)) return false;
  HubReply answer{.number = 1};
  for (const View key : request.arguments.keys) {
    const auto known = cache_.keys().find(key);
    if (known == cache_.keys().end() || !known->second.has_value) return false;
    if (action == Action::check) continue;
    if (!known->second.copy) return false;
    answer.values.push_back(*known->second.copy);
  }
  reply(encode_reply(request.op, answer));
  return true;
}

void TcpStore::forward(Op op, HubRequest request) {
  forwarded_.push_back(op);
  cache_.ask(id_, std::move(request));
}

void TcpStore::on_reply(const HubReply &answer) {
  if (is_refused_ || forwarded_.empty()) return;
  const Op op = forwarded_.front();
  forwarded_.pop_front();
  if (answer.error) return refuse(answer.error);
  if (is_wait(op)) {
    end_wait(answer.number != 0);
  } else if (has_reply(op)) {
    reply(encode_reply(op, answer));
  }
  if (wait_ && wait_->place == Wait::Place::behind_writes && forwarded_.empty()) look_in_cache();
}

void TcpStore::reply(View bytes) {
  owes_reply_ = !forwarded_.empty() && has_reply(forwarded_.back());
  is_own_client_ ? client_.send(static_cast<char>(Tag::reply) + Bytes(bytes)) : client_.send(bytes);
}

void TcpStore::refuse(const Error &error) {
  if (std::exchange(is_refused_, true)) return;
  if (is_own_client_) {
    Bytes output{static_cast<char>(Tag::error)};
    add_number(output, error.code);
    add_blob(output, error.message);
    client_.send(output);
  } else if (rank_ && error.code != MUSTER_ERR_LOST) {
    // MUSTER_ERR_LOST is left out, because the hub has already printed its verdict.
    service_.report_refusal(*rank_, error);
  }
  client_.hang_up();
}

// ---- Waits ----

void TcpStore::start_wait(const Request &request) {
  const std::vector<View> &keys = request.arguments.keys;
  wait_.emplace(Wait{{}});
  for (const View key : keys) wait_->missing.emplace(key);
  if (request.op == Op::prefetch) wait_->prefetching.emplace(keys[0], request.arguments.number);
  if (request.op == Op::barrier) {
    wait_->place = Wait::Place::hub;
    report_wait("barrier at");
    forward(Op::barrier, request.arguments);
  } else if (forwarded_.empty()) {
    look_in_cache();
  }
}

void TcpStore::look_in_cache() {
  wait_->place = Wait::Place::cache;
  bool has_queue = false;
  std::erase_if(wait_->missing, [&](const Bytes &key) {
    const auto known = cache_.keys().find(key);
    if (known == cache_.keys().end()) return false;
    has_queue = has_queue || !known->second.has_value;
    return known->second.has_value;
  });
  if (wait_->missing.empty()) return end_wait(true);
  report_wait("wait for");
  if (has_queue) return wait_at_hub(Action::wait);
  for (const Bytes &key : wait_->missing) cache_.await(id_, key);
}

void TcpStore::on_key(View key, bool has_value) {
  if (!has_value) return wait_at_hub(Action::wait_on);
  const auto found = wait_->missing.find(key);
  const bool was_named = found == wait_->missing.begin();
  wait_->missing.erase(found);
  if (wait_->missing.empty()) return end_wait(true);
  if (was_named) report_wait("wait for");
}

// Only the hub knows whether a queue is empty.
void TcpStore::wait_at_hub(Action action) {
  stop_awaiting();
  wait_->place = Wait::Place::hub;
  forward(Op::wait, {.action = action, .keys = {wait_->missing.begin(), wait_->missing.end()}});
}

void TcpStore::report_wait(View what) {
  const std::string name = str_format("{} PyTorch's key {}", what, shown(*wait_->missing.begin()));
  wait_->wait_handle = service_.node().wait_registry().add(
      *rank_, {name, {}, {}, true}, [this](const Error &error) { refuse(error); });
}

void TcpStore::stop_awaiting() {
  for (const Bytes &key : wait_->missing) cache_.stop_awaiting(id_, key);
}

void TcpStore::end_wait(bool is_met) {
  stop_awaiting();
  Bytes output(1, '\0');
  if (is_met && wait_->prefetching) {
    add_prefetched(output, wait_->prefetching->first, wait_->prefetching->second);
  }
  wait_.reset();
  if (is_met) reply(output);
}

void TcpStore::add_prefetched(Bytes &output, View key, uint64_t cursor) {
  const View prefix = key.substr(0, key.rfind('/') + 1);
  const Cache::Entries &keys = cache_.keys();
  Bytes pairs;
  for (auto next = keys.lower_bound(prefix);
       next != keys.end() && next->first.starts_with(prefix) && pairs.size() < kMostPrefetched;
       ++next) {
    const auto &[name, known] = *next;
    if (!known.copy || known.serial <= cursor || name.find('/', prefix.size()) != Bytes::npos) {
      continue;
    }
    add_blob(pairs, name);
    add_blob(pairs, *known.copy);
  }
  client_has_cache_ = true;
  add_number(output, static_cast<int64_t>(cache_.serial()));
  add_blob(output, pairs);
}

void TcpStore::on_hub_gone() {
  if (!forwarded_.empty()) refuse(step::hub_gone_error());
}

void TcpStore::on_invalidation() {
  if (std::exchange(client_has_cache_, false)) client_.send(bytes_of(Tag::stale));
}

}  // namespace muster::torch
