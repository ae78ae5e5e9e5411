// The server for one connection of libmuster's own protocol, which wire/local.hpp defines. The path
// of a fence:
//
// 1. serve() decodes one request, and calls the handle() overload for its type.
// 2. handle(Fence) calls core::Node::catch_up(), which reads the puts on the rank's other
//    connections, and then core::Node::fence().
// 3. When the round completes, its callback calls reply(). Until then serve() takes no further
//    request.
#pragma once

#include "core/node.hpp"
#include "io/protocol.hpp"
#include "util/weak_guard.hpp"
#include "wire/local.hpp"

namespace muster::native {

class Native : public io::Protocol {
 public:
  // A command such as `muster put` has no `program`.
  Native(core::Node &node, io::Client &client, Rank rank, View secret,
         std::shared_ptr<health::RankTable::Program> program = nullptr);
  ~Native() override;

  size_t serve(View input) override;

 private:
  void handle(const wire::local::Put &put);
  void handle(const wire::local::Fence &fence);
  void handle(const wire::local::OpenTable &open);
  void handle(const wire::local::Exchange &exchange);
  void handle(const wire::local::Split &split);
  void handle(const wire::local::Release &release);
  void handle(const wire::local::Publish &publish);
  void handle(const wire::local::Fetch &fetch);
  void handle(const wire::local::Advertise &advertise);
  void handle(const wire::local::LookUp &look_up);
  void handle(const wire::local::Describe &describe);
  void handle(const wire::local::GetToken &request);
  void handle(const wire::local::Abort &abort);
  void handle(const wire::local::Await &await);
  void handle(const wire::local::Exiting &exiting);

  void reply(const Error &error = {}, SharedBytes answer = nullptr, Fd attached = {});
  kvs::PublishCache::Done reply_callback();

  core::Node &node_;
  io::Client &client_;
  Rank rank_;
  View secret_;
  std::shared_ptr<health::RankTable::Program> program_;
  bool busy_ = false;
  // The name under which this connection has registered an endpoint at the hub, or empty.
  Bytes advertised_;
  kvs::PublishCache::FetchId fetch_ = 0;
  health::WaitHandle wait_handle_;
  WeakGuard guard_;
};

}  // namespace muster::native
