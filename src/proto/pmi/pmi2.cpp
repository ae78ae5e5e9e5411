#include "proto/pmi/pmi2.hpp"

#include "util/log.hpp"

namespace muster::pmi {

struct Pmi2::Row {
  View reply;
  void (Pmi2::*handle)(const Owed &);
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
      {"spawn-response", &Pmi2::other_job},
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
  if (untagged_is_open_) return 0;
  const size_t size = command_.parse_v2(input);
  if (size == 0) return 0;
  if (is_tracing()) log_request(rank_, "PMI-2", command_.name(), command_.find("key").value_or(""));
  const Row *row = row_for(command_.name());
  Owed owed{row == nullptr ? "error-response" : row->reply, std::nullopt};
  if (const auto thread = command_.find("thrid")) owed.thread = thread->substr(0, kLongestValue);
  untagged_is_open_ = !owed.thread;
  const Error error = catch_error([&] {
    if (row == nullptr) fail(MUSTER_ERR_UNSUPPORTED, "unknown command {}", quote(command_.name()));
    (this->*row->handle)(owed);
  });
  if (error) reply(owed, error);
  return size;
}

void Pmi2::reply(const Owed &owed, const Error &error, std::initializer_list<Field> fields) {
  if (error) log_event("rank {} is refused a PMI-2 request: {}", rank_, error.message);
  const std::string message = printable(error.message, 400);
  const std::initializer_list<Field> refusal{{"errmsg", message}};
  const Field name{"cmd", owed.reply};
  const Field code{"rc", error ? "1" : "0"};
  if (owed.thread) {
    client_.send(format_v2({name, {"thrid", *owed.thread}, code}, error ? refusal : fields));
  } else {
    untagged_is_open_ = false;
    client_.send(format_v2({name, code}, error ? refusal : fields));
  }
}

Service::Done Pmi2::finder(const Owed &owed) {
  return guard_.wrap([this, owed](const Error &error, std::optional<View> value) {
    if (error || !value) return reply(owed, error, {{"found", "FALSE"}});
    reply(owed, catch_error([&] { check_fits(*value, ""); }),
          {{"found", "TRUE"}, {"value", *value}});
  });
}

void Pmi2::fullinit(const Owed &owed) {
  service_.application_number(
      rank_, guard_.wrap([this, owed](const Error &error, std::optional<View> number) {
        reply(owed, error,
              {{"pmi-version", "2"},
               {"pmi-subversion", "0"},
               {"rank", std::to_string(rank_)},
               {"size", std::to_string(service_.node().identity().size)},
               {"appnum", number.value_or("")},
               {"debugged", "FALSE"},
               {"pmiverbose", "FALSE"}});
      }));
}

void Pmi2::job_getid(const Owed &owed) {
  reply(owed, {}, {{"jobid", service_.node().identity().step}});
}

void Pmi2::kvs_put(const Owed &owed) {
  service_.put(rank_, {}, command_.need("key", kLongestKey), command_.need("value"));
  reply(owed);
}

void Pmi2::kvs_fence(const Owed &owed) {
  service_.node().catch_up(rank_);
  service_.node().fence(kWorld, rank_,
                        guard_.wrap([this, owed](const Error &error) { reply(owed, error); }));
}

// Slurm ignores `jobid`, and programs have come to pass anything in it.
void Pmi2::kvs_get(const Owed &owed) {
  service_.get(rank_, {}, command_.need("key", kLongestKey), finder(owed));
}

void Pmi2::get_job_attribute(const Owed &owed) {
  service_.job_attribute(rank_, command_.need("key"), finder(owed));
}

void Pmi2::get_node_attribute(const Owed &owed) {
  service_.node_attribute(rank_, command_.need("key", kLongestKey), command_.find("wait") == "TRUE",
                          finder(owed));
}

void Pmi2::put_node_attribute(const Owed &owed) {
  service_.put_node_attribute(command_.need("key", kLongestKey), command_.need("value"));
  reply(owed);
}

// A rank sends its value as both `ring-left` and `ring-right`.
void Pmi2::ring(const Owed &owed) {
  service_.ring(
      rank_, command_.need("ring-left"),
      guard_.wrap([this, owed](const Error &error, View left, View right) {
        reply(owed, error,
              {{"ring-count", std::to_string(rank_)}, {"ring-left", left}, {"ring-right", right}});
      }));
}

// Slurm's client reads a port from `value`, and MPICH's from `port`.
void Pmi2::name_service(const Owed &owed, step::Method method, View port) {
  service_.name_service(
      rank_, method, command_.need("name"), port,
      guard_.wrap([this, owed, method](const Error &error, std::optional<View> found) {
        if (error || method != step::Method::lookup_name) return reply(owed, error);
        reply(owed, catch_error([&] { check_fits(*found, ""); }),
              {{"found", "TRUE"}, {"value", *found}, {"port", *found}});
      }));
}

void Pmi2::name_publish(const Owed &owed) {
  name_service(owed, step::Method::publish_name, command_.need("port"));
}
void Pmi2::name_lookup(const Owed &owed) { name_service(owed, step::Method::lookup_name, {}); }
void Pmi2::name_unpublish(const Owed &owed) {
  name_service(owed, step::Method::unpublish_name, {});
}

void Pmi2::other_job(const Owed &owed) {
  reply(owed, {MUSTER_ERR_UNSUPPORTED, "muster does not spawn processes or connect jobs"});
}

void Pmi2::finalize(const Owed &owed) {
  service_.node().rank_table().finalized(rank_, health::Library::pmi);
  reply(owed);
}

// There is no reply. Unless `isworld` is set, only the rank itself is giving up.
void Pmi2::abort(const Owed & /*owed*/) {
  untagged_is_open_ = false;
  if (command_.find("isworld") == "FALSE") return;
  service_.node().rank_table().abort(rank_, std::nullopt, command_.find("msg").value_or(""));
}

}  // namespace muster::pmi
