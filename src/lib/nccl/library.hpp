// The application's own libnccl, found at run time. Calls throw if it is missing or says no.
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

// The bytes of an ncclConfig_t of any release. None for null.
Bytes copy_config(const void *config);

struct InitArguments {
  uint32_t rank = 0;
  uint32_t size = 0;
  // One after another.
  Bytes ids;
  Bytes config;
};

// Starts on a communicator for the thread's CUDA device, and says whether it is ready. Unless it is
// of the non-blocking kind, this waits for the other ranks. `comm` may be set even if this throws.
bool begin_init(InitArguments &arguments, ncclComm *&comm);
bool is_ready(ncclComm *comm);

// The thread that called begin_init() must call one of these before it ends: the first once the
// communicator is ready, or the second at any time. In NCCL 2.19 to 2.25 a non-blocking
// communicator points into that thread's storage until its first use, and before 2.19 only that
// thread can abort the init.
void finish_init(ncclComm *comm);
void abort(ncclComm *comm) noexcept;

}  // namespace muster::nccl
