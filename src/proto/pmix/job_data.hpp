// The reserved keys: what a client learns about the job, its nodes and its ranks.
//
// A client unpacks all that it is sent at init, so that must not grow with a large step. It gets
// the rest by asking. But no client asks for another rank's host name or node, or for the node keys
// that it would derive from them. Those are sent at init for steps up to a limit.
#pragma once

#include "core/node.hpp"
#include "proto/pmix/greeting.hpp"

namespace muster::pmix {

class JobData : NonCopyable {
 public:
  // The arguments must outlive this object.
  JobData(const core::Node::Identity &identity, const step::Layout &layout,
          const core::Host::Facts &facts);

  // The key-values for a client's init.
  SharedBytes at_init(const Greeting &client);

  // One array for each application and for each node, or in a large step for this node.
  void add_arrays(Packer &out) const;

  // For the shared store: those of the job, and of this node and its application.
  void add_all_job_keys(Packer &out) const;
  bool describes_all_ranks_to(const Greeting &client) const;

  // Those that name a client's temporary directory, unless the path is empty.
  static void add_directory(Packer &out, View path);
  // A reader of the shared store keeps the session's keys apart, and needs them at init.
  void add_session(Packer &out, View directory) const;
  void add_size(Packer &out) const;
  // Those of a node of another world, in the forms of all releases.
  static void add_node(Packer &out, const wire::Roster &roster, NodeId node);

  // Each adds the key-values that answer a request for a reserved key, and is false if there are
  // none. The job's include those of a node that the directives name.
  bool add_job_key(Packer &out, View key, const Directives &directives) const;
  bool add_rank_key(Packer &out, Rank rank, View key) const;

  // A rank's host name and node. The second adds them unless clients have them from init.
  void add_location(Packer &out, Rank rank) const;
  void add_location_if_unsent(Packer &out, Rank rank) const;

  static std::optional<NodeId> node_named(const wire::Roster &roster, View host);
  std::string node_list() const;

 private:
  struct Attribute;
  struct Application {
    uint32_t number;
    Rank first;
    uint32_t size;
  };
  using Attributes = std::vector<Attribute>;
  enum class Reader : uint8_t { of_shared_store, before_release_4, since_release_4 };

  static Attributes of_directory(View path);
  Attributes of_job() const;
  Application application_of(Rank rank) const;
  Attributes of_application(Rank member) const;
  static Attributes of_node(const wire::Roster &roster, NodeId node);
  Attributes of_rank(Rank rank) const;
  Attributes location_of(Rank rank) const;
  std::optional<Attribute> on_request(View key) const;
  Bytes encode(Encoding encoding, Reader reader) const;

  const core::Node::Identity &identity_;
  const step::Layout &layout_;
  const core::Host::Facts &facts_;
  std::map<std::pair<Encoding, Reader>, SharedBytes> encoded_;
};

}  // namespace muster::pmix
