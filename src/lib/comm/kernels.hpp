// The loops of the built-in reductions, compiled once for each instruction set.
//
// Every set gives the same bits, so ranks on different processors agree. To that end a result that
// is NaN is always the same NaN. The kernels must run under a DefaultFloatMode.
#pragma once

#include <muster/muster.h>

#include <array>
#include <cstring>
#include <span>

#include "util/types.hpp"

namespace muster::comm {

inline constexpr size_t kTypeCount = MUSTER_BFLOAT16 + 1;

// out[i] = a[i] op b[i]. No buffer needs alignment. `out` may equal an input, but not overlap one.
using Kernel = void (*)(char *out, const char *a, const char *b, size_t count);

using Convert = void (*)(char *out, const char *in, size_t count);
using Divide = void (*)(char *out, const char *in, size_t count, uint32_t divisor);

struct TypeKernels {
  // For sum, product, min and max.
  std::array<Kernel, MUSTER_MAX + 1> combine;
  // For floats. A 16-bit float's input is float32.
  Divide divide = nullptr;
  // For float32 and float64.
  bool (*all_finite)(const char *values, size_t count) = nullptr;
  // For 16-bit floats: to and from float32.
  Convert widen = nullptr;
  Convert narrow = nullptr;
};

struct KernelSet {
  View name;
  std::array<TypeKernels, kTypeCount> types;
};

// The kernel sets that this processor can run, the fastest last.
std::span<const KernelSet> usable_kernel_sets();

// Read and write element `at` of a buffer of any alignment.
template <class T>
[[gnu::always_inline]] inline T load(const char *values, size_t at) {
  T value;
  std::memcpy(&value, values + at * sizeof value, sizeof value);
  return value;
}

template <class T>
[[gnu::always_inline]] inline void store(char *values, size_t at, T value) {
  std::memcpy(values + at * sizeof value, &value, sizeof value);
}

}  // namespace muster::comm
