// The loops of the built-in reductions, compiled once for each instruction set.
//
// Every set gives the same bits, so ranks on different processors agree. To that end a result that
// is NaN is always the same NaN.
#pragma once

#include <muster/muster.h>

#include <array>
#include <span>

#include "base/types.hpp"

namespace muster::collective {

inline constexpr size_t kTypeCount = MUSTER_BFLOAT16 + 1;

// out[i] = a[i] op b[i]. No buffer needs alignment. `out` may equal an input, but not overlap one.
using Kernel = void (*)(char *out, const char *a, const char *b, size_t count);

struct TypeKernels {
  // For sum, product, min and max.
  std::array<Kernel, MUSTER_MAX + 1> combine;
  void (*divide)(char *values, size_t count, uint32_t divisor);
};

struct KernelSet {
  View name;
  std::array<TypeKernels, kTypeCount> types;
};

// Those that this processor can run, the fastest last.
std::span<const KernelSet> usable_kernel_sets();

}  // namespace muster::collective
