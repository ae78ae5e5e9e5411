// What PMI-1 and PMI-2 have in common, for all of a node's ranks: key spaces, attributes and names.
#pragma once

#include <list>

#include "core/node.hpp"

namespace muster::pmi {

class Service : NonCopyable {
 public:
  // No value and no fault: the key is absent.
  using Done = std::function<void(const Error &, std::optional<View> value)>;

  explicit Service(core::Node &node) : node_(node) {}

  core::Node &node() { return node_; }

  // The step's own key space is the one that libmuster uses too. Any other name is a space apart.
  View space_named(View name) const;
  std::string new_space(Rank rank);

  void put(Rank rank, View space, View key, View value);
  // Also serves the job attributes that PMI-1 passes off as keys.
  void get(Rank rank, View space, View key, const Done &done);

  void job_attribute(Rank rank, View name, const Done &done);
  void application_number(Rank rank, const Done &done);

  void put_node_attribute(View name, View value);
  void node_attribute(Rank rank, View name, bool wait, const Done &done);

  void name_service(Rank rank, step::Method method, View name, View port, const Done &done);

  // The values of the ranks before and after this one, wrapping around.
  void ring(Rank rank, View value, std::function<void(const Error &, View left, View right)> done);

 private:
  struct Waiter {
    Rank rank;
    Bytes name;
    Done done;
    health::WaitHandle wait_handle{};
  };

  core::Node &node_;
  uint32_t spaces_made_ = 0;
  std::optional<std::optional<std::string>> mapping_;
  std::map<Bytes, Bytes, std::less<>> node_attributes_;
  std::list<Waiter> waiters_;
};

// Throws unless a stored value, which libmuster may have put, fits in a PMI reply.
void check_fits(View value, View forbidden);

}  // namespace muster::pmi
