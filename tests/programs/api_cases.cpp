// The cases for handles, keys, and collectives through the agents.
#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <fstream>
#include <numeric>
#include <thread>

#include "cases.hpp"

namespace cases {
namespace {

// Uses every collective on a group that should have these world ranks, in this order.
void exercise(const Group &group, int world_rank, const std::vector<int> &members) {
  REQUIRE(group.size() == int(members.size()));
  REQUIRE(members.at(group.rank()) == world_rank);
  REQUIRE(group.allgather(world_rank) == members);
  REQUIRE(group.broadcast(world_rank, last_rank(group)) == members.back());
  REQUIRE(sum_over(group, world_rank) == std::accumulate(members.begin(), members.end(), 0));
  group.put("member-" + to_string(group.rank()), to_string(world_rank));
  group.fence();
  for (int rank = 0; rank < group.size(); ++rank) {
    REQUIRE(group.get("member-" + to_string(rank)) == to_string(members[rank]));
  }
}

template <class Keep>
std::vector<int> ranks_where(const Group &world, Keep keep) {
  std::vector<int> ranks;
  for (int rank = 0; rank < world.size(); ++rank) {
    if (keep(rank)) ranks.push_back(rank);
  }
  return ranks;
}

// ---- Handles ----

void identity(const Group &world) {
  REQUIRE(world.rank() == variable("SLURM_PROCID", variable("MUSTER_RANK", 0)));
  REQUIRE(world.size() == variable("SLURM_NTASKS", variable("MUSTER_SIZE", 1)));
  REQUIRE(world.node() == variable("SLURM_NODEID", variable("MUSTER_NODE", 0)));
  REQUIRE(world.node_count() == variable("SLURM_NNODES", variable("MUSTER_NODE_COUNT", 1)));
  REQUIRE(world.local_rank() == variable("SLURM_LOCALID", variable("MUSTER_LOCAL_RANK", 0)));
  const std::vector<int> nodes = world.allgather(world.node());
  REQUIRE(world.local_size() == std::count(nodes.begin(), nodes.end(), world.node()));
}

void bad_arguments(const Group &world) {
  muster_t *m = world.handle();
  int word = 0;
  const std::array results{
      muster_init(nullptr),
      muster_fence(nullptr),
      muster_put(m, nullptr, "v", 1),
      muster_put(m, "", "v", 1),
      muster_put(m, "key", nullptr, 1),
      muster_publish(m, "", "v", 1),
      muster_allgather(m, &word, sizeof word, nullptr),
      muster_broadcast(m, &word, sizeof word, -1),
      muster_broadcast(m, &word, sizeof word, world.size()),
      muster_split(m, 0, 0, nullptr),
      muster_peer_addresses(m, nullptr, nullptr),
      muster_allreduce(m, &word, &word, 1, muster_type_t(12), MUSTER_SUM),
      muster_allreduce(m, &word, &word, 1, MUSTER_INT32, muster_op_t(5)),
  };
  for (const int result : results) REQUIRE(result == MUSTER_ERR_ARGUMENT);
  REQUIRE(muster_rank(nullptr) == -1);
  REQUIRE(muster_finalize(nullptr) == MUSTER_OK);
  REQUIRE(string(muster_strerror(MUSTER_ERR_NOT_FOUND)) == "key not found");
  REQUIRE(string(muster_strerror(-1)) == "unknown error");
  REQUIRE(sum_over(world, 1) == world.size());
}

// Threads put, get and wait in fetches on one handle, while another fences on it.
void threads(const Group &world) {
  constexpr int kThreads = 4;
  const auto name = [](int rank, int thread) { return to_string(rank) + "." + to_string(thread); };
  world.put("steady", pattern(3000, 1));
  world.fence();
  std::vector<std::jthread> workers;
  workers.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    workers.emplace_back([&, thread] {
      for (int pass = 0; pass < 200; ++pass) {
        world.put(name(world.rank(), thread), pattern(10 * size_t(pass), thread));
        REQUIRE(world.get("steady") == pattern(3000, 1));
      }
      REQUIRE(world.fetch("go-" + name(last_rank(world), thread)) == to_string(thread));
    });
  }
  for (int pass = 0; pass < 30; ++pass) world.fence();
  for (int thread = 0; thread < kThreads; ++thread) {
    world.publish("go-" + name(world.rank(), thread), to_string(thread));
  }
  workers.clear();
  world.fence();
  for (int rank = 0; rank < world.size(); ++rank) {
    for (int thread = 0; thread < kThreads; ++thread) {
      REQUIRE(world.get(name(rank, thread)) == pattern(1990, thread));
    }
  }
}

void abort_step(const Group &world) {
  if (world.rank() == last_rank(world)) world.abort(42, "out of cheese");
  for (;;) pause();
}

// ---- The store ----

void visibility(const Group &world) {
  for (int round = 0; round < 20; ++round) {
    const auto key = [&](int rank) { return to_string(round) + "/" + to_string(rank); };
    world.put(key(world.rank()), pattern(100, world.rank() + round));
    REQUIRE(!world.get(key(world.rank())));
    world.fence();
    for (int rank = 0; rank < world.size(); ++rank) {
      REQUIRE(world.get(key(rank)) == pattern(100, rank + round));
      REQUIRE(world.get("0/" + to_string(rank)) == pattern(100, rank));
    }
  }
}

void any_bytes(const Group &world) {
  const string longest_key = pattern(MUSTER_MAX_KEY, 0);
  const std::map<string, string> entries{{string("a\0b", 3), pattern(257, 0)},
                                         {string("a\0c", 3), string(5, '\0')},
                                         {"a", ""},
                                         {longest_key, " =;\n"}};
  if (world.rank() == last_rank(world)) {
    for (const auto &[key, value] : entries) {
      world.put(key, value);
      world.publish(key, value + "!");
    }
  }
  world.fence();
  for (const auto &[key, value] : entries) {
    REQUIRE(world.get(key) == value);
    REQUIRE(world.fetch(key) == value + "!");
  }
  const string too_long(MUSTER_MAX_KEY + 1, 'k');
  REQUIRE(muster_put(world.handle(), too_long.c_str(), "", 0) == MUSTER_ERR_LIMIT);
}

void small_buffer(const Group &world) {
  world.put("key", "12345");
  world.fence();
  string buffer = "......";
  size_t size = 0;
  REQUIRE(muster_get(world.handle(), "key", buffer.data(), 4, &size) == MUSTER_ERR_TOO_SMALL);
  REQUIRE(size == 5 && buffer == "......");
  REQUIRE(muster_get(world.handle(), "key", buffer.data(), 5, &size) == MUSTER_OK);
  REQUIRE(size == 5 && buffer == "12345.");
  REQUIRE(muster_get(world.handle(), "absent", buffer.data(), 5, &size) == MUSTER_ERR_NOT_FOUND);
  REQUIRE(error_mentions("absent"));
}

void largest_value(const Group &world) {
  const string largest = pattern(MUSTER_MAX_VALUE, 3);
  if (world.rank() == last_rank(world)) {
    world.put("largest", largest);
    world.publish("largest", largest);
    const string over = largest + '!';
    muster_t *m = world.handle();
    REQUIRE(muster_put(m, "over", over.data(), over.size()) == MUSTER_ERR_LIMIT);
    REQUIRE(muster_publish(m, "over", over.data(), over.size()) == MUSTER_ERR_LIMIT);
  }
  world.fence();
  REQUIRE(world.get("largest") == largest);
  REQUIRE(world.fetch("largest") == largest);
  REQUIRE(!world.get("over") && !world.fetch("over", 0ms));
}

void last_write_wins(const Group &world) {
  // The highest rank writes first, so that arriving last is not what wins.
  if (world.rank() != last_rank(world)) world.fetch("done-" + to_string(world.rank() + 1));
  world.put("key", "draft");
  world.put("key", to_string(world.rank()));
  world.publish("done-" + to_string(world.rank()), "");
  world.fence();
  REQUIRE(world.get("key") == to_string(last_rank(world)));
  if (world.rank() == 0) world.put("key", "a later fence");
  world.fence();
  REQUIRE(world.get("key") == "a later fence");
}

// The inodes of the store's mappings, none of which may be writable.
std::vector<long> shared_mappings() {
  std::vector<long> inodes;
  std::ifstream maps("/proc/self/maps");
  for (string line; std::getline(maps, line);) {
    if (line.find("memfd:muster") == string::npos) continue;
    long inode = 0;
    REQUIRE(std::sscanf(line.c_str(), "%*s r--s %*s %*s %ld", &inode) == 1);
    inodes.push_back(inode);
  }
  return inodes;
}

void one_copy_a_node(const Group &world) {
  world.put("key", "value");
  world.fence();
  REQUIRE(world.get("key") == "value");
  const std::vector<long> mine = shared_mappings();
  REQUIRE(mine.size() == 1);
  const std::vector<long> inodes = world.allgather(mine[0]);
  const std::vector<int> nodes = world.allgather(world.node());
  for (int rank = 0; rank < world.size(); ++rank) {
    REQUIRE((inodes[rank] == mine[0]) == (nodes[rank] == world.node()));
  }
}

long bytes_on_network() {
  long sent = 0;
  long received = 0;
  std::ifstream devices("/proc/net/dev");
  for (string line; std::getline(devices, line);) {
    std::sscanf(line.c_str(), " eth0: %ld %*d %*d %*d %*d %*d %*d %*d %ld", &received, &sent);
  }
  return sent + received;
}

// For the lab, in which a node's traffic is all on its own eth0.
void only_new_data(const Group &world) {
  constexpr long kSize = 4 << 20;
  const long at_start = bytes_on_network();
  world.fence();
  if (world.rank() == 0) world.put("big", pattern(kSize, 0));
  world.fence();
  world.fence();
  const long after_big = bytes_on_network();
  REQUIRE(after_big - at_start >= kSize);
  for (int round = 0; round < 10; ++round) {
    world.put("small", to_string(round));
    world.fence();
  }
  REQUIRE(bytes_on_network() - after_big < kSize / 8);
  REQUIRE(world.get("big") == pattern(kSize, 0));
}

void published_keys(const Group &world) {
  REQUIRE(!world.fetch("never", 0ms) && !world.fetch("never", 20ms));
  // Each rank waits for the one above it, with no fence.
  const int above = world.rank() + 1;
  const string chain = above == world.size() ? "" : world.fetch("chain-" + to_string(above));
  world.publish("chain-" + to_string(world.rank()), chain + "x");
  REQUIRE(world.fetch("chain-0") == string(world.size(), 'x'));
  REQUIRE(!world.get("chain-0"));

  const string mine = to_string(world.rank());
  const int result = muster_publish(world.handle(), "prize", mine.data(), mine.size());
  const std::vector<int> results = world.allgather(result);
  REQUIRE(std::count(results.begin(), results.end(), MUSTER_ERR_EXISTS) == world.size() - 1);
  REQUIRE(results.at(std::stoi(world.fetch("prize"))) == MUSTER_OK);
}

// ---- Nodes that finish early ----

bool is_running(const string &pid) {
  string status;
  std::getline(std::ifstream("/proc/" + pid + "/stat"), status);
  return !status.empty() && status.find(") Z ") == string::npos;
}

// Node LEAVER's ranks exit. The others go on once its agent, process AGENT there, has gone too.
void early_exit(const Group &world) {
  const int leaver = variable("LEAVER", 0);
  const std::vector<int> nodes = world.allgather(world.node());
  const std::vector<int> members = ranks_where(world, [&](int at) { return nodes[at] != leaver; });
  const std::optional<Group> rest = world.split(world.node() == leaver ? -1 : 0);
  if (!rest) {
    if (world.local_rank() != 0) return;
    world.publish("will", pattern(5000, 9));
    return world.publish("pid", to_string(variable("AGENT", getpid())));
  }
  for (const string pid = world.fetch("pid"); is_running(pid);) std::this_thread::sleep_for(10ms);
  REQUIRE(world.fetch("will") == pattern(5000, 9));
  exercise(*rest, world.rank(), members);
  exercise(rest->split(0).value(), world.rank(), members);
  if (rest->rank() == 0) world.publish("afterwards", "still here");
  REQUIRE(world.fetch("afterwards") == "still here");
}

// Every node but the last exits straight from the fence, with the data still on its way down.
void last_fence(const Group &world) {
  if (world.rank() == 0) world.put("parting", pattern(MUSTER_MAX_VALUE, 5));
  world.fence();
  if (world.node() != world.node_count() - 1) return;
  REQUIRE(world.get("parting") == pattern(MUSTER_MAX_VALUE, 5));
}

// ---- Collectives ----

void allgather_and_broadcast(const Group &world) {
  muster_t *m = world.handle();
  for (const size_t size : {0, 1, 1, 129, 300000}) {
    string expected;
    for (int rank = 0; rank < world.size(); ++rank) expected += pattern(size, rank);
    string all(expected.size(), '?');
    char *mine = all.data() + size * world.rank();
    pattern(size, world.rank()).copy(mine, size);
    REQUIRE(muster_allgather(m, mine, size, all.data()) == MUSTER_OK);
    REQUIRE(all == expected);
    for (int root = 0; root < world.size(); ++root) {
      string buffer = pattern(size, world.rank());
      REQUIRE(muster_broadcast(m, buffer.data(), size, root) == MUSTER_OK);
      REQUIRE(buffer == pattern(size, root));
    }
  }
}

void split(const Group &world) {
  const int me = world.rank();
  std::vector<int> members = ranks_where(world, [&](int rank) { return rank % 2 == me % 2; });
  std::reverse(members.begin(), members.end());
  std::optional<Group> half = world.split(me % 2, -me);
  exercise(half.value(), me, members);
  REQUIRE(!world.get("member-0"));

  // Equal keys keep the parent's order, and the child outlives the parent.
  const Group quarter = half->split(me % 4 / 2).value();
  half.reset();
  std::erase_if(members, [&](int rank) { return rank % 4 != me % 4; });
  REQUIRE(!quarter.get("member-0"));
  exercise(quarter, me, members);

  const std::optional<Group> others = world.split(me == 0 ? -1 : 7);
  REQUIRE(others.has_value() == (me != 0));
  if (others) exercise(*others, me, ranks_where(world, [](int rank) { return rank != 0; }));
}

// Needs two ranks. Each gets the error, and all stay in step.
void mismatch(const Group &world) {
  muster_t *m = world.handle();
  const bool odd_one = world.rank() == last_rank(world);
  std::vector<int> words(2 * size_t(world.size()));
  int *data = words.data();
  REQUIRE(muster_allgather(m, data, odd_one ? 8 : 4, data) == MUSTER_ERR_MISMATCH);
  REQUIRE(error_mentions("allgather of 8 bytes") && error_mentions("allgather of 4 bytes"));
  REQUIRE(muster_broadcast(m, data, 4, odd_one ? 1 : 0) == MUSTER_ERR_MISMATCH);
  REQUIRE((odd_one ? muster_fence(m) : muster_broadcast(m, data, 4, 0)) == MUSTER_ERR_MISMATCH);
  REQUIRE(error_mentions("called fence") && error_mentions("called broadcast"));
  REQUIRE(muster_allreduce(m, data, data, odd_one ? 2 : 1, MUSTER_INT32, MUSTER_SUM) ==
          MUSTER_ERR_MISMATCH);
  REQUIRE(muster_allreduce(m, data, data, 1, MUSTER_INT32, odd_one ? MUSTER_MIN : MUSTER_MAX) ==
          MUSTER_ERR_MISMATCH);
  exercise(world, world.rank(), ranks_where(world, [](int) { return true; }));
}

int connect_to(const muster_address_t &address) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo *found = nullptr;
  REQUIRE(getaddrinfo(address.host, to_string(address.port).c_str(), &hints, &found) == 0);
  const int connection = socket(found->ai_family, SOCK_STREAM, 0);
  REQUIRE(connect(connection, found->ai_addr, found->ai_addrlen) == 0);
  freeaddrinfo(found);
  return connection;
}

// Every rank calls every address, and says whom it expects there.
void call_everyone(const Group &group) {
  const muster::Peers peers = group.peer_addresses();
  REQUIRE(fcntl(peers.listener(), F_GETFD) == FD_CLOEXEC);
  for (int rank = 0; rank < group.size(); ++rank) {
    const int connection = connect_to(peers.addresses()[rank]);
    const std::array from_to{group.rank(), rank};
    REQUIRE(write(connection, from_to.data(), sizeof from_to) == sizeof from_to);
    close(connection);
  }
  std::vector<int> calls(group.size());
  for (int call = 0; call < group.size(); ++call) {
    const int connection = accept(peers.listener(), nullptr, nullptr);
    std::array<int, 2> from_to{};
    REQUIRE(recv(connection, from_to.data(), sizeof from_to, MSG_WAITALL) == sizeof from_to);
    REQUIRE(from_to[1] == group.rank() && ++calls.at(from_to[0]) == 1);
    close(connection);
  }
}

void peer_addresses(const Group &world) {
  call_everyone(world);
  call_everyone(world.split(world.rank() % 2, -world.rank()).value());
}

const Register enrolled{
    {"identity", identity},
    {"bad-arguments", bad_arguments},
    {"threads", threads},
    {"abort", abort_step},
    {"visibility", visibility},
    {"any-bytes", any_bytes},
    {"small-buffer", small_buffer},
    {"largest-value", largest_value},
    {"last-write-wins", last_write_wins},
    {"one-copy-a-node", one_copy_a_node},
    {"only-new-data", only_new_data},
    {"published-keys", published_keys},
    {"early-exit", early_exit},
    {"last-fence", last_fence},
    {"allgather-and-broadcast", allgather_and_broadcast},
    {"split", split},
    {"mismatch", mismatch},
    {"peer-addresses", peer_addresses},
};

}  // namespace
}  // namespace cases
