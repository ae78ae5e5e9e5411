#include "proto/pmix/job_data.hpp"

#include "step/process_mapping.hpp"
#include "util/limits.hpp"

namespace muster::pmix {

struct JobData::Attribute {
  Attribute(View key, Type type, size_t number) : key(key), type(type), number(number) {}
  Attribute(View key, std::string text) : key(key), text(std::move(text)) {}

  void add_value(Packer &out) const {
    out.type(type);
    type == Type::string ? out.string(text) : out.number(type, static_cast<int64_t>(number));
  }

  View key;
  Type type = Type::string;
  size_t number = 0;
  std::string text;
};

namespace {

constexpr size_t kMostRanksLocatedAtInit = 4096;
// A client searches its list of nodes for each one that it adds.
constexpr size_t kMostNodesAtInit = 256;
constexpr size_t kLongestMappingAtInit = 1024;

std::string listed(const RankSet &ranks) {
  std::vector<std::string> numbers;
  for (const Rank rank : ranks.list()) numbers.push_back(std::to_string(rank));
  return join(numbers, ",");
}

void add_key_values(Packer &out, const auto &attributes) {
  for (const auto &attribute : attributes) attribute.add_value(out.item().string(attribute.key));
}

void add_array(Packer &out, View key, const auto &attributes) {
  out.item().string(key).type(Type::array).type(Type::info);
  out.number(Type::size, static_cast<int64_t>(attributes.size()));
  for (const auto &attribute : attributes) attribute.add_value(out.info(attribute.key));
}

void add_rank_blob(Packer &out, Rank rank, const auto &attributes) {
  Packer blob(out.encoding());
  add_key_values(blob.item().number(Type::rank, rank), attributes);
  out.item().string("pmix.pblob").type(Type::blob).blob(blob.bytes());
}

}  // namespace

JobData::JobData(const core::Node::Identity &identity, const step::Layout &layout,
                 const core::Host::Facts &facts)
    : identity_(identity), layout_(layout), facts_(facts) {}

// ---- The keys at each level ----

JobData::Attributes JobData::of_job() const {
  Attributes job{{"pmix.jobid", identity_.step},
                 {"pmix.job.size", Type::uint32, layout_.size()},
                 {"pmix.univ.size", Type::uint32, identity_.universe_size()},
                 {"pmix.max.size", Type::uint32, identity_.universe_size()},
                 {"pmix.num.nodes", Type::uint32, layout_.roster().size()},
                 {"pmix.job.napps", Type::uint32, application_of(layout_.size() - 1).number + 1},
                 {"pmix.nodeid", Type::uint32, identity_.id},
                 {"pmix.offset", Type::rank, 0},
                 {"pmix.spawned", Type::boolean, identity_.origin ? 1U : 0U},
                 {"pmix.euid", Type::uint32, facts_.user}};
  if (layout_.roster().size() <= kMostNodesAtInit) job.emplace_back("pmix.nlist", node_list());
  if (auto mapping = step::process_mapping(layout_, kLongestMappingAtInit)) {
    job.emplace_back("pmix.anlmap", std::move(*mapping));
  }
  return job;
}

// An application is a heterogeneous component, or one of a spawn's programs.
JobData::Application JobData::application_of(Rank rank) const {
  const NodeId node = layout_.node_of(rank);
  const wire::NodeEntry &entry = layout_.roster()[node];
  if (!identity_.origin)
    return {layout_.component_of(node), entry.component_start, entry.component_size};
  const wire::spawn::Order &order = identity_.origin->order;
  Application application{order.application_of(rank), 0, 0};
  for (uint32_t earlier = 0; earlier < application.number; ++earlier)
    application.first += order.applications[earlier].count;
  application.size = order.applications[application.number].count;
  return application;
}

JobData::Attributes JobData::of_application(Rank member) const {
  const wire::NodeEntry &entry = layout_.roster()[layout_.node_of(member)];
  const auto [number, first, size] = application_of(member);
  Attributes application{{"pmix.appnum", Type::uint32, number},
                         {"pmix.app.size", Type::uint32, size},
                         {"pmix.aldr", Type::rank, first},
                         {"pmix.apmap.type", entry.ranks.runs().size() == 1 ? "block" : "cyclic"}};
  if (entry.component_start == identity_.entry.component_start && !facts_.command.empty()) {
    application.emplace_back("pmix.app.argv", facts_.command);
  }
  return application;
}

JobData::Attributes JobData::of_node(const wire::Roster &roster, NodeId node) {
  const wire::NodeEntry &entry = roster[node];
  return {{"pmix.hname", entry.host},
          {"pmix.nodeid", Type::uint32, node},
          {"pmix.lpeers", listed(entry.ranks)},
          {"pmix.local.size", Type::uint32, entry.ranks.size()},
          {"pmix.node.size", Type::uint32, entry.ranks.size()},
          {"pmix.lldr", Type::rank, entry.ranks.front()}};
}

JobData::Attributes JobData::location_of(Rank rank) const {
  const NodeId node = layout_.node_of(rank);
  return {{"pmix.hname", layout_.roster()[node].host}, {"pmix.nodeid", Type::uint32, node}};
}

JobData::Attributes JobData::of_rank(Rank rank) const {
  const NodeId node = layout_.node_of(rank);
  const wire::NodeEntry &entry = layout_.roster()[node];
  const size_t local_rank = entry.ranks.within(RankSet::below(rank)).size();
  const Application application = application_of(rank);
  Attributes attributes = location_of(rank);
  attributes.insert(attributes.end(), {{"pmix.rank", Type::rank, rank},
                                       {"pmix.grank", Type::rank, rank},
                                       {"pmix.apprank", Type::rank, rank - application.first},
                                       {"pmix.appnum", Type::uint32, application.number},
                                       {"pmix.aldr", Type::rank, application.first},
                                       {"pmix.lrank", Type::uint16, local_rank},
                                       {"pmix.nrank", Type::uint16, local_rank}});
  if (const auto binding = facts_.bindings.find(rank); binding != facts_.bindings.end()) {
    attributes.emplace_back("pmix.cpuset", "hwloc:" + binding->second.cpus);
    const std::string &locality = binding->second.locality;
    if (!locality.empty()) attributes.emplace_back("pmix.locstr", locality);
  }
  return attributes;
}

// The job's keys that are too large to send unasked.
std::optional<JobData::Attribute> JobData::on_request(View key) const {
  if (key == "pmix.nlist") return Attribute(key, node_list());
  if (key == "pmix.nmap") return Attribute(key, "raw:" + node_list());
  if (key == "pmix.pmap") {
    std::vector<std::string> lists;
    for (const wire::NodeEntry &entry : layout_.roster()) lists.push_back(listed(entry.ranks));
    return Attribute(key, "raw:" + join(lists, ";"));
  }
  if (key == "pmix.anlmap") return Attribute(key, step::process_mapping(layout_, SIZE_MAX).value());
  if ((key == "pmix.hwlocxml2" || key == "pmix.ltopo") && !facts_.topology.empty()) {
    return Attribute(key, facts_.topology);
  }
  return std::nullopt;
}

// ---- At init ----

SharedBytes JobData::at_init(const Greeting &client) {
  const Reader reader = client.reads_shared_store            ? Reader::of_shared_store
                        : client.release < release_number(4) ? Reader::before_release_4
                                                             : Reader::since_release_4;
  SharedBytes &encoded = encoded_[{client.encoding, reader}];
  if (!encoded) encoded = share(encode(client.encoding, reader));
  return encoded;
}

void JobData::add_arrays(Packer &out) const {
  for (Rank first = 0; first < layout_.size();) {
    add_array(out, "pmix.app.arr", of_application(first));
    first += std::max(application_of(first).size, 1U);
  }
  const bool has_all_nodes =
      layout_.size() <= kMostRanksLocatedAtInit && layout_.roster().size() <= kMostNodesAtInit;
  for (NodeId node = 0; node < layout_.roster().size(); ++node) {
    if (has_all_nodes || node == identity_.id)
      add_array(out, "pmix.node.arr", of_node(layout_.roster(), node));
  }
}

Bytes JobData::encode(Encoding encoding, Reader reader) const {
  Packer out(encoding);
  if (reader != Reader::of_shared_store) add_key_values(out, of_job());
  add_arrays(out);
  if (reader == Reader::of_shared_store) return out.take();
  const bool locates_all = layout_.size() <= kMostRanksLocatedAtInit;
  for (const Rank rank :
       (locates_all ? RankSet::below(layout_.size()) : identity_.entry.ranks).list()) {
    add_rank_blob(out, rank,
                  identity_.entry.ranks.contains(rank) ? of_rank(rank) : location_of(rank));
  }
  // Earlier clients look for their own node's and application's keys among the job's. Later ones
  // load the topology inside PMIx_Init, where they cannot ask for it.
  if (reader == Reader::before_release_4) {
    add_key_values(out, of_node(layout_.roster(), identity_.id));
    add_key_values(out, of_application(identity_.entry.ranks.front()));
  } else if (!facts_.topology.empty()) {
    add_key_values(out, Attributes{{"pmix.hwlocxml2", facts_.topology}});
  }
  return out.take();
}

// Before release 4.2, a client does not ask for a rank's reserved keys.
bool JobData::describes_all_ranks_to(const Greeting &client) const {
  return client.release < release_number(4, 2) && layout_.size() <= kMostRanksLocatedAtInit;
}

void JobData::add_all_job_keys(Packer &out) const {
  constexpr size_t kLongest = 2 * limits::kMiB;
  for (const View key : {"pmix.ltopo", "pmix.hwlocxml2", "pmix.nlist"}) {
    const auto attribute = on_request(key);
    if (attribute && attribute->text.size() <= kLongest)
      add_key_values(out, Attributes{*attribute});
  }
  add_key_values(out, of_application(identity_.entry.ranks.front()));
  add_key_values(out, of_node(layout_.roster(), identity_.id));
  add_key_values(out, of_job());
}

// The last tells Open MPI that the launcher removes the directory.
JobData::Attributes JobData::of_directory(View path) {
  if (path.empty()) return {};
  return {{"pmix.tmpdir", std::string(path)},
          {"pmix.nsdir", std::string(path)},
          {"pmix.tdir.rmclean", Type::boolean, 1}};
}

void JobData::add_directory(Packer &out, View path) { add_key_values(out, of_directory(path)); }

void JobData::add_session(Packer &out, View directory) const {
  Attributes session = of_directory(directory);
  session.insert(session.begin(), {{"pmix.session.id", Type::uint32, 0},
                                   {"pmix.univ.size", Type::uint32, identity_.universe_size()}});
  add_array(out, "pmix.ssn.arr", session);
}

void JobData::add_size(Packer &out) const {
  add_key_values(out, Attributes{{"pmix.job.size", Type::uint32, layout_.size()}});
}

void JobData::add_node(Packer &out, const wire::Roster &roster, NodeId node) {
  add_array(out, "pmix.node.arr", of_node(roster, node));
  add_key_values(out, Attributes{{"pmix.lpeers", listed(roster[node].ranks)}});
}

// ---- On request ----

bool JobData::add_job_key(Packer &out, View key, const Directives &directives) const {
  if (const auto attribute = on_request(key)) {
    add_key_values(out, Attributes{*attribute});
    return true;
  }
  const wire::Roster &roster = layout_.roster();
  uint64_t node = roster.size();
  if (const Value *id = directives.find("pmix.nodeid")) node = id->number().value_or(node);
  if (const Value *host = directives.find("pmix.hname"))
    node = node_named(roster, host->text().value_or("")).value_or(roster.size());
  if (node >= roster.size()) return false;
  add_array(out, "pmix.node.arr", of_node(roster, static_cast<NodeId>(node)));
  return true;
}

bool JobData::add_rank_key(Packer &out, Rank rank, View key) const {
  const Attributes attributes = of_rank(rank);
  const auto has_key = [key](const Attribute &attribute) { return attribute.key == key; };
  if (!key.empty() && std::none_of(attributes.begin(), attributes.end(), has_key)) return false;
  add_key_values(out, attributes);
  return true;
}

void JobData::add_location(Packer &out, Rank rank) const { add_key_values(out, location_of(rank)); }

void JobData::add_location_if_unsent(Packer &out, Rank rank) const {
  if (layout_.size() > kMostRanksLocatedAtInit) add_location(out, rank);
}

std::optional<NodeId> JobData::node_named(const wire::Roster &roster, View host) {
  for (NodeId node = 0; node < roster.size(); ++node) {
    if (roster[node].host == host) return node;
  }
  return std::nullopt;
}

std::string JobData::node_list() const {
  std::vector<std::string> hosts;
  for (const wire::NodeEntry &entry : layout_.roster()) hosts.push_back(entry.host);
  return join(hosts, ",");
}

}  // namespace muster::pmix
