// PMI-2, as Slurm's libpmi2 speaks it, with its ring extension.
#pragma once

#include "io/protocol.hpp"
#include "proto/pmi/service.hpp"
#include "util/weak_guard.hpp"
#include "wire/pmi_text.hpp"

namespace muster::pmi {

class Pmi2 : public io::Protocol {
 public:
  Pmi2(Service &service, io::Client &client, Rank rank)
      : service_(service), client_(client), rank_(rank) {}

  size_t serve(View input) override;

 private:
  // A threaded client tags its requests, and may have several open at once.
  struct Owed {
    View reply;
    std::optional<std::string> thread;
  };

  struct Row;
  static const Row *row_for(View name);

  void fullinit(const Owed &owed);
  void job_getid(const Owed &owed);
  void kvs_put(const Owed &owed);
  void kvs_fence(const Owed &owed);
  void kvs_get(const Owed &owed);
  void get_job_attribute(const Owed &owed);
  void get_node_attribute(const Owed &owed);
  void put_node_attribute(const Owed &owed);
  void ring(const Owed &owed);
  void name_publish(const Owed &owed);
  void name_lookup(const Owed &owed);
  void name_unpublish(const Owed &owed);
  void other_job(const Owed &owed);
  void finalize(const Owed &owed);
  void abort(const Owed &owed);

  void name_service(const Owed &owed, step::Method method, View port);
  Service::Done finder(const Owed &owed);
  void reply(const Owed &owed, const Error &error = {}, std::initializer_list<Field> fields = {});

  Service &service_;
  io::Client &client_;
  Rank rank_;
  Command command_;
  bool untagged_is_open_ = false;
  WeakGuard guard_;
};

}  // namespace muster::pmi
