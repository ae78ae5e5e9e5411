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

  // Those that name a client's temporary directory.
  static void add_directory(Packer &out, View path);

  // Each adds the key-values that answer a request for a reserved key, and is false if there are
  // none. The job's include those of a node that the directives name.
  bool add_job_key(Packer &out, View key, const Directives &directives) const;
  bool add_rank_key(Packer &out, Rank rank, View key) const;

  // Adds a rank's host name and node, unless clients have those from init.
  void add_location(Packer &out, Rank rank) const;

  std::optional<NodeId> node_named(View host) const;
  std::string node_list() const;

 private:
  struct Attribute;
  using Attributes = std::vector<Attribute>;

  Attributes of_job() const;
  Attributes of_application(NodeId first_node) const;
  Attributes of_node(NodeId node) const;
  Attributes of_rank(Rank rank) const;
  Attributes location_of(Rank rank) const;
  std::optional<Attribute> on_request(View key) const;
  Bytes encode(Encoding encoding, bool is_before_release_4) const;

  const core::Node::Identity &identity_;
  const step::Layout &layout_;
  const core::Host::Facts &facts_;
  std::map<std::pair<Encoding, bool>, SharedBytes> encoded_;
};

}  // namespace muster::pmix
