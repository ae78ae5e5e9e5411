#include "lib/comm/collectives.hpp"

#include "lib/comm/staging.hpp"

namespace muster::comm {
namespace {

using limits::kKiB;
using limits::kMiB;

// A buffer is worked through in slabs, which bounds plans, scratch space and pinned memory.
constexpr size_t kSlab = 4 * kMiB;
// Up to this, a broadcast or an allgather is not worth making links for.
constexpr size_t kMostThroughAgents = 64 * kKiB;
// Smaller blocks are gathered in few steps by an allreduce, with zeros for all but one's own.
constexpr size_t kLeastRingBlock = 4 * kKiB;
// From here on, the copy that lending saves is worth its barrier.
constexpr size_t kLeastLent = 256 * kKiB;

void check_buffer(const void *buffer, size_t count, size_t each) {
  if (count > 0 && buffer == nullptr) fail(MUSTER_ERR_ARGUMENT, "a buffer is null");
  if (count > PTRDIFF_MAX / each) fail(MUSTER_ERR_ARGUMENT, "no buffer is that large");
}

void check_apart(const void *in, const void *out, size_t size) {
  const auto [low, high] =
      std::minmax({reinterpret_cast<uintptr_t>(in), reinterpret_cast<uintptr_t>(out)});
  if (low != high && high - low < size) fail(MUSTER_ERR_ARGUMENT, "the buffers overlap");
}

void copy(const void *in, void *out, size_t size) {
  if (in == out) return;
  Sink sink(out, size, kSlab);
  for (Source source(in, size, kSlab); !source.done();) {
    const View some = source.next();
    sink.write(some);
    source.advance(some.size());
  }
}

}  // namespace

void Collectives::set_algorithm(int algorithm) {
  if (algorithm < MUSTER_AUTOMATIC || algorithm > MUSTER_RING) {
    fail(MUSTER_ERR_ARGUMENT, "{} is not a muster_algorithm_t", algorithm);
  }
  const std::lock_guard lock(mutex_);
  algorithm_ = static_cast<muster_algorithm_t>(algorithm);
}

void Collectives::check_root(int root) const {
  if (static_cast<uint32_t>(root) >= group_.size()) {
    fail(MUSTER_ERR_ARGUMENT, "root {} is not one of the {} ranks", root, group_.size());
  }
}

Mesh::Memory Collectives::memory_for(size_t size) const {
  const bool pays = size >= kLeastLent && mesh_->planner().spans_nodes();
  return pays ? Mesh::Memory::lent : Mesh::Memory::copied;
}

template <class Body>
void Collectives::perform(Kind kind, Body body) {
  group_.check_in_step();
  if (broken_) throw Exception(broken_);
  if (!mesh_) mesh_.emplace(group_);
  mesh_->begin(kind);
  Error refusal;
  Error error = catch_error([&] {
    if (const Accord accord = body(); !holds(accord)) refusal = objection(accord);
  });
  if (error.code == MUSTER_ERR_INTERRUPTED) group_.fall_out_of_step();
  if (error) {
    broken_ = error;
    broken_ = mesh_->give_up(std::move(error));
    throw Exception(broken_);
  }
  if (refusal) throw Exception(refusal);
}

Accord Collectives::agree(const Intent &intent) {
  Accord accord{intent, intent};
  mesh_->agree(accord, {nullptr, nullptr, Reduction()}, 0);
  return accord;
}

void Collectives::barrier() {
  const std::lock_guard lock(mutex_);
  if (group_.size() == 1) return;
  perform(Kind::barrier, [&] { return agree({.kind = Kind::barrier, .rank = group_.rank()}); });
}

// ---- Reductions ----

void Collectives::reduce(const void *in, void *out, size_t count, const Arithmetic &arithmetic,
                         std::optional<int> root) {
  const std::lock_guard lock(mutex_);
  const Kind kind = root ? Kind::reduce : Kind::allreduce;
  const bool gets_result = !root || static_cast<uint32_t>(*root) == group_.rank();
  const Error refusal = catch_error([&] {
    const size_t each = Reduction(arithmetic).element_size();
    if (root) check_root(*root);
    check_buffer(in, count, each);
    if (!gets_result) return;
    check_buffer(out, count, each);
    check_apart(in, out, count * each);
  });
  if (refusal) {
    // The others must not be left waiting.
    if (group_.size() > 1) {
      catch_error([&] { perform(kind, [&] { return agree({.rank = group_.rank()}); }); });
    }
    throw Exception(refusal);
  }

  const Reduction reduction(arithmetic);
  const size_t size = count * reduction.element_size();
  if (group_.size() == 1) return copy(in, out, size);
  const bool own = arithmetic.own != nullptr;
  const Intent intent{kind,
                      static_cast<uint8_t>(root ? MUSTER_AUTOMATIC : algorithm_),
                      own ? wire::peer::kOwnOperation : static_cast<uint8_t>(arithmetic.op),
                      static_cast<uint32_t>(own ? reduction.element_size() : arithmetic.type),
                      count,
                      static_cast<uint32_t>(root.value_or(0)),
                      group_.rank()};
  perform(kind, [&] {
    if (size == 0) return agree(intent);
    void *result = gets_result ? out : nullptr;
    return intent.op == MUSTER_AVERAGE
               ? average_slabs(intent, in, result, Average(arithmetic.type, group_.size()))
               : reduce_slabs(intent, in, result, size, reduction);
  });
}

muster_algorithm_t Collectives::algorithm_for(const Intent &intent, size_t slab) const {
  return intent.algorithm == MUSTER_AUTOMATIC ? mesh_->planner().choose(slab)
                                              : static_cast<muster_algorithm_t>(intent.algorithm);
}

char *Collectives::scratch(size_t size) {
  const size_t lines = (size + sizeof(CacheLine) - 1) / sizeof(CacheLine);
  if (scratch_.size() < lines) scratch_ = std::vector<CacheLine>(lines);
  return reinterpret_cast<char *>(scratch_.data());
}

bool Collectives::reduce_slab(Call &call, const Operands &operands, size_t size) {
  const Mesh::Memory memory = memory_for(size);
  if (!std::exchange(call.has_opened, true)) {
    const bool rides_along = call.algorithm == MUSTER_DOUBLING && memory == Mesh::Memory::copied;
    mesh_->agree(call.accord, operands, rides_along ? size : 0);
    if (!holds(call.accord)) return false;
    if (rides_along) return true;
  }
  const Planner &planner = mesh_->planner();
  const size_t unit = operands.reduction.element_size();
  mesh_->run(call.intent.kind == Kind::reduce ? planner.reduce(size, unit, call.intent.root)
                                              : planner.allreduce(call.algorithm, size, unit),
             operands, memory);
  return true;
}

Accord Collectives::reduce_slabs(const Intent &intent, const void *in, void *out, size_t size,
                                 const Reduction &reduction) {
  const size_t unit = reduction.element_size();
  const size_t slab = size <= kSlab ? size : kSlab / unit * unit;
  Call call{intent, algorithm_for(intent, slab)};
  Source source(in, size, slab);
  Sink sink(out, out == nullptr ? 0 : size, slab);
  while (!source.done()) {
    const View some = source.next().substr(0, slab);
    char *results = out == nullptr ? scratch(slab) : sink.next().data();
    if (!reduce_slab(call, {some.data(), results, reduction}, some.size())) break;
    source.advance(some.size());
    if (out != nullptr) sink.advance(some.size());
  }
  return call.accord;
}

// ---- Averages ----

Accord Collectives::average_slabs(const Intent &intent, const void *in, void *out,
                                  const Average &average) {
  const size_t unit = average.value_size();
  const size_t size = intent.count * unit;
  const size_t per_slab = std::min<size_t>(intent.count, kSlab / average.sum_size());
  Call call{intent, algorithm_for(intent, per_slab * average.sum_size())};
  Source source(in, size, per_slab * unit);
  Sink sink(out, out == nullptr ? 0 : size, per_slab * unit);
  while (!source.done()) {
    const View some = source.next().substr(0, per_slab * unit);
    char *means = out == nullptr ? nullptr : sink.next().data();
    if (!average_slab(call, some.data(), means, some.size() / unit, average)) break;
    source.advance(some.size());
    if (out != nullptr) sink.advance(some.size());
  }
  return call.accord;
}

bool Collectives::average_slab(Call &call, const char *values, char *means, size_t count,
                               const Average &average) {
  // The values must outlast the sums, in case those overflow.
  const size_t size = count * average.sum_size();
  char *sums = means == nullptr || means == values || average.widens() ? scratch(size) : means;
  if (average.widens()) average.widen(sums, values, count);
  if (!reduce_slab(call, {average.widens() ? sums : values, sums, average.addition()}, size)) {
    return false;
  }
  uint64_t done = means == nullptr ? count : average.divide(means, sums, count);
  if (call.intent.kind == Kind::reduce && average.can_overflow()) {
    // Only the root has seen the sums.
    char *word = reinterpret_cast<char *>(&done);
    mesh_->run(mesh_->planner().broadcast(sizeof done, call.intent.root), {word, word, Reduction()},
               Mesh::Memory::copied);
  }
  if (done >= count) return true;

  const size_t left = count - done;
  Bytes scaled(left * average.sum_size(), '\0');
  average.scale_down(scaled.data(), values + done * average.value_size(), left);
  reduce_slab(call, {scaled.data(), scaled.data(), average.addition()}, scaled.size());
  if (means != nullptr) {
    average.divide_scaled(means + done * average.value_size(), sums + done * average.sum_size(),
                          scaled.data(), left);
  }
  return true;
}

// ---- Broadcast and allgather ----

// A large call still meets the other ranks at the agents first, in case theirs is a small one.
bool Collectives::suits_agents(const wire::Call &call) {
  if (mesh_) return false;
  if (call.size <= std::min(kMostThroughAgents, limits::kCollective / 2 / group_.size())) {
    return true;
  }
  group_.exchange(call, {}, [](uint32_t, View) {});
  return false;
}

void Collectives::broadcast(void *buffer, size_t size, int root) {
  check_root(root);
  check_buffer(buffer, size, 1);
  const std::lock_guard lock(mutex_);
  if (group_.size() == 1) return;
  const Intent intent{.kind = Kind::broadcast,
                      .count = size,
                      .root = static_cast<uint32_t>(root),
                      .rank = group_.rank()};
  if (const wire::Call call{wire::Operation::broadcast, size, intent.root}; suits_agents(call)) {
    const bool gives = intent.root == intent.rank;
    const Source source(buffer, gives ? size : 0, kSlab);
    return group_.exchange(call, source.next(), [&](uint32_t, View part) {
      if (!gives) Sink(buffer, size, kSlab).write(part.substr(0, size));
    });
  }
  perform(intent.kind, [&] { return broadcast_slabs(intent, buffer); });
}

Accord Collectives::broadcast_slabs(const Intent &intent, void *buffer) {
  const Accord accord = agree(intent);
  if (!holds(accord)) return accord;
  const bool gives = intent.root == intent.rank;
  Source source(buffer, gives ? intent.count : 0, kSlab);
  Sink sink(buffer, gives ? 0 : intent.count, kSlab);
  for (size_t at = 0; at < intent.count; at += kSlab) {
    const size_t size = std::min<size_t>(kSlab, intent.count - at);
    mesh_->run(mesh_->planner().broadcast(size, intent.root),
               {source.next().data(), sink.next().data(), Reduction()}, memory_for(size));
    gives ? source.advance(size) : sink.advance(size);
  }
  return accord;
}

void Collectives::allgather(const void *mine, size_t size, void *all) {
  check_buffer(mine, size, 1);
  check_buffer(all, size, group_.size());
  if (size > 0 && (cuda::context_of(mine) != nullptr || cuda::context_of(all) != nullptr)) {
    fail(MUSTER_ERR_UNSUPPORTED, "an allgather takes no device memory");
  }
  const std::lock_guard lock(mutex_);
  char *blocks = static_cast<char *>(all);
  const wire::Call call{wire::Operation::allgather, size};
  if (group_.size() > 1 && suits_agents(call)) {
    return group_.exchange(
        call, {static_cast<const char *>(mine), size},
        [&](uint32_t rank, View part) { part.copy(blocks + rank * size, size); });
  }
  char *own = blocks + group_.rank() * size;
  if (size > 0) std::memmove(own, mine, size);
  if (group_.size() == 1) return;

  const Intent intent{.kind = Kind::allgather, .count = size, .rank = group_.rank()};
  perform(intent.kind, [&] {
    if (size > 0 && size < kLeastRingBlock) {
      std::fill(blocks, own, 0);
      std::fill(own + size, blocks + group_.size() * size, 0);
      return reduce_slabs(intent, all, all, group_.size() * size, Reduction());
    }
    const Accord accord = agree(intent);
    if (holds(accord))
      mesh_->run(mesh_->planner().allgather(size), {blocks, blocks, Reduction()}, memory_for(size));
    return accord;
  });
}

}  // namespace muster::comm
