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

  void fenced() { cache_.fenced(); }

 private:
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
};

}  // namespace muster::pmix
