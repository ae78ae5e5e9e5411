// A client's publishes and lookups. Names live at the hub, for the whole step, whatever range the
// client asks for.
#pragma once

#include "proto/pmix/client.hpp"

namespace muster::pmix {

class NameRequests : NonCopyable {
 public:
  explicit NameRequests(Client &client) : client_(client) {}

  void publish(Tag tag, Unpacker &in);
  void lookup(Tag tag, Unpacker &in);
  void unpublish(Tag tag, Unpacker &in);

  // Cancels the client's lookups. A program that has died also loses its names, so that the task's
  // next program can publish them again.
  void close(bool has_finalized);

 private:
  struct Batch;

  void refuse_if_for_another_step(View key, View value);
  std::vector<std::string> read_keys(Unpacker &in);
  void call_hub(const std::shared_ptr<Batch> &batch, step::Method method, View key, View value,
                std::function<void(View)> on_success);
  void found(const std::shared_ptr<Batch> &batch, const std::string &key, View value);
  void release(Batch &batch);

  Client &client_;
  // The hub's calls that have yet to return, by this object's own numbers.
  std::map<uint64_t, step::RpcClient::CallId> calls_;
  uint64_t last_call_ = 0;
  std::set<std::string, std::less<>> published_;
};

}  // namespace muster::pmix
