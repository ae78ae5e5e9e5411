// stream BYTES: times a message from rank 0 to rank 1 and a byte back, through a channel and over a
// bare TCP connection in turn. Rank 0 prints the medians in microseconds.
#include <arpa/inet.h>
#include <netinet/tcp.h>

#include <cstdio>
#include <muster/muster.hpp>

namespace {

using Clock = std::chrono::steady_clock;

void require(bool holds, const char *what) {
  if (!holds) throw std::runtime_error(what);
}

class Bare {
 public:
  explicit Bare(const muster::Group &world) {
    const muster::Peers peers = world.peer_addresses();
    if (world.rank() == 1) {
      socket_ = accept(peers.listener(), nullptr, nullptr);
    } else {
      sockaddr_in address{AF_INET, htons(peers.addresses()[1].port), {}, {}};
      require(inet_pton(AF_INET, peers.addresses()[1].host, &address.sin_addr) == 1, "not IPv4");
      socket_ = socket(AF_INET, SOCK_STREAM, 0);
      require(connect(socket_, reinterpret_cast<sockaddr *>(&address), sizeof address) == 0,
              "cannot connect");
    }
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  ~Bare() { close(socket_); }

  void send(const std::string &bytes, int /*to*/) const {
    require(::send(socket_, bytes.data(), bytes.size(), 0) == ssize_t(bytes.size()), "cannot send");
  }
  void recv_into(std::string &bytes, int /*from*/) const {
    require(recv(socket_, bytes.data(), bytes.size(), MSG_WAITALL) == ssize_t(bytes.size()),
            "cannot receive");
  }

 private:
  int socket_;
};

template <class Way>
double time_one(const muster::Group &world, const Way &way, std::string &message) {
  std::string receipt = "!";
  world.barrier();
  const Clock::time_point start = Clock::now();
  if (world.rank() == 0) {
    way.send(message, 1);
    way.recv_into(receipt, 1);
  } else {
    way.recv_into(message, 0);
    way.send(receipt, 0);
  }
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

int main(int count, char **arguments) try {
  const muster::Group world = muster::Group::world();
  require(count == 2 && world.size() == 2, "usage: stream BYTES, with two ranks");
  const Bare bare(world);
  std::string message(std::stoul(arguments[1]), 'x');
  std::vector<double> bare_times;
  std::vector<double> channel_times;
  for (int repetition = -2; repetition < 9; ++repetition) {
    const double bare_time = time_one(world, bare, message);
    const double channel_time = time_one(world, world, message);
    if (repetition < 0) continue;
    bare_times.push_back(bare_time);
    channel_times.push_back(channel_time);
  }
  if (world.rank() == 0) {
    std::printf("bare=%.1f channel=%.1f\n", median(bare_times), median(channel_times));
  }
} catch (const std::exception &error) {
  std::fprintf(stderr, "stream: %s\n", error.what());
  return 1;
}
