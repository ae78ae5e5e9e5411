#include "proto/pmix/event_requests.hpp"

#include "util/limits.hpp"

namespace muster::pmix {
namespace {

// PMIX_ERR_PROC_TERM_WO_SYNC: a process has ended without finalizing.
constexpr int32_t kProcessLost = -200;

constexpr size_t kMostUndelivered = 128;
constexpr size_t kLongestEvent = 64 * limits::kKiB;

}  // namespace

// No codes means all events.
void EventRequests::add_handler(Tag tag, Unpacker &in) {
  client_.trace("register events");
  size_t left = in.list();
  handles_all_ = handles_all_ || left == 0;
  if (codes_.size() + left > limits::kWaits) {
    fail(MUSTER_ERR_LIMIT, "the client handles over {} kinds of event", limits::kWaits);
  }
  for (; left > 0; --left) codes_.insert(static_cast<int32_t>(in.number(Type::status)));
  client_.reply(tag);
  for (const Event &event : std::exchange(undelivered_, {})) deliver(event);
}

// Clients expect no reply. One that stops handling all events sends the code INT32_MIN. Open MPI
// removes its handler for lost ranks before the last fence of MPI_Finalize, so that code stays.
void EventRequests::remove_handler(Tag tag, Unpacker &in) {
  client_.trace("deregister events");
  client_.close(tag);
  while (!in.done()) {
    const auto code = static_cast<int32_t>(in.item().number(Type::status));
    if (code == INT32_MIN) handles_all_ = false;
    if (code != kProcessLost) codes_.erase(code);
  }
}

// Clients themselves drop an event whose custom range leaves them out.
void EventRequests::raise(Tag tag, Unpacker &in) {
  enum Range : int64_t { launcher = 1, node = 2, process = 7 };
  client_.trace("notify");
  const auto code = static_cast<int32_t>(in.item().number(Type::status));
  const int64_t range = in.item().number(Type::range);
  const View start = in.rest();
  in.directives();
  const View infos = start.substr(0, start.size() - in.rest().size());
  if (infos.size() > kLongestEvent) {
    fail(MUSTER_ERR_LIMIT, "an event is over the limit of {} bytes", kLongestEvent);
  }
  client_.reply(tag);
  if (range == launcher || range == process) return;
  const Event event{code, client_.rank(), in.encoding(), Bytes(infos)};
  range == node ? client_.service().raise_locally(event)
                : client_.service().raise_everywhere(event);
}

void EventRequests::deliver(const Event &event) {
  if (!handles_all_ && !codes_.contains(event.code)) {
    undelivered_.push_back(event);
    if (undelivered_.size() > kMostUndelivered) undelivered_.pop_front();
    return;
  }
  Unpacker in(event.infos, event.encoding);
  const size_t count = in.list();
  Packer infos = client_.packer();
  in.copy(Type::info, count, &infos.list(count));
  client_.send_event(event.code, event.source, infos.bytes());
}

void EventRequests::deliver_loss(Rank rank) {
  Packer infos = client_.packer();
  infos.list(1).info("pmix.evproc").type(Type::proc).proc(client_.proc(rank));
  deliver({kProcessLost, rank, infos.encoding(), infos.bytes()});
}

bool EventRequests::handles_failures() const { return codes_.contains(kProcessLost); }

}  // namespace muster::pmix
