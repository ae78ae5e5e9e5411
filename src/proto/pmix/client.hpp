// One PMIx client, as the handlers of its requests see it: who it is, and how to reply.
#pragma once

#include "io/protocol.hpp"
#include "proto/pmix/service.hpp"
#include "util/weak_guard.hpp"

namespace muster::pmix {

// Ranks that stand for a set of ranks.
inline constexpr Rank kUndefinedRank = UINT32_MAX;
inline constexpr Rank kWildcardRank = UINT32_MAX - 1;
inline constexpr Rank kLocalNodeRank = UINT32_MAX - 2;
inline constexpr Rank kLocalPeersRank = UINT32_MAX - 4;

// A client can have many requests open. Each has a tag, which its reply repeats.
using Tag = uint32_t;

class Client : NonCopyable {
 public:
  Client(Service &service, io::Client &connection, Greeting greeting)
      : service_(service), connection_(connection), greeting_(std::move(greeting)) {}

  Service &service() const { return service_; }
  core::Node &node() const { return service_.node(); }
  const Greeting &greeting() const { return greeting_; }
  Rank rank() const { return greeting_.rank; }
  Proc proc(Rank rank) const { return {service_.nspace(), rank}; }
  // 0 if unknown.
  pid_t process() const { return connection_.process(node().host().task_process(rank())); }
  Packer packer() const { return Packer(greeting_.encoding); }

  // The number from Service::connect(), or 0 outside of init and finalize.
  uint64_t program = 0;

  // Notes a request that awaits its reply. Throws if the client has too many.
  void open(Tag tag);
  bool is_open(Tag tag) const { return open_.contains(tag); }
  // Reports the request as a wait until it is answered. If the hub fails the wait, so does the
  // request.
  void report_wait(Tag tag, const wire::WaitInfo &wait);

  // Each does nothing for a request that is not open. The first sends a status, and then `more` if
  // that is success. It also tells the user about a request that muster refuses.
  void reply(Tag tag, const Error &error = {}, View more = {});
  void reply_without_status(Tag tag, View head, SharedBytes tail = nullptr);
  // For a request that gets no reply.
  void close(Tag tag);

  void send_event(int32_t code, Rank source, View infos);

  void trace(View request, View key = {}) const;

  // Wraps a callback so that it does nothing once this client is gone.
  template <class Callback>
  auto while_connected(Callback callback) const {
    return guard_.wrap(std::move(callback));
  }

 private:
  Service &service_;
  io::Client &connection_;
  Greeting greeting_;
  std::map<Tag, health::WaitHandle> open_;
  WeakGuard guard_;
};

}  // namespace muster::pmix
