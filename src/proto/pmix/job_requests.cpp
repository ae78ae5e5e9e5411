#include "proto/pmix/job_requests.hpp"

#include "util/log.hpp"

namespace muster::pmix {
namespace {

using wire::launch::Removal;

// With a slash or a dot at its end, a symbolic link would be followed.
std::string path_to_remove(View path) {
  const View trimmed = path.substr(0, path.find_last_not_of('/') + 1);
  if (!trimmed.starts_with('/') || trimmed.ends_with("/.") || trimmed.ends_with("/..")) {
    fail(MUSTER_ERR_ARGUMENT, "{} is not the absolute name of a file to remove", quote(path));
  }
  return std::string(trimmed);
}

}  // namespace

void JobRequests::job_data(Tag tag) {
  client_.trace("init");
  const auto send = [this, tag](Error error) {
    if (!error) error = catch_error([&] { send_job_data(tag); });
    if (!error) return;
    client_.node().report_refusal(client_.rank(), "its PMIx job data", error.message);
    // The reply has no status. A client fails if it lacks the namespace.
    client_.reply_without_status(tag, {});
  };
  client_.service().with_job_data(client_.rank(), client_.while_connected(send));
}

void JobRequests::send_job_data(Tag tag) {
  Service &service = client_.service();
  const std::string directory = make_directory();
  Packer head = client_.packer();
  head.item().string(service.nspace());
  if (client_.greeting().reads_shared_store) {
    service.shared_store().admit(client_.greeting(), service.job_data(), directory);
    service.job_data().add_session(head, directory);
  } else {
    JobData::add_directory(head, directory);
  }
  has_job_data_ = true;
  client_.reply_without_status(tag, head.bytes(), service.job_data().at_init(client_.greeting()));
}

// Separate worlds have the same names for their files, so each needs a directory of its own.
std::string JobRequests::make_directory() {
  core::Host &host = client_.node().host();
  if (!client_.service().has_separate_worlds()) return host.make_directory("pmix");
  std::string path = host.make_directory(str_format("pmix.{}", client_.program));
  if (!path.empty()) cleanups_.push_back(host.add_cleanup({path, Removal::kWholeTree}));
  return path;
}

// Open MPI's sessions ask for the launcher's process sets, of which muster has none.
void JobRequests::query(Tag tag, Unpacker &in) {
  Packer answers = client_.packer();
  size_t count = 0;
  for (size_t queries = in.list(); queries > 0; --queries) {
    for (int64_t keys = in.number(Type::int32); keys > 0; --keys) {
      const View key = in.key();
      client_.trace("query", key);
      if (key == "pmix.qry.psetnum") {
        answers.info(key).type(Type::size).number(Type::size, 0);
      } else if (key == "pmix.qry.psets") {
        answers.info(key).type(Type::string).string("");
      } else if (key == "pmix.qry.ns") {
        answers.info(key).type(Type::string).string(client_.service().nspace());
      } else {
        log_event("rank {} has queried {}, which muster does not know", client_.rank(), quote(key));
        continue;
      }
      ++count;
    }
    in.copy(Type::info, static_cast<uint64_t>(in.number(Type::size)), nullptr);
  }
  if (count == 0) fail(MUSTER_ERR_NOT_FOUND, "muster has no answer to that query");
  client_.reply(tag, {}, client_.packer().list(count).raw(answers.bytes()).bytes());
}

// None stands for all namespaces.
bool JobRequests::is_own_namespace(View nspace) const {
  return nspace.empty() || nspace == client_.service().nspace();
}

void JobRequests::resolve_peers(Tag tag, Unpacker &in) {
  const View host = in.item().string();
  client_.trace("resolve peers", host);
  if (!is_own_namespace(in.item().key())) fail(MUSTER_ERR_NOT_FOUND, "that is another step");
  const auto node = host.empty() ? client_.node().identity().id
                                 : JobData::node_named(client_.node().layout().roster(), host);
  const RankSet ranks = node ? client_.node().layout().roster()[*node].ranks : RankSet();
  Packer out = client_.packer();
  out.list(ranks.size());
  for (const Rank rank : ranks.list()) out.proc(client_.proc(rank));
  client_.reply(tag, {}, out.bytes());
}

void JobRequests::resolve_nodes(Tag tag, Unpacker &in) {
  client_.trace("resolve nodes");
  if (!is_own_namespace(in.item().key())) fail(MUSTER_ERR_NOT_FOUND, "that is another step");
  client_.reply(tag, {},
                client_.packer().item().string(client_.service().job_data().node_list()).bytes());
}

// Files are removed when the client disconnects or, if it names other ranks too, when the step
// ends.
void JobRequests::control(Tag tag, Unpacker &in) {
  const std::vector<Proc> targets = in.procs();
  const Directives directives = in.directives();
  client_.trace("job control");
  const uint32_t depth = directives.is_set("pmix.clnup.recurse") ? Removal::kWholeTree : 1;
  // A directory with exceptions is left whole, which loses nothing.
  const bool has_exceptions =
      directives.find("pmix.clnup.ignore") != nullptr || directives.is_set("pmix.clnup.empty");
  const bool keeps_top = directives.is_set("pmix.clnup.lvtop");
  const bool is_own = std::all_of(targets.begin(), targets.end(),
                                  [this](Proc target) { return target.rank == client_.rank(); });
  const pid_t process = client_.process();
  bool is_cleanup = has_exceptions;
  for (const auto &[key, value] : directives.all()) {
    const bool is_directory = key == "pmix.reg.cleanupdir";
    if (!is_directory && key != "pmix.reg.cleanup") continue;
    is_cleanup = true;
    if (is_directory && has_exceptions) continue;
    for (const View listed : split(value.text().value_or(""), ",")) {
      const std::string path = path_to_remove(listed);
      // In a container, the same path can name another file than it does here.
      if (!client_.node().host().sees_the_same(process, path)) continue;
      const Removal removal{path, is_directory ? depth : 0, is_directory && keeps_top};
      core::Host::Cleanup cleanup = client_.node().host().add_cleanup(removal);
      is_own ? cleanups_.push_back(std::move(cleanup)) : client_.service().keep(std::move(cleanup));
    }
  }
  if (!is_cleanup) fail(MUSTER_ERR_UNSUPPORTED, "muster's job control only removes files");
  client_.reply(tag, {}, client_.packer().list(0).bytes());
}

}  // namespace muster::pmix
