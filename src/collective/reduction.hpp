// Element-wise arithmetic on buffers.
#pragma once

#include <muster/muster.h>

#include <string>

namespace muster::collective {

struct Reduction {
  size_t element_size;
  // total[i] = total[i] op more[i]. The buffers need no alignment, and must not overlap.
  void (*combine)(char *total, const char *more, size_t count);
};

// Throws for an unknown type or operation.
Reduction reduction_for(int type, int op);

// "sum of float32".
std::string describe_reduction(int type, int op);

}  // namespace muster::collective
