// A STAND-IN for NCCL that can sum a few integers, for nccl_cases. Ranks meet in a file in memory
// that the first id names. As in NCCL, init waits for ever for a missing rank, and fails if two
// ranks have the same NCCL_HOSTID.
#include <cuda_runtime.h>
#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kMostRanks = 8;
constexpr size_t kMostCount = 16384;

struct Shared {
  std::atomic<int> arrivals;
  char hosts[kMostRanks][32];
  int values[kMostRanks][kMostCount];
};

}  // namespace

struct ncclComm {
  Shared *shared;
  int size;
  int rank;
  int barriers = 0;

  void arrive() {
    ++barriers;
    ++shared->arrivals;
  }

  bool all_arrived() const { return shared->arrivals >= barriers * size; }

  void await_others() const {
    while (!all_arrived()) std::this_thread::yield();
  }

  ncclResult_t state() const {
    if (!all_arrived()) return ncclInProgress;
    const std::set<std::string> hosts(shared->hosts, shared->hosts + size);
    return hosts.size() == static_cast<size_t>(size) ? ncclSuccess : ncclInvalidUsage;
  }
};

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage ? "invalid usage" : "another error";
}

const char *ncclGetLastError(ncclComm_t /*comm*/) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  const int file = memfd_create("stand-in-nccl", MFD_CLOEXEC);
  if (ftruncate(file, sizeof(Shared)) != 0) return ncclSystemError;
  *id = {};
  std::snprintf(id->internal, sizeof id->internal, "/proc/%d/fd/%d", getpid(), file);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int id_count,
                                      ncclUniqueId *ids, ncclConfig_t *config) {
  if (size > kMostRanks || id_count < 1 || id_count > size) return ncclInvalidArgument;
  const int file = open(ids[0].internal, O_RDWR);
  void *memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED) return ncclRemoteError;
  ncclComm &made = *(*comm = new ncclComm{static_cast<Shared *>(memory), size, rank});
  const char *host = std::getenv("NCCL_HOSTID");
  std::snprintf(made.shared->hosts[rank], sizeof made.shared->hosts[rank], "%s", host ? host : "");
  made.arrive();
  if (config == nullptr || config->blocking != 0) made.await_others();
  return made.state();
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank) {
  return ncclCommInitRankScalable(comm, size, rank, 1, &id, nullptr);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
  *state = comm->state();
  return ncclSuccess;
}

ncclResult_t ncclCommCount(const ncclComm_t comm, int *count) {
  *count = comm->size;
  return comm->state() == ncclSuccess ? ncclSuccess : ncclInvalidArgument;
}

ncclResult_t ncclCommUserRank(const ncclComm_t comm, int *rank) {
  *rank = comm->rank;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *in, void *out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t /*stream*/) {
  if (type != ncclInt32 || op != ncclSum || count > kMostCount) return ncclInvalidArgument;
  cudaMemcpy(comm->shared->values[comm->rank], in, count * sizeof(int), cudaMemcpyDeviceToHost);
  comm->arrive();
  comm->await_others();
  std::vector<int> sums(count);
  for (int rank = 0; rank < comm->size; ++rank) {
    for (size_t at = 0; at < count; ++at) sums[at] += comm->shared->values[rank][at];
  }
  comm->arrive();
  comm->await_others();
  cudaMemcpy(out, sums.data(), count * sizeof(int), cudaMemcpyHostToDevice);
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  munmap(comm->shared, sizeof(Shared));
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) { return ncclCommDestroy(comm); }
