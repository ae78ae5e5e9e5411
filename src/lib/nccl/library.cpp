#include "lib/nccl/library.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "util/error.hpp"
#include "util/limits.hpp"
#include "util/log.hpp"

struct NcclId {
  std::array<char, muster::nccl::kIdSize> bytes;
};

// Weak references also find an NCCL that the program has linked statically. An id must come from
// the very library that will use it.
extern "C" {
[[gnu::weak]] int ncclGetVersion(int *version);
[[gnu::weak]] int ncclGetUniqueId(void *id);
[[gnu::weak]] const char *ncclGetErrorString(int result);
[[gnu::weak]] const char *ncclGetLastError(ncclComm *comm);
[[gnu::weak]] int ncclCommInitRank(ncclComm **comm, int size, NcclId id, int rank);
[[gnu::weak]] int ncclCommInitRankConfig(ncclComm **comm, int size, NcclId id, int rank,
                                         void *config);
[[gnu::weak]] int ncclCommInitRankScalable(ncclComm **comm, int size, int rank, int id_count,
                                           void *ids, void *config);
[[gnu::weak]] int ncclCommGetAsyncError(ncclComm *comm, int *result);
[[gnu::weak]] int ncclCommCount(ncclComm *comm, int *count);
[[gnu::weak]] int ncclCommAbort(ncclComm *comm);
}

namespace muster::nccl {
namespace {

constexpr int kSuccess = 0;
constexpr int kInProgress = 7;

// Null if the program has NCCL linked in. The library is never unloaded, because each id's
// bootstrap root is a thread that runs the library's code.
void *load() {
  constexpr const char *kSoname = "libnccl.so.2";
  if (&ncclGetUniqueId != nullptr) return nullptr;
  void *library = ::dlopen(kSoname, RTLD_LAZY | RTLD_NOLOAD);
  const char *chosen = std::getenv("MUSTER_NCCL_LIBRARY");
  const char *path = chosen != nullptr && *chosen != '\0' ? chosen : kSoname;
  if (library == nullptr) library = ::dlopen(path, RTLD_LAZY | RTLD_NODELETE);
  if (library == nullptr) {
    fail(MUSTER_ERR_NCCL,
         "cannot load NCCL ({}); link it, put it in LD_LIBRARY_PATH, or set MUSTER_NCCL_LIBRARY",
         printable(::dlerror()));
  }
  if (::dlsym(library, "ncclGetUniqueId") == nullptr) {
    fail(MUSTER_ERR_NCCL, "{} is not NCCL", quote(path));
  }
  return library;
}

// Null if this release lacks the function.
template <class Function>
Function *find(Function *linked, const char *name) {
  static void *const library = load();
  return library == nullptr ? linked : reinterpret_cast<Function *>(::dlsym(library, name));
}

template <class Function>
Function *need(Function *linked, const char *name) {
  Function *found = find(linked, name);
  if (found == nullptr) fail(MUSTER_ERR_NCCL, "this NCCL is too old: it has no {}", name);
  return found;
}

#define OPTIONAL(function) find(&(function), #function)
#define REQUIRED(function) need(&(function), #function)

// True for ncclSuccess, false for ncclInProgress. Throws for any other result.
bool finished(int result, View action) {
  if (result == kSuccess || result == kInProgress) return result == kSuccess;
  std::string why = REQUIRED(ncclGetErrorString)(result);
  if (const auto last_error = OPTIONAL(ncclGetLastError)) {
    const View detail = trim(last_error(nullptr));
    if (!detail.empty()) why += ": " + printable(detail);
  }
  fail(MUSTER_ERR_NCCL, "{} failed: {}", action, why);
}

int call_init(InitArguments &arguments, ncclComm *&comm) {
  const auto rank = static_cast<int>(arguments.rank);
  const auto size = static_cast<int>(arguments.size);
  const auto id_count = static_cast<int>(arguments.ids.size() / kIdSize);
  void *config = arguments.config.empty() ? nullptr : arguments.config.data();
  if (id_count > 1 || takes_several_ids()) {
    return REQUIRED(ncclCommInitRankScalable)(&comm, size, rank, id_count, arguments.ids.data(),
                                              config);
  }
  NcclId id{};
  arguments.ids.copy(id.bytes.data(), kIdSize);
  if (config != nullptr) return REQUIRED(ncclCommInitRankConfig)(&comm, size, id, rank, config);
  return REQUIRED(ncclCommInitRank)(&comm, size, id, rank);
}

}  // namespace

std::string describe_library() {
  const auto get_version = REQUIRED(ncclGetVersion);
  int code = 0;
  finished(get_version(&code), "ncclGetVersion");
  // The minor number has had two digits since 2.9.
  const int major_unit = code < 10000 ? 1000 : 10000;
  Dl_info place{"the program", nullptr, nullptr, nullptr};
  ::dladdr(reinterpret_cast<void *>(get_version), &place);
  return str_format("{}.{}.{} in {}", code / major_unit, code % major_unit / 100, code % 100,
                    printable(place.dli_fname));
}

Bytes make_id() {
  Bytes id(kIdSize, '\0');
  finished(REQUIRED(ncclGetUniqueId)(id.data()), "ncclGetUniqueId");
  return id;
}

bool takes_several_ids() { return OPTIONAL(ncclCommInitRankScalable) != nullptr; }

// In every NCCL release, ncclConfig_t starts with its own size.
Bytes copy_config(const void *config) {
  if (config == nullptr) return {};
  size_t size = 0;
  std::memcpy(&size, config, sizeof size);
  if (size <= sizeof size || size > 4 * limits::kKiB) {
    fail(MUSTER_ERR_ARGUMENT, "the ncclConfig_t was not set to NCCL_CONFIG_INITIALIZER");
  }
  return {static_cast<const char *>(config), size};
}

bool begin_init(InitArguments &arguments, ncclComm *&comm) {
  return finished(call_init(arguments, comm), "NCCL init");
}

bool is_ready(ncclComm *comm) {
  int state = kSuccess;
  finished(REQUIRED(ncclCommGetAsyncError)(comm, &state), "ncclCommGetAsyncError");
  return finished(state, "NCCL init");
}

// Any use of the communicator would do, and this one costs nothing.
void finish_init(ncclComm *comm) {
  int count = 0;
  finished(REQUIRED(ncclCommCount)(comm, &count), "NCCL init");
}

void abort(ncclComm *comm) noexcept {
  log_if_fails("abort an NCCL communicator", [&] { REQUIRED(ncclCommAbort)(comm); });
}

}  // namespace muster::nccl
