// The cases for CUDA buffers. They load libcuda.so.1 themselves: the real one, or the stand-in.
#include <dlfcn.h>

#include <cstring>
#include <thread>

#include "cases.hpp"

namespace cases {
namespace {

template <class... Arguments>
int driver(const char *name, Arguments... arguments) {
  static void *const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) return -1;
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

// Leaves no context current, so that libmuster has to find its own.
template <class... Arguments>
int on_gpu(int gpu, const char *name, Arguments... arguments) {
  void *context = nullptr;
  REQUIRE(driver("cuInit", 0U) == 0 && driver("cuDevicePrimaryCtxRetain", &context, gpu) == 0);
  REQUIRE(driver("cuCtxPushCurrent_v2", context) == 0);
  const int result = driver(name, arguments...);
  REQUIRE(driver("cuCtxPopCurrent_v2", &context) == 0);
  return result;
}

template <class... Arguments>
void in_context(const char *name, Arguments... arguments) {
  const int result = on_gpu(0, name, arguments...);
  if (result != 0) fprintf(stderr, "%s returned %d\n", name, result);
  REQUIRE(result == 0);
}

enum class Memory { device, pool, host };

class Buffer {
 public:
  // Rank 0's is ordinary device memory, rank 1's from a pool, rank 2's on the host, and so on.
  Buffer(const Group &group, string bytes) : Buffer(Memory(group.rank() % 3), std::move(bytes)) {}

  Buffer(Memory memory, string bytes) : host_(std::move(bytes)) {
    if (memory == Memory::host) return;
    if (memory == Memory::device) in_context("cuMemAlloc_v2", &device_, size());
    if (memory == Memory::pool) in_context("cuMemAllocAsync", &device_, size(), nullptr);
    in_context("cuMemcpyHtoD_v2", device_, host_.data(), size());
    in_context("cuCtxSynchronize");
  }
  ~Buffer() {
    if (device_ != nullptr) in_context("cuMemFree_v2", device_);
  }

  char *data() { return device_ == nullptr ? host_.data() : device_; }
  size_t size() const { return host_.size(); }

  const string &contents() {
    if (device_ != nullptr) in_context("cuMemcpyDtoH_v2", host_.data(), device_, host_.size());
    return host_;
  }

 private:
  string host_;
  char *device_ = nullptr;
};

constexpr std::initializer_list<size_t> kSizes{12, 13 * kMiB + 20};

void has_gpu(const Group & /*world*/) {
  if (driver("cuInit", 0U) != 0) exit(3);
}

void cuda_collectives(const Group &world) {
  muster_t *m = world.handle();
  // The driver comes after libmuster has looked for it once.
  REQUIRE(sum_over(world.split(0).value(), 1) == world.size());
  for (const size_t size : kSizes) {
    Buffer told(world, pattern(size, world.rank()));
    muster::check(muster_broadcast(m, told.data(), size, 0));
    REQUIRE(is_pattern(told.contents(), 0));

    string sum = pattern(size, 0);
    for (char &byte : sum) byte = char(byte * world.size());
    Buffer out(world, string(size, '?'));
    muster::check(muster_allreduce(m, told.data(), out.data(), size, MUSTER_INT8, MUSTER_SUM));
    REQUIRE(out.contents() == sum && is_pattern(told.contents(), 0));
    muster::check(muster_reduce(m, out.data(), told.data(), size, MUSTER_INT8, MUSTER_MAX, 0));
    REQUIRE(world.rank() != 0 || told.contents() == sum);

    Buffer both(world, pattern(size, 0));
    muster::check(muster_allreduce(m, both.data(), both.data(), size, MUSTER_INT8, MUSTER_SUM));
    REQUIRE(both.contents() == sum);

    // As a float32, this is 1.5 x 2^127.
    string huge;
    while (huge.size() < size) huge.append("\0\0\x40\x7f", 4);
    Buffer mean(world, huge);
    for (const auto &[type, each] : {std::pair{MUSTER_UINT8, 1}, {MUSTER_FLOAT32, 4}}) {
      muster::check(
          muster_allreduce(m, mean.data(), mean.data(), size / each, type, MUSTER_AVERAGE));
      REQUIRE(mean.contents() == huge);
    }
  }
  Buffer all(world.rank() == 0 ? Memory::device : Memory::host, string(world.size(), '?'));
  REQUIRE(muster_allgather(m, "x", 1, all.data()) ==
          (world.rank() == 0 ? MUSTER_ERR_UNSUPPORTED : MUSTER_ERR_ARGUMENT));
}

// The first message goes to the unexpected queue, because the second is received first.
void cuda_channels(const Group &world) {
  for (const size_t size : kSizes) {
    Buffer mine(world, pattern(size, world.rank()));
    const muster::Request first = world.isend(mine, next_rank(world), 1);
    const muster::Request second = world.isend(mine, next_rank(world), 2);
    for (const int tag : {2, 1}) {
      Buffer theirs(world, string(size + 1, '?'));
      REQUIRE(world.recv_into(theirs, previous_rank(world), tag) == size);
      REQUIRE(theirs.contents() == pattern(size, previous_rank(world)) + '?');
    }
    REQUIRE(first.wait() == size && second.wait() == size);
  }
}

// A non-blocking stream whose work is still pending when the next call begins. It belongs to GPU
// number STREAM_GPU, and the buffers to GPU 0.
class SlowStream {
 public:
  SlowStream() {
    constexpr unsigned kNonBlocking = 1;
    REQUIRE(on_gpu(gpu_, "cuStreamCreate", &stream_, kNonBlocking) == 0);
  }

  // The first fill of a kind may load a kernel, which waits for the stream.
  void fill(Buffer &buffer, unsigned char byte) {
    for (int tries = 1; !stays_pending(buffer, byte); ++tries) REQUIRE(tries < 3);
  }

  // Reads after the stream has finished, so that a fill which libmuster did not wait for shows.
  bool leaves(Buffer &buffer, int byte) {
    REQUIRE(on_gpu(gpu_, "cuStreamSynchronize", stream_) == 0);
    return buffer.contents() == string(buffer.size(), char(byte));
  }

 private:
  bool stays_pending(Buffer &buffer, unsigned char byte) {
    constexpr int kNotReady = 600;
    void (*const delay)(void *) = [](void *) { std::this_thread::sleep_for(200ms); };
    REQUIRE(on_gpu(gpu_, "cuLaunchHostFunc", stream_, delay, nullptr) == 0);
    REQUIRE(on_gpu(gpu_, "cuMemsetD8Async", buffer.data(), byte, buffer.size(), stream_) == 0);
    return on_gpu(gpu_, "cuStreamQuery", stream_) == kNotReady;
  }

  int gpu_ = variable("STREAM_GPU", 0);
  void *stream_ = nullptr;
};

// Each call has only one buffer on the GPU, since waiting for one would cover the other.
void check_pending_work(const Group &world, SlowStream &stream, Buffer &buffer) {
  muster_t *m = world.handle();
  const size_t size = buffer.size();
  string host(size, '?');

  stream.fill(buffer, 1 + world.rank());
  muster::check(muster_broadcast(m, buffer.data(), size, 0));
  REQUIRE(stream.leaves(buffer, 1));

  stream.fill(buffer, 2);
  muster::check(muster_allreduce(m, buffer.data(), host.data(), size, MUSTER_INT8, MUSTER_SUM));
  REQUIRE(host == string(size, char(2 * world.size())));

  stream.fill(buffer, 99);
  muster::check(muster_allreduce(m, host.data(), buffer.data(), size, MUSTER_INT8, MUSTER_MAX));
  REQUIRE(stream.leaves(buffer, 2 * world.size()));

  stream.fill(buffer, 3);
  const muster::Request sending = world.isend(buffer, next_rank(world));
  REQUIRE(world.recv_into(host, previous_rank(world)) == size && sending.wait() == size);
  REQUIRE(host == string(size, 3));

  stream.fill(buffer, 99);
  const muster::Request receiving = world.irecv(buffer, previous_rank(world));
  world.send(host, next_rank(world));
  REQUIRE(receiving.wait() == size && stream.leaves(buffer, 3));
}

// The first broadcast goes through the agents, and the others over links. Each size is used more
// than once, because pinning memory for the first use may itself wait for the GPU.
void cuda_streams(const Group &world) {
  SlowStream stream;
  for (const Memory memory : {Memory::device, Memory::pool}) {
    for (const size_t size : {size_t{12}, 5 * kMiB}) {
      Buffer buffer(memory, string(size, '?'));
      check_pending_work(world, stream, buffer);
    }
  }
}

// For the stand-in, on which a stream does nothing until it is waited for.
void cuda_later_work(const Group &world) {
  SlowStream stream;
  Buffer message(Memory::device, "1234");
  Buffer other(Memory::device, "5678");
  const muster::Request receiving = world.irecv(message, previous_rank(world));
  stream.fill(other, 0);
  world.send(string("abcd"), next_rank(world));
  REQUIRE(receiving.wait() == 4 && message.contents() == "abcd");
  REQUIRE(other.contents() == "5678");
}

// Needs the stand-in driver, which counts allocations of pinned memory.
void cuda_pinned_reuse(const Group &world) {
  Buffer buffer(Memory::device, string(9 * kMiB, 0));
  const auto cycle = [&] {
    for (size_t size = 9; size <= buffer.size(); size *= 2) {
      world.allreduce(std::span(buffer.data(), size));
    }
    return driver("stand_in_pinned_allocations");
  };
  const int after_first_cycle = cycle();
  REQUIRE(after_first_cycle > 0 && cycle() == after_first_cycle);
}

// For the stand-in, which gives the program the address of the block that libmuster had.
void cuda_reset(const Group &world) {
  const auto copy_to_host = [&] {
    Buffer in(Memory::device, pattern(kMiB, 1));
    string out(kMiB, '?');
    muster::check(
        muster_allreduce(world.handle(), in.data(), out.data(), kMiB, MUSTER_INT8, MUSTER_MAX));
    REQUIRE(is_pattern(out, 1));
  };
  copy_to_host();
  REQUIRE(driver("cuDevicePrimaryCtxReset_v2", 0) == 0);
  constexpr unsigned kPortable = 1;
  char *own = nullptr;
  in_context("cuMemHostAlloc", &own, kMiB, kPortable);
  std::memset(own, '!', kMiB);
  copy_to_host();
  REQUIRE(string(own, kMiB) == string(kMiB, '!'));
}

// For one rank, whose buffer is shorter than it says.
void cuda_error(const Group &world) {
  Buffer in(world, "1234");
  string out(64, '?');
  REQUIRE(muster_allreduce(world.handle(), in.data(), out.data(), out.size(), MUSTER_INT8,
                           MUSTER_SUM) == MUSTER_ERR_CUDA);
  REQUIRE(error_mentions("cuMemcpyDtoHAsync_v2 failed: invalid argument"));
}

const Register cuda_cases{
    {"has-gpu", has_gpu},
    {"cuda-collectives", cuda_collectives},
    {"cuda-channels", cuda_channels},
    {"cuda-streams", cuda_streams},
    {"cuda-later-work", cuda_later_work},
    {"cuda-pinned-reuse", cuda_pinned_reuse},
    {"cuda-reset", cuda_reset},
    {"cuda-error", cuda_error},
};

}  // namespace
}  // namespace cases
