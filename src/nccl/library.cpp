#include "nccl/library.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "base/failure.hpp"

// Weak references also find an NCCL that the program has linked statically. An id must come from
// the very library that will use it.
extern "C" {
__attribute__((weak)) int ncclGetUniqueId(void *id);
__attribute__((weak)) const char *ncclGetErrorString(int result);
}

namespace muster::client {
namespace {

struct Nccl {
  decltype(&ncclGetUniqueId) get_unique_id;
  decltype(&ncclGetErrorString) error_string;
};

Nccl symbols_in(void *library) {
  return {reinterpret_cast<decltype(&ncclGetUniqueId)>(::dlsym(library, "ncclGetUniqueId")),
          reinterpret_cast<decltype(&ncclGetErrorString)>(::dlsym(library, "ncclGetErrorString"))};
}

// Never unloaded: the root of each id is a thread that runs its code.
Nccl find_nccl() {
  constexpr const char *kSoname = "libnccl.so.2";
  if (&ncclGetUniqueId != nullptr) return {ncclGetUniqueId, ncclGetErrorString};
  void *library = ::dlopen(kSoname, RTLD_LAZY | RTLD_NOLOAD);
  const char *chosen = std::getenv("MUSTER_NCCL_LIBRARY");
  const char *path = chosen != nullptr && *chosen != '\0' ? chosen : kSoname;
  if (library == nullptr) library = ::dlopen(path, RTLD_LAZY | RTLD_NODELETE);
  if (library == nullptr) {
    fail(MUSTER_ERR_NCCL,
         "cannot load NCCL ({}); link it, put it in LD_LIBRARY_PATH, or set MUSTER_NCCL_LIBRARY",
         printable(::dlerror()));
  }
  const Nccl nccl = symbols_in(library);
  if (nccl.get_unique_id == nullptr) fail(MUSTER_ERR_NCCL, "{} is not NCCL", quote(path));
  return nccl;
}

}  // namespace

Bytes make_nccl_id() {
  static const Nccl nccl = find_nccl();
  Bytes id(kNcclIdSize, '\0');
  if (const int result = nccl.get_unique_id(id.data()); result != 0) {
    fail(MUSTER_ERR_NCCL, "ncclGetUniqueId failed: {}",
         nccl.error_string == nullptr ? std::to_string(result) : nccl.error_string(result));
  }
  return id;
}

}  // namespace muster::client
