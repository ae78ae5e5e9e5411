// allreduce BYTES...: times a float32 sum, built WITH_MUSTER, WITH_MPI or WITH_GLOO.
//
// Each repetition starts from the library's own barrier, and takes as long as its slowest rank.
// Rank 0 prints BYTES=MICROSECONDS, the median, for each size.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#if defined WITH_MUSTER
#include <muster/muster.hpp>

class Library {
 public:
  int rank() const { return world_.rank(); }
  int size() const { return world_.size(); }
  void barrier() { world_.barrier(); }
  void sum(float *in, float *out, size_t count) {
    muster::check(muster_allreduce(world_.handle(), in, out, count, MUSTER_FLOAT32, MUSTER_SUM));
  }
  void keep_greatest(std::vector<double> &values) { world_.allreduce(values, MUSTER_MAX); }

 private:
  muster::Group world_ = muster::Group::world();
};

#elif defined WITH_MPI
#include <mpi.h>

class Library {
 public:
  Library() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  ~Library() { MPI_Finalize(); }

  int rank() const { return rank_; }
  int size() const { return size_; }
  void barrier() { MPI_Barrier(MPI_COMM_WORLD); }
  void sum(float *in, float *out, size_t count) {
    MPI_Allreduce(in, out, int(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  }
  void keep_greatest(std::vector<double> &values) {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), int(values.size()), MPI_DOUBLE, MPI_MAX,
                  MPI_COMM_WORLD);
  }

 private:
  int rank_ = 0;
  int size_ = 0;
};

#else
#include <gloo/allreduce.h>
#include <gloo/barrier.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>

// The ranks meet in the empty folder GLOO_STORE. With GLOO_BCUBE set, that replaces the ring.
class Library {
 public:
  Library() {
    gloo::rendezvous::FileStore store(std::getenv("GLOO_STORE"));
    auto device = gloo::transport::tcp::CreateDevice({});
    context_->connectFullMesh(store, device);
  }
  ~Library() { barrier(); }

  int rank() const { return context_->rank; }
  int size() const { return context_->size; }
  void barrier() {
    gloo::BarrierOptions options(context_);
    gloo::barrier(options);
  }
  void sum(float *in, float *out, size_t count) { reduce(in, out, count, gloo::sum<float>); }
  void keep_greatest(std::vector<double> &values) {
    std::vector<double> mine = values;
    reduce(mine.data(), values.data(), values.size(), gloo::max<double>);
  }

 private:
  template <class T>
  void reduce(T *in, T *out, size_t count, void (*op)(void *, const void *, const void *, size_t)) {
    gloo::AllreduceOptions options(context_);
    if (bcube_) options.setAlgorithm(gloo::AllreduceOptions::Algorithm::BCUBE);
    options.setInput(in, count);
    options.setOutput(out, count);
    options.setReduceFunction(op);
    gloo::allreduce(options);
  }

  bool bcube_ = std::getenv("GLOO_BCUBE") != nullptr;
  std::shared_ptr<gloo::rendezvous::Context> context_ = std::make_shared<gloo::rendezvous::Context>(
      std::stoi(std::getenv("SLURM_PROCID")), std::stoi(std::getenv("SLURM_NTASKS")));
};
#endif

static void time_sum(Library &library, size_t bytes) {
  using Clock = std::chrono::steady_clock;
  std::vector<float> in(bytes / sizeof(float));
  std::vector<float> out(in.size());
  for (size_t at = 0; at < in.size(); ++at) in[at] = float(library.rank() + at % 7);
  std::vector<double> times(bytes < (1 << 20) ? 101 : 9);
  for (int repetition = -2; repetition < int(times.size()); ++repetition) {
    library.barrier();
    const Clock::time_point start = Clock::now();
    library.sum(in.data(), out.data(), in.size());
    const std::chrono::duration<double, std::micro> took = Clock::now() - start;
    if (repetition >= 0) times[repetition] = took.count();
  }
  const size_t ranks = library.size();
  for (size_t at = 0; at < out.size(); ++at) {
    const size_t expected = ranks * (ranks - 1) / 2 + ranks * (at % 7);
    if (out[at] != float(expected)) throw std::runtime_error("a sum is wrong");
  }
  library.keep_greatest(times);
  std::sort(times.begin(), times.end());
  if (library.rank() == 0) std::printf("%zu=%.3f\n", bytes, times[times.size() / 2]);
}

int main(int count, char **arguments) try {
  Library library;
  for (int at = 1; at < count; ++at) time_sum(library, std::stoul(arguments[at]));
} catch (const std::exception &error) {
  std::fprintf(stderr, "allreduce: %s\n", error.what());
  return 1;
}
