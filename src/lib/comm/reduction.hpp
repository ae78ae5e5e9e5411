// Element-wise arithmetic on buffers: a built-in type and operation, or the caller's function.
#pragma once

#include "lib/comm/kernels.hpp"

namespace muster::comm {

// The type and operation, or the user's function, as the caller passed them: not validated yet.
struct ReduceOp {
  int type = MUSTER_UINT8;
  int op = MUSTER_MAX;

  struct UserFunction {
    size_t element_size;
    muster_combine_t combine;
    void *context;
  };
  const UserFunction *user = nullptr;
};

class Reduction {
 public:
  // Throws MUSTER_ERR_ARGUMENT if `reduce_op` is invalid.
  explicit Reduction(const ReduceOp &reduce_op = {});

  size_t element_size() const { return element_size_; }

  // out[i] = a[i] op b[i], as for a Kernel, but `size` is in bytes. For averages, see Average.
  void combine(char *out, const char *a, const char *b, size_t size) const;

 private:
  void combine_user(char *out, const char *a, const char *b, size_t size) const;

  ReduceOp reduce_op_;
  size_t element_size_;
  const TypeKernels *kernels_ = nullptr;
};

// "float32", "sum"; "unknown" for a number that is out of range.
View name_of_type(uint32_t type);
View name_of_op(uint32_t op);

}  // namespace muster::comm
