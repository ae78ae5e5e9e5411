// The kernel's socket table, with real connections on loopback.
#include "host/connections.hpp"

#include <poll.h>

#include <set>

#include "tests/unit/test.hpp"
#include "util/socket.hpp"

namespace muster::test::connections_test {
namespace {

TEST(connections, only_those_to_the_servers_are_listed_in_either_family) {
  std::vector<Fd> sockets;
  std::vector<Address> servers;
  std::set<std::pair<uint16_t, uint16_t>> expected;
  for (int server = 0; server < 3; ++server) {
    const Address address = local_address(sockets.emplace_back(listen_tcp("127.0.0.1", {})).get());
    const bool is_asked_for = server != 1;
    if (is_asked_for) servers.push_back(address);
    for (const char *host : {"127.0.0.1", "::ffff:127.0.0.1"}) {
      const int client = sockets.emplace_back(start_connect({host, address.port})).get();
      EXPECT(wait_ready(client, POLLOUT, 10s));
      if (is_asked_for) expected.emplace(address.port, local_address(client).port);
    }
  }
  std::set<std::pair<uint16_t, uint16_t>> listed;
  for (const host::TcpConnection &connection : host::connections_to(servers)) {
    EXPECT(connection.inode != 0);
    listed.emplace(connection.server_port, connection.local_port);
  }
  EXPECT(listed == expected);

  for (Address &server : servers) server.host = "127.0.0.2";
  EXPECT(host::connections_to(servers).empty());
}

}  // namespace
}  // namespace muster::test::connections_test
