// A client's spawns, and its requests about the other worlds of its family. Those go through the
// hub of world 0, which knows every world.
#pragma once

#include "proto/pmix/client.hpp"

namespace muster::pmix {

class SpawnRequests : NonCopyable {
 public:
  explicit SpawnRequests(Client &client) : client_(client) {}

  void spawn(Tag tag, Unpacker &in);

  // Each reads a copy of the request, and does nothing and returns false unless that names another
  // world of the family.
  bool get(Tag tag, Unpacker in);
  bool barrier(Tag tag, Unpacker in, wire::Operation operation);

 private:
  // The family's name and an "@", as in the namespace of every spawned world.
  std::string namespace_prefix() const;
  std::optional<wire::spawn::WorldId> world_of(View nspace) const;
  void call_hub(Tag tag, step::RpcClient::Call call, std::function<Bytes(View)> make_reply);

  Client &client_;
};

}  // namespace muster::pmix
