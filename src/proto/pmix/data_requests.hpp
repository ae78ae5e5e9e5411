// A client's requests to store and to read values.
#pragma once

#include "proto/pmix/client.hpp"
#include "proto/pmix/client_cache.hpp"

namespace muster::pmix {

class DataRequests : NonCopyable {
 public:
  explicit DataRequests(Client &client)
      : client_(client),
        store_(client.service().store()),
        cache_(store_, client.proc(client.rank())) {}

  void commit(Tag tag, Unpacker &in);
  void get(Tag tag, Unpacker &in);
  void refresh(Tag tag, Unpacker &in);

  // In a step of one task, a client's values are stored only from its first spawn on.
  void share_with_other_worlds();

  void fenced() { cache_.fenced(); }

 private:
  void store(Unpacker &in);
  bool reply_with_reserved_key(Tag tag, Rank rank, View key, const Directives &directives);
  void reply_with_arrays(Tag tag);
  void get_from_any_rank(Tag tag, View key);
  void reply_from_store(Tag tag, Rank rank, View key);
  void add_values(Packer &out, Rank rank, View key);
  void fetch(Tag tag, Rank rank, View key, std::optional<Duration> timeout,
             std::function<void()> then);

  Client &client_;
  Store &store_;
  ClientCache cache_;
  bool is_shared_ = !client_.service().has_separate_worlds() || client_.node().identity().origin;
  // The latest commit, which has all of the client's values, while it is not shared.
  Bytes held_;
};

}  // namespace muster::pmix
