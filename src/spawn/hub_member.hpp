// The hub of a spawned world. It passes the requests that concern the whole family on to the hub of
// world 0, which on its transport is the peer kHub.
#pragma once

#include "io/stream.hpp"
#include "spawn/hub_role.hpp"

namespace muster::spawn {

class Member : public Role, io::Stream::Handler {
 public:
  Member(io::Loop &loop, overlay::HubLinks &links, core::Hub &hub, wire::spawn::Origin origin);

  void on_verdict(int exit_code) override { links_.send(kHub, End{std::max(exit_code, 1)}); }
  int finish() override;
  void add_to(wire::status::Step &status) const override { status.parent = origin_.parent; }

 private:
  void on_progress() override;
  void on_closed(int /*error_number*/) override { links_.set_peer(kHub, {}); }

  wire::spawn::Origin origin_;
  io::Stream stream_;
};

}  // namespace muster::spawn
