#include "proto/pmi/pmi2.hpp"

#include "proto/pmi/spawn_order.hpp"
#include "util/log.hpp"

namespace muster::pmi {

struct Pmi2::Row {
  View reply;
  void (Pmi2::*handle)(const PendingReply &);
};

// A reply's name is the request's with a suffix.
const Pmi2::Row *Pmi2::row_for(View name) {
  static constexpr View kSuffix = "-response";
  static constexpr std::array<Row, 17> kRows{{
      {"kvs-fence-response", &Pmi2::kvs_fence},
      {"kvs-get-response", &Pmi2::kvs_get},
      {"kvs-put-response", &Pmi2::kvs_put},
      {"fullinit-response", &Pmi2::fullinit},
      {"job-getid-response", &Pmi2::job_getid},
      {"info-getjobattr-response", &Pmi2::get_job_attribute},
      {"info-getnodeattr-response", &Pmi2::get_node_attribute},
      {"info-putnodeattr-response", &Pmi2::put_node_attribute},
      {"ring-response", &Pmi2::ring},
      {"name-publish-response", &Pmi2::name_publish},
      {"name-lookup-response", &Pmi2::name_lookup},
      {"name-unpublish-response", &Pmi2::name_unpublish},
      {"spawn-response", &Pmi2::spawn},
      {"job-connect-response", &Pmi2::other_job},
      {"job-disconnect-response", &Pmi2::other_job},
      {"finalize-response", &Pmi2::finalize},
      {"abort-response", &Pmi2::abort},
  }};
  for (const Row &row : kRows) {
    if (row.reply.substr(0, row.reply.size() - kSuffix.size()) == name) return &row;
  }
  return nullptr;
}

size_t Pmi2::serve(View input) {
  if (has_untagged_request_) return 0;
  const size_t size = command_.parse_v2(input);
  if (size == 0) return 0;
  if (is_tracing()) log_request(rank_, "PMI-2", command_.name(), command_.find("key").value_or(""));
  const Row *row = row_for(command_.name());
  PendingReply pending{row == nullptr ? "error-response" : row->reply, std::nullopt};
  if (const auto thread = command_.find("thrid")) pending.thread = thread->substr(0, kLongestValue);
  has_untagged_request_ = !pending.thread;
  const Error error = catch_error([&] {
    if (row == nullptr) fail(MUSTER_ERR_UNSUPPORTED, "unknown command {}", quote(command_.name()));
    (this->*row->handle)(pending);
  });
  if (error) reply(pending, error);
  return size;
}

void Pmi2::reply(const PendingReply &pending, const Error &error,
                 std::initializer_list<Field> fields) {
  if (error) log_event("rank {} is refused a PMI-2 request: {}", rank_, error.message);
  const std::string message = printable(error.message, 400);
  const std::initializer_list<Field> refusal{{"errmsg", message}};
  const Field name{"cmd", pending.reply};
  const Field code{"rc", error ? "1" : "0"};
  if (pending.thread) {
    client_.send(format_v2({name, {"thrid", *pending.thread}, code}, error ? refusal : fields));
  } else {
    has_untagged_request_ = false;
    client_.send(format_v2({name, code}, error ? refusal : fields));
  }
}

Service::Done Pmi2::lookup_callback(const PendingReply &pending) {
  return guard_.wrap([this, pending](const Error &error, std::optional<View> value) {
    if (error || !value) return reply(pending, error, {{"found", "FALSE"}});
    reply(pending, catch_error([&] { check_fits(*value, ""); }),
          {{"found", "TRUE"}, {"value", *value}});
  });
}

void Pmi2::fullinit(const PendingReply &pending) {
  service_.application_number(
      rank_, guard_.wrap([this, pending](const Error &error, std::optional<View> number) {
        const auto &origin = service_.node().identity().origin;
        reply(pending, error,
              {{"pmi-version", "2"},
               {"pmi-subversion", "0"},
               {"rank", std::to_string(rank_)},
               {"size", std::to_string(service_.node().identity().size)},
               {"appnum", number.value_or("")},
               {"debugged", "FALSE"},
               {"pmiverbose", "FALSE"},
               {origin ? "spawner-jobid" : "", origin ? View(origin->first_step) : View()}});
      }));
}

void Pmi2::job_getid(const PendingReply &pending) {
  reply(pending, {}, {{"jobid", service_.node().identity().step}});
}

void Pmi2::kvs_put(const PendingReply &pending) {
  service_.put(rank_, {}, command_.need("key", kLongestKey), command_.need("value"));
  reply(pending);
}

void Pmi2::kvs_fence(const PendingReply &pending) {
  service_.node().catch_up(rank_);
  service_.node().fence(
      kWorld, rank_, guard_.wrap([this, pending](const Error &error) { reply(pending, error); }));
}

// Slurm's server ignores `jobid`, so programs pass arbitrary values in it.
void Pmi2::kvs_get(const PendingReply &pending) {
  service_.get(rank_, {}, command_.need("key", kLongestKey), lookup_callback(pending));
}

void Pmi2::get_job_attribute(const PendingReply &pending) {
  const View name = command_.need("key");
  if (name == kTopologyKey) return service_.topology_file(rank_, client_, lookup_callback(pending));
  service_.job_attribute(rank_, name, lookup_callback(pending));
}

void Pmi2::get_node_attribute(const PendingReply &pending) {
  service_.node_attribute(rank_, command_.need("key", kLongestKey), command_.find("wait") == "TRUE",
                          lookup_callback(pending));
}

void Pmi2::put_node_attribute(const PendingReply &pending) {
  service_.put_node_attribute(command_.need("key", kLongestKey), command_.need("value"));
  reply(pending);
}

// A rank sends its value as both `ring-left` and `ring-right`.
void Pmi2::ring(const PendingReply &pending) {
  service_.ring(
      rank_, command_.need("ring-left"),
      guard_.wrap([this, pending](const Error &error, View left, View right) {
        reply(pending, error,
              {{"ring-count", std::to_string(rank_)}, {"ring-left", left}, {"ring-right", right}});
      }));
}

// Slurm's client reads a port from `value`, and MPICH's from `port`.
void Pmi2::name_service(const PendingReply &pending, step::Method method, View port) {
  service_.name_service(
      rank_, method, command_.need("name"), port,
      guard_.wrap([this, pending, method](const Error &error, std::optional<View> found) {
        if (error || method != step::Method::lookup_name) return reply(pending, error);
        reply(pending, catch_error([&] { check_fits(*found, ""); }),
              {{"found", "TRUE"}, {"value", *found}, {"port", *found}});
      }));
}

void Pmi2::name_publish(const PendingReply &pending) {
  name_service(pending, step::Method::publish_name, command_.need("port"));
}
void Pmi2::name_lookup(const PendingReply &pending) {
  name_service(pending, step::Method::lookup_name, {});
}
void Pmi2::name_unpublish(const PendingReply &pending) {
  name_service(pending, step::Method::unpublish_name, {});
}

void Pmi2::spawn(const PendingReply &pending) {
  core::Node &node = service_.node();
  wire::spawn::Order order;
  read_spawn(command_, order);
  node.spawn(rank_, client_.process(node.host().task_process(rank_)), std::move(order),
             guard_.wrap([this, pending](const Error &error, wire::spawn::WorldId world) {
               reply(pending, error, {{"jobid", std::to_string(world)}});
             }));
}

void Pmi2::other_job(const PendingReply &pending) {
  reply(pending, {MUSTER_ERR_UNSUPPORTED, "muster does not connect PMI-2 jobs"});
}

void Pmi2::finalize(const PendingReply &pending) {
  if (program_) program_->finalize();
  // The next program on this connection must be told from this one.
  client_.track_senders(true);
  reply(pending);
}

// There is no reply. With isworld=FALSE only the rank itself aborts, and not the step.
void Pmi2::abort(const PendingReply & /*pending*/) {
  has_untagged_request_ = false;
  if (command_.find("isworld") == "FALSE") return;
  service_.node().abort(rank_, std::nullopt, command_.find("msg").value_or(""),
                        [this](pid_t task) { return client_.process(task); });
}

}  // namespace muster::pmi
