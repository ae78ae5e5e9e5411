// The application's own libnccl, found at run time. Calls throw if it is missing or returns an
// error.
#pragma once

#include "util/types.hpp"

struct ncclComm;

namespace muster::nccl {

inline constexpr size_t kIdSize = 128;

// "2.28.9 in /usr/lib/libnccl.so.2".
std::string describe_library();

// Starts a bootstrap root in this process, and returns its id.
Bytes make_id();

bool takes_several_ids();

// A copy of an ncclConfig_t of any NCCL release. Empty if `config` is null.
Bytes copy_config(const void *config);

struct InitArguments {
  uint32_t rank = 0;
  uint32_t size = 0;
  // The unique ids, concatenated.
  Bytes ids;
  Bytes config;
};

// Starts to make a communicator on the thread's CUDA device, and returns whether it is ready.
// Unless the configuration is non-blocking, this waits for the other ranks. `comm` may be set even
// if this throws.
bool begin_init(InitArguments &arguments, ncclComm *&comm);
bool is_ready(ncclComm *comm);

// The thread that called begin_init() must call one of these two before it exits: finish_init()
// once the communicator is ready, or abort() at any time. In NCCL 2.19 to 2.25 a non-blocking
// communicator points into that thread's storage until its first use, and before 2.19 only that
// thread can abort the init.
void finish_init(ncclComm *comm);
void abort(ncclComm *comm) noexcept;

}  // namespace muster::nccl
