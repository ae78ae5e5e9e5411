// The server for one connection to PyTorch's store. The path of a request:
//
// 1. serve() parses the request. greet() handles a connection's first request, and dispatch() all
//    others.
// 2. answer_from_cache() replies to a get or a check at once, if the node's Cache has the keys.
// 3. A wait blocks in look_in_cache(), until updates from the hub have called on_key() for each
//    missing key. A barrier, or a wait for a queue, blocks at the hub instead.
// 4. forward() sends writes and cache misses to the hub's HubStore, and on_reply() replies to the
//    client.
#pragma once

#include "io/protocol.hpp"
#include "proto/torch/request.hpp"
#include "proto/torch/service.hpp"
#include "util/weak_guard.hpp"

namespace muster::torch {

class TcpStore : public io::Protocol, Cache::Client {
 public:
  // torch's client does not send its rank, so without `rank` only muster's own client is served.
  TcpStore(Service &service, io::Client &client, std::optional<Rank> rank);
  ~TcpStore() override;

  size_t serve(View input) override;

 private:
  struct Wait {
    std::set<Bytes, std::less<>> missing;
    // For Op::prefetch: the key and the cursor.
    std::optional<std::pair<Bytes, uint64_t>> prefetching{};
    enum class Place { behind_writes, cache, hub } place = Place::behind_writes;
    health::WaitHandle wait_handle{};
  };

  void greet(const Request &request);
  void dispatch(Request request);
  void join(const Request &request);
  bool answer_from_cache(const Request &request);
  void forward(Op op, HubRequest request);
  void reply(View bytes);
  void refuse(const Error &error);

  void start_wait(const Request &request);
  void look_in_cache();
  void wait_at_hub(Action action);
  void report_wait(View what);
  void end_wait(bool is_met);
  void stop_awaiting();
  void add_prefetched(Bytes &output, View key, uint64_t cursor);

  void on_reply(const HubReply &answer) override;
  void on_key(View key, bool has_value) override;
  void on_invalidation() override;
  void on_hub_gone() override;

  Service &service_;
  Cache &cache_;
  io::Client &client_;
  std::optional<Rank> rank_;
  uint64_t id_;
  std::shared_ptr<health::RankTable::Program> program_;
  bool is_greeted_ = false;
  bool is_own_client_ = false;
  bool client_has_cache_ = false;
  bool has_joined_ = false;
  bool is_refused_ = false;
  // The client has yet to get the reply to its latest request.
  bool owes_reply_ = false;
  // The forwarded operations that the hub has not answered yet, oldest first.
  std::deque<Op> forwarded_;
  std::optional<Wait> wait_;
  WeakGuard guard_;
};

}  // namespace muster::torch
