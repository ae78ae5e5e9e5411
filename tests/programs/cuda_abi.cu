// Compiles only if what src/lib/cuda/driver.hpp says of the driver agrees with the real cuda.h.
#include <cuda.h>

#include <string_view>
#include <type_traits>

#include "lib/cuda/driver.hpp"

namespace muster::cuda {

static_assert(kErrorNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(kErrorNotFound == CUDA_ERROR_NOT_FOUND);
static_assert(kAttributeContext == CU_POINTER_ATTRIBUTE_CONTEXT);
static_assert(kAttributeMemoryType == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
static_assert(kAttributeBufferId == CU_POINTER_ATTRIBUTE_BUFFER_ID);
static_assert(kAttributeDevice == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(kHostMemory == CU_MEMORYTYPE_HOST);
static_assert(kDeviceMemory == CU_MEMORYTYPE_DEVICE);
static_assert(kPortableAllocation == CU_MEMHOSTALLOC_PORTABLE);
static_assert(kUntimedEvent == CU_EVENT_DISABLE_TIMING);

// A type with `int` in place of each enum of that size.
template <class T>
struct Plain {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T>
requires std::is_enum_v<T>
struct Plain<T *> {
  static_assert(sizeof(T) == sizeof(int));
  using Type = int *;
};
template <class... Parameters>
struct Plain<CUresult(Parameters...)> {
  static_assert(sizeof(CUresult) == sizeof(int));
  using Type = void(typename Plain<Parameters>::Type...);
};

#define EXPANDED(name) #name

// cuda.h defines the name of a function that has been superseded as a macro for its successor.
#define CHECK_FUNCTION(member, symbol, ...)                                       \
  static_assert(std::is_same_v<Plain<decltype(symbol)>::Type, void(__VA_ARGS__)>, \
                #symbol " has other parameters");                                 \
  static_assert(std::string_view(#symbol) == EXPANDED(symbol), #symbol " is superseded");
MUSTER_CUDA_FUNCTIONS(CHECK_FUNCTION)

}  // namespace muster::cuda
