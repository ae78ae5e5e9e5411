// The cases for CUDA buffers. They load libcuda.so.1 themselves: the real one, or the stand-in.
#include <dlfcn.h>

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
void in_context(const char *name, Arguments... arguments) {
  void *context = nullptr;
  REQUIRE(driver("cuInit", 0U) == 0 && driver("cuDevicePrimaryCtxRetain", &context, 0) == 0);
  REQUIRE(driver("cuCtxPushCurrent_v2", context) == 0);
  REQUIRE(driver(name, arguments...) == 0);
  REQUIRE(driver("cuCtxPopCurrent_v2", &context) == 0);
}

// Rank 0's is ordinary device memory, rank 1's from a pool, rank 2's on the host, and so on.
class Buffer {
 public:
  Buffer(const Group &group, string bytes) : host_(std::move(bytes)) {
    if (group.rank() % 3 == 0) in_context("cuMemAlloc_v2", &device_, host_.size());
    if (group.rank() % 3 == 1) in_context("cuMemAllocAsync", &device_, host_.size(), nullptr);
    if (device_ != nullptr) in_context("cuMemcpyHtoD_v2", device_, host_.data(), host_.size());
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
  if (world.rank() != 0) return;
  Buffer all(world, string(world.size(), '?'));
  REQUIRE(muster_allgather(m, "x", 1, all.data()) == MUSTER_ERR_UNSUPPORTED);
}

// The first message is set aside on the way to the second.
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

// For one rank, whose buffer is shorter than it says.
void cuda_error(const Group &world) {
  Buffer in(world, "1234");
  string out(kMiB * 3, '?');
  REQUIRE(muster_allreduce(world.handle(), in.data(), out.data(), out.size(), MUSTER_INT8,
                           MUSTER_SUM) == MUSTER_ERR_CUDA);
  REQUIRE(error_mentions("cuMemcpyDtoHAsync_v2 failed: invalid argument"));
}

const Enrol cuda_cases{
    {"has-gpu", has_gpu},
    {"cuda-collectives", cuda_collectives},
    {"cuda-channels", cuda_channels},
    {"cuda-error", cuda_error},
};

}  // namespace
}  // namespace cases
