// A client's fences, connects and groups.
#pragma once

#include "proto/pmix/client.hpp"

namespace muster::pmix {

class CollectiveRequests : NonCopyable {
 public:
  explicit CollectiveRequests(Client &client) : client_(client) {}

  // With `handles_failures`, a fence that collects no data completes among the ranks that are
  // alive. Open MPI's MPI_Finalize needs that after ULFM has let a program go on.
  void fence(Tag tag, Unpacker &in, bool handles_failures);
  // With one namespace there is nothing to connect, so the members only wait for each other.
  void connect(Tag tag, Unpacker &in) { barrier(tag, in, wire::Operation::connect); }
  void disconnect(Tag tag, Unpacker &in) { barrier(tag, in, wire::Operation::disconnect); }
  void construct_group(Tag tag, Unpacker &in);
  void destruct_group(Tag tag, Unpacker &in);

  // Returns those of `ranks` that were not known to be lost.
  RankSet add_lost(const RankSet &ranks);

 private:
  RankSet members_of(const std::vector<Proc> &procs) const;
  Collectives::Call call_of(Tag tag, wire::Operation operation, RankSet members,
                            const Directives &directives) const;
  void barrier(Tag tag, Unpacker &in, wire::Operation operation);
  void start_among_living(Tag tag, Collectives::Call call);
  Bytes describe_group(const RankSet &members, View parts) const;

  Client &client_;
  // The groups that the client has constructed.
  std::map<std::string, RankSet, std::less<>> groups_;
  RankSet lost_;
};

}  // namespace muster::pmix
