// PMI-1, which MPICH and Intel MPI speak. Every connection starts in PMI-1, and the `init` command
// can switch it to PMI-2.
#pragma once

#include "proto/pmi/pmi2.hpp"

namespace muster::pmi {

class Pmi1 : public io::Protocol {
 public:
  Pmi1(Service &service, io::Client &client, Rank rank)
      : service_(service), client_(client), rank_(rank) {
    client.track_senders(true);
  }

  size_t serve(View input) override;
  void on_closed() override { service_.end_program(rank_, client_); }

 private:
  struct Row;
  static const Row *row_for(View name);

  void init();
  void initack();
  void get_maxes();
  void get_appnum();
  void get_my_kvsname();
  void get_universe_size();
  void create_kvs();
  void destroy_kvs();
  void put();
  void get();
  void getbyidx();
  void barrier_in();
  void publish_name();
  void lookup_name();
  void unpublish_name();
  void spawn();
  void finalize();
  void abort();

  View space() const;
  void name_service(step::Method method, View port);
  Service::Done reply_callback(View field);
  void succeed(std::initializer_list<Field> fields = {});
  void refuse(const Error &error);

  Service &service_;
  io::Client &client_;
  Rank rank_;
  // From the latest init on this connection.
  std::shared_ptr<health::RankTable::Program> program_;
  // As from Service::begin_program().
  std::string own_space_;
  // The latest sender whose init was refused.
  std::optional<pid_t> refused_sender_;
  // From the commands of a spawn so far.
  wire::spawn::Order spawn_order_;
  Error spawn_error_;
  Command command_;
  // The command name of the pending reply, or empty. Replies have no tags, so the next request is
  // not served until this reply is sent.
  View pending_reply_;
  std::optional<Pmi2> pmi2_;
  WeakGuard guard_;
};

}  // namespace muster::pmi
