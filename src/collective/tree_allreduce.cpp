#include "collective/tree_allreduce.hpp"

#include "base/limits.hpp"
#include "base/tree.hpp"

namespace muster::collective {
namespace {

constexpr size_t kChunk = 256 * limits::kKiB;
constexpr uint16_t kVersion = 1;

template <class Use>
void in_chunks(std::span<char> data, Use use) {
  for (size_t at = 0; at < data.size(); at += kChunk) {
    use(data.subspan(at, std::min(kChunk, data.size() - at)));
  }
}

View view(std::span<char> data) { return {data.data(), data.size()}; }

}  // namespace

struct TreeAllreduce::Intent {
  wire::Versions versions{kVersion, kVersion};
  uint32_t rank = 0;
  uint64_t count = 0;
  int32_t type = 0;
  int32_t op = 0;
  Fault fault{};

  static auto fields(auto &m) {
    return std::tie(m.versions, m.rank, m.count, m.type, m.op, m.fault);
  }

  std::string text() const {
    return sprint("rank {} wants the {} with count {}", rank, describe_reduction(type, op), count);
  }

  void check_against(const Intent &other) const {
    wire::common_version(versions, "this libmuster", other.versions, sprint("rank {}", other.rank));
    if (other.fault) throw Failure(other.fault);
    if (std::tie(count, type, op) != std::tie(other.count, other.type, other.op)) {
      fail(MUSTER_ERR_MISMATCH, "ranks disagree on an allreduce: {}, but {}", text(), other.text());
    }
  }
};

void TreeAllreduce::run(const void *in, void *out, size_t count, int type, int op) {
  const std::lock_guard lock(mutex_);
  if (broken_) throw Failure(broken_);
  // A rank with bad arguments still takes part in agreeing, so that the others hear of it.
  Reduction reduction{};
  Fault refusal = attempt([&] {
    reduction = reduction_for(type, op);
    if (count > 0 && (in == nullptr || out == nullptr))
      fail(MUSTER_ERR_ARGUMENT, "a buffer is null");
    if (count > PTRDIFF_MAX / reduction.element_size)
      fail(MUSTER_ERR_ARGUMENT, "count is too large");
  });
  if (refusal) refusal.message = sprint("rank {}: {}", group_.rank(), refusal.message);

  broken_ = attempt([&] {
    if (!connected_) connect();
    refusal =
        agree({.rank = group_.rank(), .count = count, .type = type, .op = op, .fault = refusal});
    if (refusal || count == 0) return;
    const std::span data(static_cast<char *>(out), count * reduction.element_size);
    if (in != out) std::memmove(out, in, data.size());
    reduce(data, reduction);
    spread(data);
  });
  if (broken_) {
    // Hanging up passes the failure on through the tree.
    parent_.reset();
    children_.clear();
    throw Failure(broken_);
  }
  if (refusal) throw Failure(refusal);
}

void TreeAllreduce::connect() {
  connected_ = true;
  if (group_.size() == 1) return;
  const auto [listener, addresses] = group_.listen(wire::Operation::allreduce);
  // An earlier program of these same ranks must not have had the same tickets.
  const auto serial = wire::decode<uint64_t>(
      group_.from_first(wire::Operation::allreduce, [] { return random_bytes(sizeof(uint64_t)); }));
  const Tree tree{group_.size(), 2};
  std::vector<uint32_t> below;
  for (auto [child, end] = tree.children(group_.rank()); child < end; ++child)
    below.push_back(child);
  children_ = Peer::accept(group_, serial, listener, below);
  if (const auto above = tree.parent(group_.rank())) {
    parent_ = Peer::dial(group_, serial, *above, addresses[*above]);
  }
}

Fault TreeAllreduce::agree(Intent intent) {
  for (Peer &child : children_) {
    const auto theirs = wire::decode<Intent>(child.receive_sized());
    if (!intent.fault) intent.fault = attempt([&] { intent.check_against(theirs); });
  }
  Fault verdict = intent.fault;
  if (parent_) {
    parent_->send_sized(wire::encode(intent));
    verdict = wire::decode<Fault>(parent_->receive_sized());
  }
  for (Peer &child : children_) child.send_sized(wire::encode(verdict));
  return verdict;
}

void TreeAllreduce::reduce(std::span<char> data, const Reduction &reduction) {
  std::vector<char> theirs(children_.empty() ? 0 : std::min(kChunk, data.size()));
  in_chunks(data, [&](std::span<char> chunk) {
    for (Peer &child : children_) {
      child.receive({theirs.data(), chunk.size()});
      reduction.combine(chunk.data(), theirs.data(), chunk.size() / reduction.element_size);
    }
    if (parent_) parent_->send(view(chunk));
  });
}

void TreeAllreduce::spread(std::span<char> data) {
  in_chunks(data, [&](std::span<char> chunk) {
    if (parent_) parent_->receive(chunk);
    for (Peer &child : children_) child.send(view(chunk));
  });
}

}  // namespace muster::collective
