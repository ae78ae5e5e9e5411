// One connection to PyTorch's store. What the node's mirror knows is answered at once, a wait for
// a value sleeps on the mirror, and all else goes to the hub.
#pragma once

#include "util/weak_guard.hpp"
#include "io/caller.hpp"
#include "io/protocol.hpp"
#include "proto/torch/request.hpp"
#include "proto/torch/service.hpp"

namespace muster::dialect::torch {

class TcpStore : public Dialect, core::TorchMirror::Client {
 public:
  // torch's client does not say which rank it is, so without a `rank` only muster's is served.
  TcpStore(Service &service, Caller &caller, std::optional<Rank> rank);
  ~TcpStore() override;

  size_t serve(View input) override;

 private:
  struct Wait {
    std::set<Bytes, std::less<>> missing;
    // For Op::glean: the key and the cursor.
    std::optional<std::pair<Bytes, uint64_t>> gleaning{};
    enum class Place { behind_writes, mirror, hub } place = Place::behind_writes;
    core::Vigil vigil{};
  };

  void greet(const Request &request);
  void dispatch(Request request);
  void join(const Request &request);
  bool answer_from_mirror(const Request &request);
  void forward(Op op, wire::torch::Request request);
  void reply(View bytes);
  void refuse(const Fault &fault);

  void start_wait(const Request &request);
  void look_in_mirror();
  void wait_at_hub(wire::torch::Action action);
  void keep_vigil(View what);
  void end_wait(bool is_met);
  void leave_mirror();
  void add_gleanings(Bytes &output, View key, uint64_t cursor);

  void on_reply(const wire::torch::Reply &answer) override;
  void on_key(View key, bool has_value) override;
  void on_revocation() override;

  Service &service_;
  core::TorchMirror &mirror_;
  Caller &caller_;
  std::optional<Rank> rank_;
  uint64_t id_;
  bool is_greeted_ = false;
  bool is_own_client_ = false;
  bool keeps_copies_ = false;
  bool has_joined_ = false;
  bool is_refused_ = false;
  // The client has yet to get the reply to its latest request.
  bool owes_reply_ = false;
  // Those that the hub has yet to answer.
  std::deque<Op> forwarded_;
  std::optional<Wait> wait_;
  Lifetime lifetime_;
};

}  // namespace muster::dialect::torch
