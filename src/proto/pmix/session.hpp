// One PMIx client's connection: its greeting, its commands, and its end. A request that muster
// cannot serve gets an error. A malformed one closes the connection.
#pragma once

#include "io/protocol.hpp"
#include "proto/pmix/service.hpp"

namespace muster::pmix {

class Session : public io::Protocol {
 public:
  Session(Service &service, io::Client &connection);
  ~Session() override;

  size_t serve(View input) override;
  void on_closed() override;

 private:
  class Commands;

  size_t greet(View input);

  Service &service_;
  io::Client &connection_;
  // Null until the client has greeted.
  std::unique_ptr<Commands> commands_;
};

}  // namespace muster::pmix
