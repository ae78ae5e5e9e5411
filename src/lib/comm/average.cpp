#include "lib/comm/average.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "lib/comm/float_mode.hpp"
#include "util/limits.hpp"

namespace muster::comm {

struct Average::Widening {
  int type;
  size_t most_ranks;
  int sum_type;
  size_t sum_size;
  Convert widen;
  Divide divide;
};

namespace {

// ---- Integers ----

template <class T, class Sum>
struct WideSum {
  static void widen(char *terms, const char *values, size_t count) {
#pragma omp simd
    for (size_t at = 0; at < count; ++at) store(terms, at, Sum{load<T>(values, at)});
  }

  static void divide(char *means, const char *sums, size_t count, uint32_t ranks) {
    const auto divisor = static_cast<std::common_type_t<Sum, int32_t>>(ranks);
    for (size_t at = 0; at < count; ++at) {
      store(means, at, static_cast<T>(load<Sum>(sums, at) / divisor));
    }
  }

  static constexpr Average::Widening widening(int type, int sum_type) {
    return {type, size_t{1} << 8 * (sizeof(Sum) - sizeof(T)), sum_type, sizeof(Sum), widen, divide};
  }
};

// No type is wider than 64 bits, so the upper and the lower halves have a sum each.
template <class T>
struct SumOfHalves {
  static constexpr T kBase = T{1} << 32;

  static void widen(char *terms, const char *values, size_t count) {
    for (size_t at = 0; at < count; ++at) {
      store(terms, 2 * at, load<T>(values, at) / kBase);
      store(terms, 2 * at + 1, load<T>(values, at) % kBase);
    }
  }

  static void divide(char *means, const char *sums, size_t count, uint32_t ranks) {
    for (size_t at = 0; at < count; ++at) {
      const __int128_t sum = (__int128_t{load<T>(sums, 2 * at)} << 32) + load<T>(sums, 2 * at + 1);
      store(means, at, static_cast<T>(sum / ranks));
    }
  }

  static constexpr Average::Widening widening(int type) {
    return {type, limits::kRanks, type, 2 * sizeof(T), widen, divide};
  }
};

// For each type, the narrowest sum type comes first.
constexpr std::array kWidenings{
    WideSum<int8_t, int16_t>::widening(MUSTER_INT8, MUSTER_INT16),
    WideSum<int8_t, int32_t>::widening(MUSTER_INT8, MUSTER_INT32),
    WideSum<uint8_t, uint16_t>::widening(MUSTER_UINT8, MUSTER_UINT16),
    WideSum<uint8_t, uint32_t>::widening(MUSTER_UINT8, MUSTER_UINT32),
    WideSum<int16_t, int32_t>::widening(MUSTER_INT16, MUSTER_INT32),
    WideSum<int16_t, int64_t>::widening(MUSTER_INT16, MUSTER_INT64),
    WideSum<uint16_t, uint32_t>::widening(MUSTER_UINT16, MUSTER_UINT32),
    WideSum<uint16_t, uint64_t>::widening(MUSTER_UINT16, MUSTER_UINT64),
    WideSum<int32_t, int64_t>::widening(MUSTER_INT32, MUSTER_INT64),
    WideSum<uint32_t, uint64_t>::widening(MUSTER_UINT32, MUSTER_UINT64),
    SumOfHalves<int64_t>::widening(MUSTER_INT64),
    SumOfHalves<uint64_t>::widening(MUSTER_UINT64),
};
static_assert(limits::kRanks <= size_t{1} << 24, "an 8-bit average needs a 64-bit sum");

const Average::Widening *widening_for(int type, uint32_t ranks) {
  if (type >= MUSTER_FLOAT32) return nullptr;
  for (const Average::Widening &widening : kWidenings) {
    if (widening.type == type && ranks <= widening.most_ranks) return &widening;
  }
  return nullptr;
}

// ---- Floats ----

// Sums are checked and then divided in blocks that stay in the fastest cache.
constexpr size_t kCheckedBytes = 8 * limits::kKiB;

const TypeKernels &kernels_of(int type) { return usable_kernel_sets().back().types[type]; }

// The factor by which terms are scaled down. It is twice what exact sums would need, which leaves
// room for rounding.
template <class T>
T scale_for(uint32_t ranks) {
  return static_cast<T>(2 * std::bit_ceil(ranks));
}

template <class T>
void scale_terms(char *terms, const char *values, size_t count, uint32_t ranks) {
  const T factor = 1 / scale_for<T>(ranks);
  for (size_t at = 0; at < count; ++at) store(terms, at, load<T>(values, at) * factor);
}

template <class T>
T unscaled_mean(T scaled_sum, uint32_t ranks) {
  // A scaled sum is infinite or NaN only if one of its terms is.
  if (!std::isfinite(scaled_sum)) return scaled_sum;
  // A mean of finite values is finite, however their sum was rounded.
  return std::clamp(scaled_sum / static_cast<T>(ranks) * scale_for<T>(ranks),
                    std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
}

template <class T>
void divide_either(char *means, const char *sums, const char *scaled_sums, size_t count,
                   uint32_t ranks) {
  for (size_t at = 0; at < count; ++at) {
    const T sum = load<T>(sums, at);
    store(means, at,
          std::isfinite(sum) ? sum / static_cast<T>(ranks)
                             : unscaled_mean(load<T>(scaled_sums, at), ranks));
  }
}

}  // namespace

Average::Average(int type, uint32_t ranks)
    : type_(type),
      ranks_(ranks),
      widening_(widening_for(type, ranks)),
      value_size_(Reduction({type}).element_size()),
      addition_({sum_type(), MUSTER_SUM}),
      sum_size_(widening_ != nullptr ? widening_->sum_size : addition_.element_size()) {}

int Average::sum_type() const {
  if (widening_ != nullptr) return widening_->sum_type;
  return type_ == MUSTER_FLOAT64 ? MUSTER_FLOAT64 : MUSTER_FLOAT32;
}

bool Average::can_overflow() const { return widening_ == nullptr && type_ != MUSTER_FLOAT16; }

void Average::widen(char *terms, const char *values, size_t count) const {
  const DefaultFloatMode mode;
  (widening_ != nullptr ? widening_->widen : kernels_of(type_).widen)(terms, values, count);
}

size_t Average::divide(char *means, const char *sums, size_t count) const {
  if (widening_ != nullptr) {
    widening_->divide(means, sums, count, ranks_);
    return count;
  }
  const DefaultFloatMode mode;
  const auto all_finite = can_overflow() ? kernels_of(sum_type()).all_finite : nullptr;
  const Divide divide_block = kernels_of(type_).divide;
  const size_t block = kCheckedBytes / sum_size_;
  for (size_t at = 0; at < count; at += block) {
    const size_t some = std::min(block, count - at);
    if (all_finite != nullptr && !all_finite(sums + at * sum_size_, some)) return at;
    divide_block(means + at * value_size_, sums + at * sum_size_, some, ranks_);
  }
  return count;
}

void Average::scale_down(char *terms, const char *values, size_t count) const {
  const DefaultFloatMode mode;
  if (widens()) widen(terms, values, count);
  const auto scale = type_ == MUSTER_FLOAT64 ? scale_terms<double> : scale_terms<float>;
  scale(terms, widens() ? terms : values, count, ranks_);
}

void Average::divide_scaled(char *means, const char *sums, char *scaled_sums, size_t count) const {
  const DefaultFloatMode mode;
  const auto divide_all = type_ == MUSTER_FLOAT64 ? divide_either<double> : divide_either<float>;
  divide_all(widens() ? scaled_sums : means, sums, scaled_sums, count, ranks_);
  if (widens()) kernels_of(type_).narrow(means, scaled_sums, count);
}

}  // namespace muster::comm
