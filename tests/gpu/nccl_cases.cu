// nccl_cases CASE: every rank checks or times one use of muster with CUDA and NCCL, and prints
// "ok". There are no kernels, so that the stand-ins can run it.
#include <cuda_runtime.h>
#include <muster/nccl.h>
#include <nccl.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

namespace {

muster_t *world = nullptr;

// Ends the whole step, so that no rank waits for the one that failed.
[[noreturn]] void stop(int line, const std::string &why) {
  std::fprintf(stderr, "nccl_cases.cu:%d: %s\n", line, why.c_str());
  muster_abort(world, 1, "a check failed");
  std::exit(1);
}

void check(int line, bool holds) {
  if (!holds) stop(line, std::string("not true; muster's last error: ") + muster_last_error());
}

void check(int line, int result) {
  if (result != MUSTER_OK) stop(line, muster_last_error());
}

void check(int line, cudaError_t result) {
  if (result != cudaSuccess) stop(line, cudaGetErrorString(result));
}

void check(int line, ncclResult_t result) {
  if (result == ncclSuccess) return;
  stop(line, std::string(ncclGetErrorString(result)) + ": " + ncclGetLastError(nullptr));
}

#define CHECK(result) check(__LINE__, result)

class DeviceInts {
 public:
  explicit DeviceInts(const std::vector<int> &values) : count_(values.size()) {
    CHECK(cudaMalloc(&data_, count_ * sizeof(int)));
    upload(values.data());
  }
  DeviceInts(const DeviceInts &) = delete;
  ~DeviceInts() { CHECK(cudaFree(data_)); }

  int *data() const { return data_; }

  // A copy from pageable memory may return before the GPU has the data.
  void upload(const int *values) const {
    CHECK(cudaMemcpy(data_, values, count_ * sizeof(int), cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
  }

  void download(int *values) const {
    CHECK(cudaMemcpy(values, data_, count_ * sizeof(int), cudaMemcpyDeviceToHost));
  }

  std::vector<int> values() const {
    std::vector<int> values(count_);
    download(values.data());
    return values;
  }

 private:
  size_t count_;
  int *data_ = nullptr;
};

// ---- Communicators ----

// On a non-blocking communicator a call may return before its work is queued.
ncclResult_t outcome(ncclComm_t comm, ncclResult_t result) {
  while (result == ncclInProgress) {
    std::this_thread::yield();
    CHECK(ncclCommGetAsyncError(comm, &result));
  }
  return result;
}

// NCCL's sum must equal muster's own over the same group, which shows that it has the same members.
void check_sum(muster_t *group, ncclComm_t comm, size_t count = 10000) {
  int size = 0;
  int rank = 0;
  CHECK(ncclCommCount(comm, &size));
  CHECK(ncclCommUserRank(comm, &rank));
  CHECK(size == muster_size(group) && rank == muster_rank(group));

  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 1 << muster_rank(world));
  const DeviceInts vector(values);
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(outcome(
      comm, ncclAllReduce(vector.data(), vector.data(), count, ncclInt32, ncclSum, comm, stream)));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(muster_allreduce(group, values.data(), values.data(), count, MUSTER_INT32, MUSTER_SUM));
  CHECK(vector.values() == values);
}

void check_and_destroy(muster_t *group, ncclComm_t comm) {
  check_sum(group, comm);
  const ncclResult_t result = ncclCommDestroy(comm);
  if (result != ncclInProgress) CHECK(result);
}

int init_non_blocking(muster_t *group, ncclComm_t *comm) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  return muster_nccl_comm_init_config(group, comm, &config);
}

// The second needs ids of its own, and starts a thread that may get the first one's storage.
void make_two(int (*init)(muster_t *, ncclComm_t *)) {
  ncclComm_t first = nullptr;
  ncclComm_t second = nullptr;
  CHECK(init(world, &first));
  CHECK(init(world, &second));
  check_and_destroy(world, first);
  check_and_destroy(world, second);
}

void own_init() {
  ncclUniqueId id;
  ncclComm_t comm = nullptr;
  CHECK(cudaSetDevice(0));
  CHECK(muster_nccl_unique_id(world, &id));
  CHECK(ncclCommInitRank(&comm, muster_size(world), id, muster_rank(world)));
  check_and_destroy(world, comm);
}

// The even and the odd ranks, each numbered backwards.
void subgroups() {
  muster_t *half = nullptr;
  ncclComm_t of_half = nullptr;
  ncclComm_t of_world = nullptr;
  CHECK(muster_split(world, muster_rank(world) % 2, -muster_rank(world), &half));
  CHECK(muster_nccl_comm_init(half, &of_half));
  CHECK(muster_nccl_comm_init(world, &of_world));
  check_and_destroy(half, of_half);
  check_and_destroy(world, of_world);
  CHECK(muster_finalize(half));
}

// For ranks that NCCL will not accept.
void refused() {
  ncclComm_t comm = nullptr;
  CHECK(muster_nccl_comm_init(world, &comm) == MUSTER_ERR_NCCL && comm == nullptr);
  CHECK(std::string(muster_last_error()).find("NCCL init failed") != std::string::npos);
  CHECK(muster_barrier(world));
}

// For a step whose last rank dies in NCCL's init.
void survivors() {
  const int last = muster_size(world) - 1;
  muster_t *others = nullptr;
  ncclComm_t comm = nullptr;
  CHECK(muster_split(world, muster_rank(world) == last ? -1 : 0, 0, &others));
  CHECK(init_non_blocking(world, &comm) == MUSTER_ERR_LOST && comm == nullptr);
  CHECK(std::string(muster_last_error()).find("rank " + std::to_string(last)) != std::string::npos);
  CHECK(init_non_blocking(others, &comm));
  check_and_destroy(others, comm);
  CHECK(muster_finalize(others));
}

// ---- Timing ----

// From a barrier until the slowest rank is done.
template <class Action>
double seconds_for(Action action) {
  using Clock = std::chrono::steady_clock;
  CHECK(muster_barrier(world));
  const Clock::time_point start = Clock::now();
  action();
  double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  CHECK(muster_allreduce(world, &seconds, &seconds, 1, MUSTER_FLOAT64, MUSTER_MAX));
  return seconds;
}

template <class Action>
double median_microseconds(Action action) {
  action();
  std::vector<double> seconds(9);
  for (double &each : seconds) each = seconds_for(action);
  std::sort(seconds.begin(), seconds.end());
  return 1e6 * seconds[seconds.size() / 2];
}

// As in torch_checks.py, CUDA has started already. NCCL connects the ranks in the first allreduce.
void time_set_up() {
  const DeviceInts one({1});
  ncclComm_t comm = nullptr;
  const double seconds = seconds_for([&] {
    CHECK(muster_nccl_comm_init(world, &comm));
    CHECK(ncclAllReduce(one.data(), one.data(), 1, ncclInt32, ncclSum, comm, nullptr));
    CHECK(one.values()[0] == muster_size(world));
  });
  check_and_destroy(world, comm);
  if (muster_rank(world) == 0) std::printf("time: %8.1f  muster_nccl_comm_init\n", 1e3 * seconds);
}

// muster's staging, against cudaMemcpy before and after the same allreduce on the host.
void time_staging_of(size_t count) {
  std::vector<int> pageable(count, 1);
  const DeviceInts in(pageable);
  const DeviceInts out(std::vector<int>(count, 0));
  int *pinned = nullptr;
  CHECK(cudaMallocHost(&pinned, count * sizeof(int)));
  const auto sum = [&](const int *from, int *to) {
    CHECK(muster_allreduce(world, from, to, count, MUSTER_INT32, MUSTER_SUM));
  };
  const auto sum_through = [&](int *host) {
    in.download(host);
    sum(host, host);
    out.upload(host);
  };
  const double staged = median_microseconds([&] { sum(in.data(), out.data()); });
  CHECK(out.values() == std::vector<int>(count, muster_size(world)));
  const double by_pageable = median_microseconds([&] { sum_through(pageable.data()); });
  const double by_pinned = median_microseconds([&] { sum_through(pinned); });
  CHECK(cudaFreeHost(pinned));
  if (muster_rank(world) != 0) return;
  std::printf("time: %d x %5zu KiB: muster %8.1f, cudaMemcpy %8.1f, cudaMemcpy to pinned %8.1f\n",
              muster_size(world), count * sizeof(int) / 1024, staged, by_pageable, by_pinned);
}

void time_staging() {
  for (const size_t kib : {4, 1024, 32 * 1024}) time_staging_of(kib * 1024 / sizeof(int));
}

const std::map<std::string, void (*)()> kCases{
    {"blocking", [] { make_two(muster_nccl_comm_init); }},
    {"non-blocking", [] { make_two(init_non_blocking); }},
    {"own-init", own_init},
    {"subgroups", subgroups},
    {"refused", refused},
    {"survivors", survivors},
    {"time-set-up", time_set_up},
    {"time-staging", time_staging},
};

}  // namespace

int main(int count, char **arguments) {
  CHECK(muster_init(&world));
  CHECK(count == 2 && kCases.count(arguments[1]) == 1);
  kCases.at(arguments[1])();
  CHECK(muster_finalize(world));
  std::puts("ok");
}
