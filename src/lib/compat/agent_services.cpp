// Services that the agent provides through its PMI-2 server. Each call opens its own connection, so
// a blocked call delays no other thread, and PMI_FD stays free for other code in the process.
#include "lib/compat/services.hpp"
#include "util/socket.hpp"
#include "wire/pmi_text.hpp"

namespace muster::compat {
namespace {

using pmi::Command;
using Fields = std::initializer_list<pmi::Field>;

// One request and its reply. Throws if the agent refuses.
class Pmi2Request : NonCopyable {
 public:
  Pmi2Request(const wire::local::Contact &contact, Fields request) {
    wire::local::Reply greeting;
    socket_ = wire::local::Connection(contact, wire::local::Purpose::pmi, greeting).take_socket();
    if (!send_all(socket_.get(), "cmd=init pmi_version=2 pmi_subversion=0\n",
                  pmi::format_v2(request))) {
      fail_lost();
    }
    input_.erase(0, receive(&Command::parse_v1));
    receive(&Command::parse_v2);
  }

  Bytes field(View name) const { return Bytes(reply_.need(name)); }

  std::optional<Bytes> found() const {
    if (reply_.find("found") != "TRUE") return std::nullopt;
    return field("value");
  }

 private:
  [[noreturn]] static void fail_lost() {
    fail(MUSTER_ERR_LOST, "this node's muster agent is gone");
  }

  size_t receive(size_t (Command::*parse)(View)) {
    size_t size = 0;
    while ((size = (reply_.*parse)(input_)) == 0) {
      std::array<char, 4096> buffer{};
      const ssize_t got = receive_some(socket_.get(), buffer, nullptr);
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) fail_lost();
      input_.append(buffer.data(), static_cast<size_t>(got));
    }
    if (reply_.find("rc") != "0") {
      fail(MUSTER_ERR_ARGUMENT, "{}", reply_.find("errmsg").value_or("the agent refuses PMI-2"));
    }
    return size;
  }

  Fd socket_;
  Bytes input_;
  Command reply_;
};

class AgentServices : public Services {
 public:
  explicit AgentServices(wire::local::Contact contact) : contact_(std::move(contact)) {}

  int application_number() override {
    const auto number = parse_number<int>(ask({{"cmd", "fullinit"}}).field("appnum"));
    if (!number) fail(MUSTER_ERR_PROTOCOL, "the agent's application number is not a number");
    return *number;
  }

  std::optional<Bytes> job_attribute(View name) override {
    return ask({{"cmd", "info-getjobattr"}, {"key", name}}).found();
  }

  void put_node_attribute(View name, View value) override {
    ask({{"cmd", "info-putnodeattr"}, {"key", name}, {"value", value}});
  }

  std::optional<Bytes> node_attribute(View name, bool wait) override {
    return ask({{"cmd", "info-getnodeattr"}, {"key", name}, {"wait", wait ? "TRUE" : "FALSE"}})
        .found();
  }

  Neighbours ring(View value) override {
    const Pmi2Request request =
        ask({{"cmd", "ring"}, {"ring-count", "1"}, {"ring-left", value}, {"ring-right", value}});
    return {request.field("ring-left"), request.field("ring-right")};
  }

  void publish_name(View name, View port) override {
    ask({{"cmd", "name-publish"}, {"name", name}, {"port", port}});
  }

  Bytes lookup_name(View name) override {
    return ask({{"cmd", "name-lookup"}, {"name", name}}).field("value");
  }

  void unpublish_name(View name) override { ask({{"cmd", "name-unpublish"}, {"name", name}}); }

 private:
  Pmi2Request ask(Fields request) const { return {contact_, request}; }

  wire::local::Contact contact_;
};

}  // namespace

std::unique_ptr<Services> agent_services(wire::local::Contact contact) {
  return std::make_unique<AgentServices>(std::move(contact));
}

}  // namespace muster::compat
