// Makes an NCCL communicator, and sums a vector across the ranks' GPUs.
//
//   nvcc nccl_sum.cu -o nccl_sum $(pkg-config --cflags --libs muster) -lnccl
//   srun --mpi=muster -N2 --ntasks-per-node=8 --gpus-per-node=8 ./nccl_sum
#include <cuda_runtime.h>
#include <muster/nccl.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

static void stop(const char *why) {
  std::fprintf(stderr, "nccl_sum: %s\n", why);
  std::exit(1);
}

static void check(int result) {
  if (result != MUSTER_OK) stop(muster_last_error());
}

static void check(cudaError_t result) {
  if (result != cudaSuccess) stop(cudaGetErrorString(result));
}

static void check(ncclResult_t result) {
  if (result != ncclSuccess) stop(ncclGetErrorString(result));
}

constexpr int kBlocks = 64;
constexpr int kThreads = 256;
constexpr int kCount = kBlocks * kThreads;

__global__ void fill(int *vector, int rank) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  vector[at] = at + rank;
}

int main() {
  muster_t *world = nullptr;
  check(muster_init(&world));
  const int rank = muster_rank(world);
  const int size = muster_size(world);

  // This also picks the task's GPU, so it comes before any other use of CUDA.
  ncclComm_t comm = nullptr;
  check(muster_nccl_comm_init(world, &comm));

  int *vector = nullptr;
  check(cudaMalloc(&vector, kCount * sizeof *vector));
  fill<<<kBlocks, kThreads>>>(vector, rank);
  check(cudaGetLastError());
  check(ncclAllReduce(vector, vector, kCount, ncclInt, ncclSum, comm, nullptr));

  std::vector<int> sums(kCount);
  check(cudaMemcpy(sums.data(), vector, kCount * sizeof *vector, cudaMemcpyDeviceToHost));
  for (int at = 0; at < kCount; at++) {
    if (sums[at] != at * size + size * (size - 1) / 2) stop("a sum is wrong");
  }
  std::printf("rank %d of %d has the right sums\n", rank, size);

  check(cudaFree(vector));
  check(ncclCommDestroy(comm));
  check(muster_finalize(world));
}
