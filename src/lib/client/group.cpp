#include "lib/client/group.hpp"

#include <map>
#include <numeric>

#include "util/log.hpp"

namespace muster::client {
namespace {

using namespace wire::local;

// This rank's part in gather_results(): an Error, and then the value. If `make` throws, the rank
// still takes part, so that the other ranks get the error and do not wait.
Bytes result_of(const std::function<Bytes()> &make) {
  Bytes made;
  const Error error = catch_error([&] { made = make(); });
  return error || !made.empty() ? wire::encode(error) + made : Bytes();
}

}  // namespace

Error bad_argument_error(uint32_t bad_rank) {
  return {MUSTER_ERR_ARGUMENT, str_format("rank {} passed a bad argument", bad_rank)};
}

Group::Group(std::shared_ptr<Backend> backend, Membership membership)
    : backend_(std::move(backend)),
      id_(membership.group),
      members_(std::move(membership.members)),
      by_world_rank_(members_.size()),
      table_(*backend_, id_) {
  std::iota(by_world_rank_.begin(), by_world_rank_.end(), 0);
  std::sort(by_world_rank_.begin(), by_world_rank_.end(),
            [&](uint32_t a, uint32_t b) { return members_[a] < members_[b]; });
  rank_ = rank_of(backend_->rank());
  for (const Rank neighbour : backend_->welcome().local_ranks.list()) {
    const uint32_t rank = rank_of(neighbour);
    if (rank < size()) ++local_size_;
    if (rank < rank_) ++local_rank_;
  }
}

uint32_t Group::size() const {
  return members_.empty() ? backend_->welcome().size : static_cast<uint32_t>(members_.size());
}

// The group's number for a rank of the world, or size() if that rank is not a member.
uint32_t Group::rank_of(Rank world_rank) const {
  if (members_.empty()) return world_rank;
  const auto found =
      std::partition_point(by_world_rank_.begin(), by_world_rank_.end(),
                           [&](uint32_t rank) { return members_[rank] < world_rank; });
  return found != by_world_rank_.end() && members_[*found] == world_rank ? *found : size();
}

void Group::put(table::Key key, View value) {
  limits::check_key(key.name);
  limits::check_value(value.size());
  backend_->put(id_, {key.space, key.name, value});
}

void Group::check_not_interrupted() const {
  if (interrupted_) fail(MUSTER_ERR_LOST, "an earlier collective on this handle was interrupted");
}

Reply Group::join_round(const Request &request) {
  check_not_interrupted();
  try {
    Reply reply = backend_->call(request);
    has_synchronized_ = true;
    return reply;
  } catch (const Exception &failure) {
    if (failure.code() == MUSTER_ERR_INTERRUPTED) mark_interrupted();
    throw;
  }
}

void Group::fence() {
  join_round(Fence{id_});
  table_.refresh();
}

void Group::publish(View key, View value) {
  limits::check_key(key);
  limits::check_value(value.size());
  backend_->call(Publish{key, value});
}

Reply Group::fetch(View key, int timeout_ms) {
  limits::check_key(key);
  return backend_->call(Fetch{key, timeout_ms});
}

void Group::exchange(const wire::Call &call, View part,
                     const std::function<void(uint32_t, View)> &take) {
  limits::check_value(part.size());
  const Reply reply = join_round(Exchange{id_, call, part});
  wire::for_each<wire::Part>(reply.answer(), [&](const wire::Part &given) {
    const uint32_t rank = rank_of(given.rank);
    if (rank >= size())
      fail(MUSTER_ERR_PROTOCOL, "rank {} brought a part that does not fit", given.rank);
    if (call.size != 0 && given.bytes.size() != call.size)
      throw Exception(bad_argument_error(rank));
    take(rank, given.bytes);
  });
}

// A part of the wrong size marks the rank. The agents pass parts on without looking at them.
void Group::report_bad_argument(const wire::Call &call) {
  join_round(Exchange{id_, call, call.size == 1 ? "??" : "?"});
}

void Group::check_arguments(wire::Operation operation, const std::function<void()> &check) {
  const Error error = catch_error(check);
  if (!error) return;
  log_if_fails("tell the other ranks of a bad argument", [&] {
    join_round(Exchange{id_, {operation}, wire::encode(error)});
  });
  throw Exception(error);
}

Bytes Group::broadcast_result(wire::Operation operation, const std::function<Bytes()> &make) {
  std::vector<Bytes> values =
      gather_results(operation, [&] { return rank_ == 0 ? make() : Bytes(); });
  return values.empty() ? Bytes() : std::move(values.front());
}

std::vector<Bytes> Group::gather_results(wire::Operation operation,
                                         const std::function<Bytes()> &make) {
  // Parts arrive in the order of the world's ranks, which need not be the group's.
  std::map<uint32_t, Bytes> results;
  exchange({operation}, result_of(make), [&](uint32_t rank, View part) { results[rank] = part; });
  std::vector<Bytes> values;
  for (const auto &[rank, result] : results) {
    Reader in(result);
    if (const auto error = wire::take<Error>(in)) {
      fail(error.code, "rank {}: {}", rank, error.message);
    }
    values.emplace_back(in.rest());
  }
  return values;
}

std::vector<Bytes> Group::gather_all_results(wire::Operation operation,
                                             const std::function<Bytes()> &make) {
  std::vector<Bytes> values = gather_results(operation, make);
  if (values.size() != size()) fail(MUSTER_ERR_MISMATCH, "the ranks are not all in the same call");
  return values;
}

Membership Group::split(int color, int key) {
  return wire::decode<Membership>(join_round(Split{id_, color, key, rank_}).answer());
}

void Group::release(bool ends_program) { backend_->call(Release{id_, ends_program}); }

Group::Peers Group::listen(wire::Operation operation) {
  Peers peers;
  const std::vector<Bytes> all = gather_all_results(operation, [&] {
    peers.listener = listen_tcp(backend_->welcome().host, backend_->welcome().ports);
    return wire::encode(local_address(peers.listener.get()));
  });
  for (const Bytes &one : all) peers.addresses.push_back(wire::decode<Address>(one));
  return peers;
}

}  // namespace muster::client
