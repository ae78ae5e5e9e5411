#include "proto/vw/server.hpp"

#include <arpa/inet.h>

#include "proto/vw/tree.hpp"
#include "util/log.hpp"

namespace muster::vw {
namespace {

constexpr GroupId kVwGroup = exchange::kFirstReservedGroup + 1;

constexpr size_t kPortSize = sizeof(uint16_t);
constexpr size_t kHostSize = sizeof(in_addr);

// The host as a binary IPv4 address. A step of one node may have an IPv6 address, and then uses
// IPv4 loopback.
Bytes packed(const std::string &host) {
  in_addr address{htonl(INADDR_LOOPBACK)};
  if (!is_v6(host)) ::inet_pton(AF_INET, host.c_str(), &address);
  return Bytes(bytes_of(address));
}

}  // namespace

Service::Service(core::Node &node, std::string host) : node(node), host(std::move(host)) {
  if (is_v6(this->host) && node.identity().node_count > 1) {
    fail(MUSTER_ERR_UNSUPPORTED, "env=vw: Vowpal Wabbit needs IPv4, and the nodes share only IPv6");
  }
  node.duplicate_world(kVwGroup);
}

size_t SpanningTreeServer::serve(View input) {
  if (expecting_ == Expecting::greeting && input.size() >= kLongestRequest) {
    std::array<uint64_t, 3> numbers{};
    std::memcpy(numbers.data(), input.data(), kLongestRequest);
    expecting_ = Expecting::nothing;
    greet(numbers[1], numbers[2]);
    return kLongestRequest;
  }
  if (expecting_ == Expecting::port && input.size() >= kPortSize) {
    expecting_ = Expecting::nothing;
    announce(input.substr(0, kPortSize));
    return kPortSize;
  }
  return 0;
}

std::string SpanningTreeServer::reason_to_refuse(uint64_t total, uint64_t id) const {
  const core::Node::Identity &self = service_.node.identity();
  if (total != self.size) {
    return str_format("it has --total {}, but the step has {}", total, counted(self.size, "task"));
  }
  if (id >= total) return str_format("it has --node {}, which is not below --total {}", id, total);
  if (!self.entry.ranks.contains(static_cast<Rank>(id))) {
    return str_format("--node {0} is a duplicate: it belongs to rank {0}, on another node", id);
  }
  if (service_.present.contains(static_cast<Rank>(id))) {
    return str_format("--node {} is a duplicate: a worker with that id is waiting already", id);
  }
  return {};
}

void SpanningTreeServer::greet(uint64_t total, uint64_t id) {
  // Whatever the reason, the worker itself says only "Mapper already connected".
  if (const std::string reason = reason_to_refuse(total, id); !reason.empty()) {
    service_.node.transport().send(
        kHub, step::Notice{str_format("a Vowpal Wabbit worker on {} is refused: {}",
                                      printable(service_.node.identity().entry.host), reason)});
    client_.send(bytes_of(int32_t{0}));
    return client_.hang_up();
  }
  rank_ = static_cast<Rank>(id);
  log_request(*rank_, "Vowpal Wabbit", "join");
  service_.present.insert(*rank_);
  service_.node.rank_table().joined(*rank_);
  client_.send(bytes_of(int32_t{1}));
  service_.node.with_layout(*rank_,
                            guard_.wrap([this](const Error &error, const step::Layout *layout) {
                              if (error) return client_.hang_up();
                              const TreeLinks links = links_of(*rank_, *layout);
                              parent_ = links.parent;
                              expecting_ = Expecting::port;
                              client_.send(bytes_of(links.children));
                            }));
}

void SpanningTreeServer::announce(View port) {
  service_.node.allgather().enter(kVwGroup, *rank_, {wire::Operation::peer_addresses},
                                  packed(service_.host) + Bytes(port),
                                  guard_.wrap([this](const exchange::RoundResult &outcome) {
                                    if (!outcome.error()) send_parent_address(outcome.parts());
                                    leave();
                                    client_.hang_up();
                                  }));
}

void SpanningTreeServer::send_parent_address(View parts) {
  if (!parent_) return client_.send(Bytes(kHostSize + kPortSize, '\xff'));
  wire::for_each<wire::Part>(parts, [this](const wire::Part &part) {
    if (part.rank == *parent_) client_.send(part.bytes);
  });
}

void SpanningTreeServer::leave() {
  if (rank_) service_.present.erase(*std::exchange(rank_, std::nullopt));
}

}  // namespace muster::vw
