#include "proto/pmix/session.hpp"

#include "proto/pmix/collective_requests.hpp"
#include "proto/pmix/data_requests.hpp"
#include "proto/pmix/event_requests.hpp"
#include "proto/pmix/job_requests.hpp"
#include "proto/pmix/name_requests.hpp"
#include "proto/pmix/spawn_requests.hpp"

namespace muster::pmix {
namespace {

enum class Command : uint8_t {
  job_data = 0,
  abort = 1,
  commit = 2,
  fence = 3,
  get = 4,
  finalize = 5,
  publish = 6,
  lookup = 7,
  unpublish = 8,
  spawn = 9,
  connect = 10,
  disconnect = 11,
  notify = 12,
  register_events = 13,
  deregister_events = 14,
  query = 15,
  log = 16,
  job_control = 18,
  group_construct = 24,
  group_destruct = 28,
  refresh = 33,
  resolve_peers = 37,
  resolve_nodes = 38,
};

constexpr Tag kHeartbeatTag = 1;

}  // namespace

class Session::Commands : public Service::Program {
 public:
  Commands(Service &service, io::Client &connection, Greeting greeting)
      : connection_(connection), client_(service, connection, std::move(greeting)) {
    refusal_ = catch_error([&] { client_.program = service.connect(*this); });
    if (refusal_) return;
    program_ = service.node().open_program(
        client_.rank(), health::Library::pmix, [&](pid_t task) { return connection.process(task); },
        static_cast<uint32_t>(client_.program));
  }

  void serve(const Frame &frame);
  void end(bool has_finalized);

  Rank rank() const override { return client_.rank(); }
  void catch_up() override { connection_.serve_pending(); }
  void on_event(const Event &event) override { events_.deliver(event); }
  void on_ranks_lost(const RankSet &ranks) override {
    for (const Rank rank : collectives_.add_lost(ranks).list()) events_.deliver_loss(rank);
  }

 private:
  void dispatch(Command command, Tag tag, Unpacker &in);
  void abort(Tag tag, Unpacker &in);

  io::Client &connection_;
  Client client_;
  // Why the service has not admitted the client, if it has not.
  Error refusal_;
  std::shared_ptr<health::RankTable::Program> program_;
  JobRequests job_{client_};
  DataRequests data_{client_};
  CollectiveRequests collectives_{client_};
  NameRequests names_{client_};
  EventRequests events_{client_};
  SpawnRequests spawns_{client_};
};

void Session::Commands::serve(const Frame &frame) {
  if (frame.tag == kHeartbeatTag) return;
  // A client that is refused at its greeting would go on as a world of one. Losing the connection
  // at its first request makes PMIx_Init fail.
  if (refusal_) throw Exception(refusal_);
  const Error error = catch_error([&] {
    client_.open(frame.tag);
    Unpacker in(frame.body, client_.greeting().encoding);
    const auto command = static_cast<Command>(in.item().number(Type::command));
    if (client_.program == 0 && command == Command::deregister_events)
      return client_.close(frame.tag);
    if (client_.program == 0 || (command != Command::job_data && !job_.has_job_data())) {
      fail(MUSTER_ERR_PROTOCOL, "a request came before init or after finalize");
    }
    dispatch(command, frame.tag, in);
  });
  if (error.code == MUSTER_ERR_PROTOCOL) throw Exception(error);
  if (error) client_.reply(frame.tag, error);
}

void Session::Commands::dispatch(Command command, Tag tag, Unpacker &in) {
  switch (command) {
    case Command::job_data:
      return job_.job_data(tag);
    case Command::commit:
      return data_.commit(tag, in);
    case Command::get:
      return spawns_.get(tag, in) ? void() : data_.get(tag, in);
    case Command::refresh:
      return data_.refresh(tag, in);
    case Command::fence:
      if (spawns_.barrier(tag, in, wire::Operation::pmix_fence)) return;
      data_.fenced();
      return collectives_.fence(tag, in, events_.handles_failures());
    case Command::connect:
      return spawns_.barrier(tag, in, wire::Operation::connect) ? void()
                                                                : collectives_.connect(tag, in);
    case Command::disconnect:
      return spawns_.barrier(tag, in, wire::Operation::disconnect)
                 ? void()
                 : collectives_.disconnect(tag, in);
    case Command::group_construct:
      return collectives_.construct_group(tag, in);
    case Command::group_destruct:
      return collectives_.destruct_group(tag, in);
    case Command::publish:
      return names_.publish(tag, in);
    case Command::lookup:
      return names_.lookup(tag, in);
    case Command::unpublish:
      return names_.unpublish(tag, in);
    case Command::register_events:
      return events_.add_handler(tag, in);
    case Command::deregister_events:
      return events_.remove_handler(tag, in);
    case Command::notify:
      return events_.raise(tag, in);
    case Command::query:
      return job_.query(tag, in);
    case Command::resolve_peers:
      return job_.resolve_peers(tag, in);
    case Command::resolve_nodes:
      return job_.resolve_nodes(tag, in);
    case Command::job_control:
      return job_.control(tag, in);
    case Command::abort:
      return abort(tag, in);
    case Command::finalize:
      end(true);
      return client_.reply(tag);
    case Command::log:
      // On any error, Open MPI prints its help messages itself.
      fail(MUSTER_ERR_NOT_FOUND, "muster has no channel for a client's log");
    case Command::spawn:
      data_.share_with_other_worlds();
      return spawns_.spawn(tag, in);
  }
  fail(MUSTER_ERR_UNSUPPORTED, "muster does not serve command {}", static_cast<int>(command));
}

// The ranks to abort are ignored: an abort ends the whole world.
void Session::Commands::abort(Tag tag, Unpacker &in) {
  const auto exit_code = static_cast<int>(in.item().number(Type::status));
  const View message = in.item().string();
  client_.node().abort(
      rank(), exit_code, message, [this](pid_t task) { return connection_.process(task); },
      client_.while_connected([this, tag] { client_.reply(tag); }));
}

void Session::Commands::end(bool has_finalized) {
  if (client_.program == 0) return;
  if (has_finalized) program_->finalize();
  program_.reset();
  client_.service().disconnect(std::exchange(client_.program, 0), has_finalized);
  names_.close(has_finalized);
}

Session::Session(Service &service, io::Client &connection)
    : service_(service), connection_(connection) {}

Session::~Session() = default;

size_t Session::serve(View input) {
  try {
    if (!commands_) return greet(input);
    const std::optional<Frame> frame = peek_request(input);
    if (!frame) return 0;
    commands_->serve(*frame);
    return frame->size();
  } catch (...) {
    const auto rank = commands_ ? std::optional(commands_->rank()) : std::nullopt;
    service_.node().report_refusal(rank, "a PMIx connection", current_error().message);
    throw;
  }
}

size_t Session::greet(View input) {
  const std::optional<Frame> frame = peek_greeting(input);
  if (!frame) return 0;
  Greeting greeting = parse_greeting(frame->body);
  if (greeting.nspace != service_.nspace() ||
      !service_.node().identity().entry.ranks.contains(greeting.rank)) {
    fail(MUSTER_ERR_ARGUMENT, "its PMIX_NAMESPACE and PMIX_RANK name no task of this node");
  }
  commands_ = std::make_unique<Commands>(service_, connection_, std::move(greeting));
  connection_.send(welcome());
  return frame->size();
}

void Session::on_closed() {
  if (commands_) commands_->end(false);
}

}  // namespace muster::pmix
