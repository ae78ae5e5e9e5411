// PMI-2, as Slurm's libpmi2 speaks it, with its ring extension.
#pragma once

#include "io/protocol.hpp"
#include "proto/pmi/service.hpp"
#include "util/weak_guard.hpp"
#include "wire/pmi_text.hpp"

namespace muster::pmi {

class Pmi2 : public io::Protocol {
 public:
  Pmi2(Service &service, io::Client &client, Rank rank,
       std::shared_ptr<health::RankTable::Program> program)
      : service_(service), client_(client), rank_(rank), program_(std::move(program)) {}

  size_t serve(View input) override;

 private:
  // A request that awaits its reply. A threaded client tags its requests with a thread id, and may
  // have several outstanding.
  struct PendingReply {
    View reply;
    std::optional<std::string> thread;
  };

  struct Row;
  static const Row *row_for(View name);

  void fullinit(const PendingReply &pending);
  void job_getid(const PendingReply &pending);
  void kvs_put(const PendingReply &pending);
  void kvs_fence(const PendingReply &pending);
  void kvs_get(const PendingReply &pending);
  void get_job_attribute(const PendingReply &pending);
  void get_node_attribute(const PendingReply &pending);
  void put_node_attribute(const PendingReply &pending);
  void ring(const PendingReply &pending);
  void name_publish(const PendingReply &pending);
  void name_lookup(const PendingReply &pending);
  void name_unpublish(const PendingReply &pending);
  void spawn(const PendingReply &pending);
  void other_job(const PendingReply &pending);
  void finalize(const PendingReply &pending);
  void abort(const PendingReply &pending);

  void name_service(const PendingReply &pending, step::Method method, View port);
  Service::Done lookup_callback(const PendingReply &pending);
  void reply(const PendingReply &pending, const Error &error = {},
             std::initializer_list<Field> fields = {});

  Service &service_;
  io::Client &client_;
  Rank rank_;
  // Null for a drop-in's helper connection.
  std::shared_ptr<health::RankTable::Program> program_;
  Command command_;
  bool has_untagged_request_ = false;
  WeakGuard guard_;
};

}  // namespace muster::pmi
