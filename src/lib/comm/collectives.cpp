#include "lib/comm/collectives.hpp"

#include "lib/comm/staging.hpp"
#include "util/log.hpp"

namespace muster::comm {
namespace {

using limits::kKiB;
using limits::kMiB;

// A buffer is processed in chunks, which bounds the size of schedules, scratch space and pinned
// memory.
constexpr size_t kChunk = 4 * kMiB;
// Up to this size, a broadcast or an allgather goes through the agents unless links exist already.
constexpr size_t kMaxThroughAgents = 64 * kKiB;
// An allgather of smaller blocks runs as an allreduce, which has fewer steps than a ring. Each rank
// contributes zeros for the other ranks' blocks.
constexpr size_t kMinRingBlock = 4 * kKiB;

void check_buffer(const void *buffer, size_t count, size_t each) {
  if (count > 0 && buffer == nullptr) fail(MUSTER_ERR_ARGUMENT, "a buffer is null");
  if (count > PTRDIFF_MAX / each) fail(MUSTER_ERR_ARGUMENT, "no buffer is that large");
}

void check_no_overlap(const void *in, const void *out, size_t size) {
  const auto [low, high] =
      std::minmax({reinterpret_cast<uintptr_t>(in), reinterpret_cast<uintptr_t>(out)});
  if (low != high && high - low < size) fail(MUSTER_ERR_ARGUMENT, "the buffers overlap");
}

void copy(const void *in, void *out, size_t size) {
  if (in == out) return;
  Sink sink(out, size, kChunk);
  for (Source source(in, size, kChunk); !source.done();) {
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

template <class Body>
void Collectives::run_on_links(CallKind kind, Body body) {
  group_.check_not_interrupted();
  if (broken_) throw Exception(broken_);
  if (!executor_) executor_.emplace(group_);
  executor_->begin(kind);
  Error call_error;
  Error error = catch_error([&] {
    if (const CallCheck check = body(); !is_valid(check)) call_error = error_of(check);
  });
  if (error.code == MUSTER_ERR_INTERRUPTED) group_.mark_interrupted();
  if (error) {
    broken_ = error;
    broken_ = executor_->close_after_error(std::move(error));
    throw Exception(broken_);
  }
  if (call_error) throw Exception(call_error);
}

CallCheck Collectives::check_call(const Signature &signature) {
  CallCheck check({signature, group_.rank()});
  executor_->check_call(check, {nullptr, nullptr, Reduction()}, 0);
  return check;
}

template <class Check>
void Collectives::check_arguments(CallKind kind, const std::optional<wire::Call> &agent_call,
                                  Check check) {
  const Error error = catch_error(check);
  if (!error) return;
  if (group_.size() > 1) {
    log_if_fails("tell the other ranks of a bad argument",
                 [&] { report_bad_argument(kind, agent_call); });
  }
  throw Exception(error);
}

void Collectives::report_bad_argument(CallKind kind, const std::optional<wire::Call> &agent_call) {
  if (agent_call && !executor_) return group_.report_bad_argument(*agent_call);
  run_on_links(kind, [&] { return check_call({CallKind::bad_argument}); });
}

void Collectives::barrier() {
  const std::lock_guard lock(mutex_);
  if (group_.size() == 1) return;
  run_on_links(CallKind::barrier, [&] { return check_call({.kind = CallKind::barrier}); });
}

// ---- Reductions ----

void Collectives::reduce(const void *in, void *out, size_t count, const ReduceOp &reduce_op,
                         std::optional<int> root) {
  const std::lock_guard lock(mutex_);
  const CallKind kind = root ? CallKind::reduce : CallKind::allreduce;
  const bool gets_result = !root || static_cast<uint32_t>(*root) == group_.rank();
  check_arguments(kind, std::nullopt, [&] {
    const size_t each = Reduction(reduce_op).element_size();
    if (root) check_root(*root);
    check_buffer(in, count, each);
    if (!gets_result) return;
    check_buffer(out, count, each);
    check_no_overlap(in, out, count * each);
  });

  const Reduction reduction(reduce_op);
  const size_t size = count * reduction.element_size();
  if (group_.size() == 1) return copy(in, out, size);
  const bool is_user_op = reduce_op.user != nullptr;
  const Signature signature{
      kind,
      static_cast<uint8_t>(root ? MUSTER_AUTOMATIC : algorithm_),
      is_user_op ? wire::peer::kUserOperation : static_cast<uint8_t>(reduce_op.op),
      static_cast<uint32_t>(is_user_op ? reduction.element_size() : reduce_op.type),
      count,
      static_cast<uint32_t>(root.value_or(0))};
  run_on_links(kind, [&] {
    if (size == 0) return check_call(signature);
    void *result = gets_result ? out : nullptr;
    return signature.op == MUSTER_AVERAGE
               ? average_chunks(signature, in, result, Average(reduce_op.type, group_.size()))
               : reduce_chunks(signature, in, result, size, reduction);
  });
}

Collectives::ReduceState Collectives::start_reduction(const Signature &signature,
                                                      size_t chunk) const {
  const auto asked = static_cast<muster_algorithm_t>(signature.algorithm);
  return {signature, asked == MUSTER_AUTOMATIC ? executor_->schedules().choose(chunk) : asked,
          CallCheck({signature, group_.rank()})};
}

char *Collectives::scratch(size_t size) {
  const size_t lines = (size + sizeof(CacheLine) - 1) / sizeof(CacheLine);
  if (scratch_.size() < lines) scratch_ = std::vector<CacheLine>(lines);
  return reinterpret_cast<char *>(scratch_.data());
}

bool Collectives::reduce_chunk(ReduceState &state, const Operands &operands, size_t size) {
  if (!std::exchange(state.is_checked, true)) {
    const bool piggybacks = state.algorithm == MUSTER_DOUBLING;
    executor_->check_call(state.check, operands, piggybacks ? size : 0);
    if (!is_valid(state.check)) return false;
    if (piggybacks) return true;
  }
  const ScheduleBuilder &schedules = executor_->schedules();
  const size_t unit = operands.reduction.element_size();
  executor_->run(state.signature.kind == CallKind::reduce
                     ? schedules.reduce(size, unit, state.signature.root)
                     : schedules.allreduce(state.algorithm, size, unit),
                 operands);
  return true;
}

CallCheck Collectives::reduce_chunks(const Signature &signature, const void *in, void *out,
                                     size_t size, const Reduction &reduction) {
  const size_t unit = reduction.element_size();
  const size_t chunk = size <= kChunk ? size : kChunk / unit * unit;
  ReduceState state = start_reduction(signature, chunk);
  Source source(in, size, chunk);
  Sink sink(out, out == nullptr ? 0 : size, chunk);
  while (!source.done()) {
    const View some = source.next().substr(0, chunk);
    char *results = out == nullptr ? scratch(chunk) : sink.next().data();
    if (!reduce_chunk(state, {some.data(), results, reduction}, some.size())) break;
    source.advance(some.size());
    if (out != nullptr) sink.advance(some.size());
  }
  return state.check;
}

// ---- Averages ----

CallCheck Collectives::average_chunks(const Signature &signature, const void *in, void *out,
                                      const Average &average) {
  const size_t unit = average.value_size();
  const size_t size = signature.count * unit;
  const size_t per_chunk = std::min<size_t>(signature.count, kChunk / average.sum_size());
  ReduceState state = start_reduction(signature, per_chunk * average.sum_size());
  Source source(in, size, per_chunk * unit);
  Sink sink(out, out == nullptr ? 0 : size, per_chunk * unit);
  while (!source.done()) {
    const View some = source.next().substr(0, per_chunk * unit);
    char *means = out == nullptr ? nullptr : sink.next().data();
    if (!average_chunk(state, some.data(), means, some.size() / unit, average)) break;
    source.advance(some.size());
    if (out != nullptr) sink.advance(some.size());
  }
  return state.check;
}

bool Collectives::average_chunk(ReduceState &state, const char *values, char *means, size_t count,
                                const Average &average) {
  // The sums must not overwrite the values, which are needed again if a sum overflows.
  const size_t size = count * average.sum_size();
  char *sums = means == nullptr || means == values || average.widens() ? scratch(size) : means;
  if (average.widens()) average.widen(sums, values, count);
  if (!reduce_chunk(state, {average.widens() ? sums : values, sums, average.addition()}, size)) {
    return false;
  }
  uint64_t done = means == nullptr ? count : average.divide(means, sums, count);
  if (state.signature.kind == CallKind::reduce && average.can_overflow()) {
    // Only the root has the sums, so it broadcasts how many of them were finite.
    char *word = reinterpret_cast<char *>(&done);
    executor_->run(executor_->schedules().broadcast(sizeof done, state.signature.root),
                   {word, word, Reduction()});
  }
  if (done >= count) return true;

  const size_t left = count - done;
  Bytes scaled(left * average.sum_size(), '\0');
  average.scale_down(scaled.data(), values + done * average.value_size(), left);
  reduce_chunk(state, {scaled.data(), scaled.data(), average.addition()}, scaled.size());
  if (means != nullptr) {
    average.divide_scaled(means + done * average.value_size(), sums + done * average.sum_size(),
                          scaled.data(), left);
  }
  return true;
}

// ---- Broadcast and allgather ----

// A call that is too large for the agents still makes an empty round there. Another rank may have
// passed a small size, and the round then detects the mismatch.
bool Collectives::goes_through_agents(const wire::Call &call) {
  if (executor_) return false;
  if (call.size <= std::min(kMaxThroughAgents, limits::kCollective / 2 / group_.size())) {
    return true;
  }
  group_.exchange(call, {}, [](uint32_t, View) {});
  return false;
}

void Collectives::broadcast(void *buffer, size_t size, int root) {
  const std::lock_guard lock(mutex_);
  const wire::Call call{wire::Operation::broadcast, size, static_cast<uint32_t>(root)};
  check_arguments(CallKind::broadcast, call, [&] {
    check_root(root);
    check_buffer(buffer, size, 1);
  });
  if (group_.size() == 1) return;
  if (goes_through_agents(call)) {
    const bool is_root = call.root == group_.rank();
    // Reading device memory fails if the buffer is shorter than `size`.
    std::optional<Source> source;
    View sent;
    check_arguments(CallKind::broadcast, call,
                    [&] { sent = source.emplace(buffer, is_root ? size : 0, kChunk).next(); });
    return group_.exchange(call, sent, [&](uint32_t, View part) {
      if (!is_root) Sink(buffer, size, kChunk).write(part.substr(0, size));
    });
  }
  const Signature signature{.kind = CallKind::broadcast, .count = size, .root = call.root};
  run_on_links(signature.kind, [&] { return broadcast_chunks(signature, buffer); });
}

CallCheck Collectives::broadcast_chunks(const Signature &signature, void *buffer) {
  const CallCheck check = check_call(signature);
  if (!is_valid(check)) return check;
  const bool is_root = signature.root == group_.rank();
  Source source(buffer, is_root ? signature.count : 0, kChunk);
  Sink sink(buffer, is_root ? 0 : signature.count, kChunk);
  for (size_t at = 0; at < signature.count; at += kChunk) {
    const size_t size = std::min<size_t>(kChunk, signature.count - at);
    executor_->run(executor_->schedules().broadcast(size, signature.root),
                   {source.next().data(), sink.next().data(), Reduction()});
    is_root ? source.advance(size) : sink.advance(size);
  }
  return check;
}

void Collectives::allgather(const void *mine, size_t size, void *all) {
  const std::lock_guard lock(mutex_);
  const wire::Call call{wire::Operation::allgather, size};
  check_arguments(CallKind::allgather, call, [&] {
    check_buffer(mine, size, 1);
    check_buffer(all, size, group_.size());
    if (size > 0 && (cuda::context_of(mine) != nullptr || cuda::context_of(all) != nullptr)) {
      fail(MUSTER_ERR_UNSUPPORTED, "an allgather takes no device memory");
    }
  });
  char *blocks = static_cast<char *>(all);
  if (group_.size() > 1 && goes_through_agents(call)) {
    return group_.exchange(
        call, {static_cast<const char *>(mine), size},
        [&](uint32_t rank, View part) { part.copy(blocks + rank * size, size); });
  }
  char *own = blocks + group_.rank() * size;
  if (size > 0) std::memmove(own, mine, size);
  if (group_.size() == 1) return;

  const Signature signature{.kind = CallKind::allgather, .count = size};
  run_on_links(signature.kind, [&] {
    if (size > 0 && size < kMinRingBlock) {
      std::fill(blocks, own, 0);
      std::fill(own + size, blocks + group_.size() * size, 0);
      return reduce_chunks(signature, all, all, group_.size() * size, Reduction());
    }
    const CallCheck check = check_call(signature);
    if (!is_valid(check)) return check;
    executor_->run(executor_->schedules().allgather(size), {blocks, blocks, Reduction()});
    return check;
  });
}

}  // namespace muster::comm
