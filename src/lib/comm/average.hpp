// The arithmetic of an average, whose sum may not fit the type though the mean does. No I/O.
//
// Integers and 16-bit floats are widened, and added in the wider type. Sums of bfloat16, float32
// and float64 can still overflow. A sum that comes out finite is correct. The other sums are
// computed again from terms that have been scaled down by a power of two. Scaling all sums would
// lose the digits of tiny values.
#pragma once

#include "lib/comm/reduction.hpp"

namespace muster::comm {

// Sizes are counts of elements. No buffer needs alignment.
class Average {
 public:
  // `type` is a valid muster_type_t.
  Average(int type, uint32_t ranks);

  size_t value_size() const { return value_size_; }
  size_t sum_size() const { return sum_size_; }
  bool widens() const { return sum_size_ != value_size_; }
  bool can_overflow() const;

  // The reduction that adds the ranks' terms into sums.
  const Reduction &addition() const { return addition_; }

  // Converts values to the sum type. Call it only if widens(): otherwise the values are the terms.
  void widen(char *terms, const char *values, size_t count) const;

  // Returns how many means it wrote: `count`, or fewer if it stopped ahead of a sum that is not
  // finite. Every rank with the same sums stops at the same element. Unless widens(), `means` may
  // equal `sums`.
  size_t divide(char *means, const char *sums, size_t count) const;

  // For the elements that divide() left. scale_down() makes terms whose sums cannot overflow.
  // divide_scaled() takes each mean from `sums` if that sum is finite, and else from `scaled_sums`.
  void scale_down(char *terms, const char *values, size_t count) const;
  void divide_scaled(char *means, const char *sums, char *scaled_sums, size_t count) const;

  // How an integer type is added in a wider one.
  struct Widening;

 private:
  int sum_type() const;

  int type_;
  uint32_t ranks_;
  // Null for floats.
  const Widening *widening_;
  size_t value_size_;
  Reduction addition_;
  size_t sum_size_;
};

}  // namespace muster::comm
