#include "proto/pmix/client.hpp"

#include "util/limits.hpp"
#include "util/log.hpp"

namespace muster::pmix {
namespace {

struct Status {
  int32_t number;
  // Whether the cause lies in muster's limits, and not in what other ranks did.
  bool is_refusal;
};

Status status_of(const Error &error) {
  switch (error.code) {
    case MUSTER_OK:
      return {0, false};
    case MUSTER_ERR_TIMEOUT:
      return {-24, false};
    case MUSTER_ERR_LOST:
      return {-25, false};
    case MUSTER_ERR_NOT_FOUND:
      return {-46, false};
    case MUSTER_ERR_EXISTS:
      return {-53, false};
    case MUSTER_ERR_ARGUMENT:
      return {-27, true};
    case MUSTER_ERR_LIMIT:
      return {-29, true};
    case MUSTER_ERR_UNSUPPORTED:
      return {-47, true};
    default:
      return {-1, true};
  }
}

}  // namespace

void Client::open(Tag tag) {
  if (!open_.try_emplace(tag).second) fail(MUSTER_ERR_PROTOCOL, "two requests have the same tag");
  if (open_.size() > limits::kWaits) {
    fail(MUSTER_ERR_LIMIT, "the client already waits for {} replies", limits::kWaits);
  }
}

void Client::report_wait(Tag tag, const wire::WaitInfo &wait) {
  if (!is_open(tag)) return;
  open_[tag] = node().wait_registry().add(rank(), wait,
                                          [this, tag](const Error &error) { reply(tag, error); });
}

void Client::reply(Tag tag, const Error &error, View more) {
  if (!is_open(tag)) return;
  const Status status = status_of(error);
  if (status.is_refusal) {
    node().report_refusal(rank(), "a PMIx request", error.message);
  } else if (error && is_tracing()) {
    log_event("rank {} gets an error: {}", rank(), error.message);
  }
  Packer out = packer();
  out.item().number(Type::status, status.number).raw(error ? View() : more);
  reply_without_status(tag, out.bytes());
}

void Client::reply_without_status(Tag tag, View head, SharedBytes tail) {
  if (open_.erase(tag) == 0) return;
  const size_t size = head.size() + (tail ? tail->size() : 0);
  connection_.send(header(tag, size).append(head), std::move(tail), {});
}

void Client::close(Tag tag) {
  open_.erase(tag);
  connection_.acknowledge();
}

void Client::send_event(int32_t code, Rank source, View infos) {
  constexpr Tag kEventTag = 0;
  constexpr uint8_t kNotifyCommand = 12;
  Packer out = packer();
  out.item().number(Type::command, kNotifyCommand).item().number(Type::status, code);
  out.item().proc(proc(source)).raw(infos);
  connection_.send(header(kEventTag, out.bytes().size()) + out.bytes());
}

void Client::trace(View request, View key) const { log_request(rank(), "PMIx", request, key); }

}  // namespace muster::pmix
