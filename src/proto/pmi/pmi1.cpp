#include "proto/pmi/pmi1.hpp"

#include "proto/pmi/spawn_order.hpp"
#include "util/log.hpp"

namespace muster::pmi {

struct Pmi1::Row {
  View request;
  View reply;
  void (Pmi1::*handle)();
};

const Pmi1::Row *Pmi1::row_for(View name) {
  static constexpr std::array<Row, 18> kRows{{
      {"get", "get_result", &Pmi1::get},
      {"put", "put_result", &Pmi1::put},
      {"barrier_in", "barrier_out", &Pmi1::barrier_in},
      {"init", "response_to_init", &Pmi1::init},
      {"initack", "initack", &Pmi1::initack},
      {"get_maxes", "maxes", &Pmi1::get_maxes},
      {"get_appnum", "appnum", &Pmi1::get_appnum},
      {"get_my_kvsname", "my_kvsname", &Pmi1::get_my_kvsname},
      {"get_universe_size", "universe_size", &Pmi1::get_universe_size},
      {"create_kvs", "newkvs", &Pmi1::create_kvs},
      {"destroy_kvs", "kvs_destroyed", &Pmi1::destroy_kvs},
      {"getbyidx", "getbyidx_results", &Pmi1::getbyidx},
      {"publish_name", "publish_result", &Pmi1::publish_name},
      {"lookup_name", "lookup_result", &Pmi1::lookup_name},
      {"unpublish_name", "unpublish_result", &Pmi1::unpublish_name},
      {"spawn", "spawn_result", &Pmi1::spawn},
      {"finalize", "finalize_ack", &Pmi1::finalize},
      {"abort", "", &Pmi1::abort},
  }};
  for (const Row &row : kRows) {
    if (row.request == name) return &row;
  }
  return nullptr;
}

size_t Pmi1::serve(View input) {
  // A second program in the task starts over with a PMI-1 line.
  if (pmi2_ && !input.starts_with('c')) return pmi2_->serve(input);
  pmi2_.reset();
  if (!pending_reply_.empty()) return 0;

  const size_t size = command_.parse_v1(input);
  if (size == 0 || trim(input.substr(0, size)).empty()) return size;
  if (is_tracing()) log_request(rank_, "PMI-1", command_.name(), command_.find("key").value_or(""));
  const Row *row = row_for(command_.name());
  pending_reply_ = row == nullptr ? "error" : row->reply;
  const Error error = catch_error([&] {
    if (row == nullptr) fail(MUSTER_ERR_UNSUPPORTED, "unknown command {}", quote(command_.name()));
    (this->*row->handle)();
  });
  if (error) refuse(error);
  return size;
}

void Pmi1::succeed(std::initializer_list<Field> fields) {
  Bytes line = format_v1({{"cmd", std::exchange(pending_reply_, {})}, {"rc", "0"}});
  if (fields.size() > 0) {
    line.back() = ' ';
    line += format_v1(fields);
  }
  client_.send(line);
}

// MPICH 4 checks `info` in name service replies, and `rc` in all others. `msg` must be one word.
void Pmi1::refuse(const Error &error) {
  // Clients probe for optional keys.
  if (error.code != MUSTER_ERR_NOT_FOUND) {
    log_event("rank {} is refused a PMI-1 request: {}", rank_, error.message);
  }
  std::string word = printable(error.message, 400);
  std::replace_if(
      word.begin(), word.end(), [](char c) { return c == ' ' || c == '='; }, '_');
  client_.send(format_v1(
      {{"cmd", std::exchange(pending_reply_, {})}, {"rc", "1"}, {"info", "fail"}, {"msg", word}}));
}

Service::Done Pmi1::reply_callback(View field) {
  return guard_.wrap([this, field](const Error &error, std::optional<View> value) {
    if (error) return refuse(error);
    if (!value) return refuse({MUSTER_ERR_NOT_FOUND, "key not found"});
    if (const Error unfit = catch_error([&] { check_fits(*value, "\n"); })) return refuse(unfit);
    succeed({{field, *value}});
  });
}

// Subversion 2 would make MPICH 5 send barriers over subgroups.
void Pmi1::init() {
  const View version = command_.find("pmi_version").value_or("1");
  if (version != "1" && version != "2") {
    fail(MUSTER_ERR_VERSION, "muster speaks PMI 1 and 2, not {}", quote(version));
  }
  // Helpers such as the drop-ins speak PMI-2 beside a rank's MPI program.
  if (version == "1") {
    refused_sender_ = client_.sender();
    own_space_ = service_.begin_program(rank_, client_);
    refused_sender_.reset();
  }
  core::Node &node = service_.node();
  const pid_t sender = client_.sender();
  const bool is_helper =
      version == "2" && node.rank_table().is_open(rank_, health::Library::native,
                                                  node.identity().size == 1 ? 0 : sender);
  if (!is_helper) {
    program_ = node.open_program(rank_, health::Library::pmi,
                                 [this](pid_t task) { return client_.process(task); });
  }
  client_.track_senders(version == "1");
  if (version == "2") pmi2_.emplace(service_, client_, rank_, program_);
  succeed({{"pmi_version", version}, {"pmi_subversion", pmi2_ ? "0" : "1"}});
}

// A PMI_PORT client sends this first, to get the size and rank that a PMI_FD client reads from
// PMI_SIZE and PMI_RANK.
void Pmi1::initack() {
  client_.send(str_format("cmd={}\ncmd=set size={}\ncmd=set rank={}\ncmd=set debug=0\n",
                          std::exchange(pending_reply_, {}), service_.node().identity().size,
                          rank_));
}

void Pmi1::get_maxes() {
  succeed({{"kvsname_max", std::to_string(kLongestSpace)},
           {"keylen_max", std::to_string(kLongestKey)},
           {"vallen_max", std::to_string(kLongestValue)}});
}

void Pmi1::get_appnum() { service_.application_number(rank_, reply_callback("appnum")); }

void Pmi1::get_my_kvsname() {
  succeed({{"kvsname", own_space_.empty() ? service_.node().identity().step : own_space_}});
}

void Pmi1::get_universe_size() {
  service_.job_attribute(rank_, "universeSize", reply_callback("size"));
}

View Pmi1::space() const {
  return command_.find("kvsname") ? service_.space_named(command_.need("kvsname", kLongestSpace))
                                  : View();
}

void Pmi1::create_kvs() { succeed({{"kvsname", service_.new_space(rank_)}}); }

// Like a put, this takes effect at the next barrier.
void Pmi1::destroy_kvs() {
  if (space().empty()) fail(MUSTER_ERR_ARGUMENT, "the step's own key space cannot be destroyed");
  service_.node().put(kWorld, rank_, {{space(), {}}, {}});
  succeed();
}

void Pmi1::put() {
  service_.put(rank_, space(), command_.need("key", kLongestKey), command_.need("value"));
  succeed();
}

void Pmi1::get() {
  const View key = command_.need("key", kLongestKey);
  if (key == kTopologyKey) return service_.topology_file(rank_, client_, reply_callback("value"));
  if (key == kMappingKey) service_.await_local_ranks(rank_);
  service_.get(rank_, space(), key, reply_callback("value"));
}

// The index is a cursor: 0 at first, then whatever `nextidx` said.
void Pmi1::getbyidx() {
  const auto index = parse_number<size_t>(command_.need("idx"));
  if (!index) fail(MUSTER_ERR_ARGUMENT, "the idx is not a number");
  const auto [slot, record] =
      service_.node().store().table(kWorld).table().next_in(space(), *index);
  if (!record) {
    client_.send(format_v1(
        {{"cmd", std::exchange(pending_reply_, {})}, {"rc", "-2"}, {"reason", "no_more_keyvals"}}));
    return;
  }
  check_fits(record->key.name, " \n");
  check_fits(record->value, "\n");
  succeed(
      {{"nextidx", std::to_string(slot + 1)}, {"key", record->key.name}, {"val", record->value}});
}

void Pmi1::barrier_in() {
  service_.end_local_wait(rank_);
  service_.node().catch_up(rank_);
  service_.node().fence(kWorld, rank_, guard_.wrap([this](const Error &error) {
    error ? refuse(error) : succeed();
  }));
}

void Pmi1::name_service(step::Method method, View port) {
  service_.name_service(rank_, method, command_.need("service"), port,
                        guard_.wrap([this, method](const Error &error, std::optional<View> found) {
                          if (error) return refuse(error);
                          if (method != step::Method::lookup_name) return succeed({{"info", "ok"}});
                          if (const Error unfit = catch_error([&] { check_fits(*found, "\n"); }))
                            return refuse(unfit);
                          succeed({{"info", "ok"}, {"port", *found}});
                        }));
}

void Pmi1::publish_name() { name_service(step::Method::publish_name, command_.need("port")); }
void Pmi1::lookup_name() { name_service(step::Method::lookup_name, {}); }
void Pmi1::unpublish_name() { name_service(step::Method::unpublish_name, {}); }

// A spawn of several programs comes as several commands, and only the last is answered.
void Pmi1::spawn() {
  if (!spawn_error_) spawn_error_ = catch_error([&] { read_spawn(command_, spawn_order_); });
  if (command_.find("spawnssofar") != command_.find("totspawns")) {
    pending_reply_ = {};
    return;
  }
  core::Node &node = service_.node();
  if (const Error error = std::exchange(spawn_error_, {})) {
    node.report_refusal(rank_, "a spawn", error.message);
    return refuse(error);
  }
  node.spawn(rank_, client_.process(node.host().task_process(rank_)),
             std::exchange(spawn_order_, {}),
             guard_.wrap([this](const Error &error, wire::spawn::WorldId) {
               error ? refuse(error) : succeed();
             }));
}

void Pmi1::finalize() {
  service_.end_program(rank_, client_);
  if (program_) program_->finalize();
  succeed();
}

void Pmi1::abort() {
  // MPICH 4 aborts when its init is refused, and then waits to be killed.
  core::Host &host = service_.node().host();
  if (refused_sender_ == client_.sender()) {
    return host.end_aborted(client_.process(host.task_process(rank_)));
  }
  const auto code = parse_number<int>(command_.find("exitcode").value_or(""));
  const View message = command_.find("message").value_or(command_.find("error_msg").value_or(""));
  service_.node().abort(rank_, code, message, [this](pid_t task) { return client_.process(task); });
}

}  // namespace muster::pmi
