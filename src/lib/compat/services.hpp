// What PMI offers besides keys. Programs make few of these calls, so none is tuned for speed.
#pragma once

#include "wire/local_connection.hpp"

namespace muster::compat {

inline constexpr View kMappingKey = "PMI_process_mapping";

// Any thread may call at any time. Calls throw Exception.
class Services : NonCopyable {
 public:
  struct Neighbours {
    Bytes left;
    Bytes right;
  };

  virtual ~Services() = default;

  virtual int application_number() = 0;
  virtual std::optional<Bytes> job_attribute(View name) = 0;

  virtual void put_node_attribute(View name, View value) = 0;
  virtual std::optional<Bytes> node_attribute(View name, bool wait) = 0;

  virtual Neighbours ring(View value) = 0;

  virtual void publish_name(View name, View port) = 0;
  virtual Bytes lookup_name(View name) = 0;
  virtual void unpublish_name(View name) = 0;
};

std::unique_ptr<Services> agent_services(wire::local::Contact contact);
std::unique_ptr<Services> singleton_services();

}  // namespace muster::compat
