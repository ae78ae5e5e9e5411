#include "lib/comm/kernels.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

// The loops are plain C++. Each is inlined into a function for one instruction set, where the
// compiler vectorises it.
#define INLINED inline __attribute__((always_inline))

namespace muster::comm {
namespace {

// Integer sums and products wrap around, which is defined only for unsigned types. Using those also
// lets the signed and the unsigned type share a kernel.
template <class T, muster_op_t Op>
using Operand = typename std::conditional_t<std::is_integral_v<T> && Op <= MUSTER_PRODUCT,
                                            std::make_unsigned<T>, std::type_identity<T>>::type;

template <muster_op_t Op, class T>
INLINED T apply(T a, T b) {
  using Wide = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, uint32_t, T>;
  T result = a;
  if constexpr (Op == MUSTER_SUM) result = static_cast<T>(Wide(a) + Wide(b));
  if constexpr (Op == MUSTER_PRODUCT) result = static_cast<T>(Wide(a) * Wide(b));
  if constexpr (Op == MUSTER_MIN) result = b < a ? b : a;
  if constexpr (Op == MUSTER_MAX) result = a < b ? b : a;
  if constexpr (std::is_floating_point_v<T>) {
    if (__builtin_isunordered(result, b)) result = std::numeric_limits<T>::quiet_NaN();
  }
  return result;
}

template <class T, muster_op_t Op>
struct Combine {
  static INLINED void run(char *out, const char *a, const char *b, size_t count) {
#pragma omp simd
    for (size_t at = 0; at < count; ++at) {
      store(out, at, apply<Op>(load<T>(a, at), load<T>(b, at)));
    }
  }
};

template <class T>
struct Quotient {
  static INLINED void run(char *out, const char *in, size_t count, uint32_t divisor) {
    const auto by = static_cast<T>(divisor);
    // A power of two has an exact reciprocal, and to multiply is quicker.
    if (std::has_single_bit(divisor)) {
      const T reciprocal = 1 / by;
#pragma omp simd
      for (size_t at = 0; at < count; ++at) store(out, at, load<T>(in, at) * reciprocal);
    } else {
#pragma omp simd
      for (size_t at = 0; at < count; ++at) store(out, at, load<T>(in, at) / by);
    }
  }
};

// x - x is +0, which has no bit set, unless x is infinite or NaN.
template <class T>
struct AllFinite {
  static INLINED bool run(const char *values, size_t count) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    Bits seen = 0;
#pragma omp simd reduction(| : seen)
    for (size_t at = 0; at < count; ++at) {
      seen |= __builtin_bit_cast(Bits, load<T>(values, at) - load<T>(values, at));
    }
    return seen == 0;
  }
};

// ---- 16-bit floats ----
//
// A float32 has more than twice their precision, so computing in float32 and then rounding gives
// the correctly rounded result. The only NaNs to narrow are quiet and have no payload.

INLINED uint32_t bits_of(float value) { return __builtin_bit_cast(uint32_t, value); }
INLINED float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }

// `first ? a : b` without a branch, which would keep a loop with float arithmetic from being
// vectorised.
INLINED uint32_t pick(bool first, uint32_t a, uint32_t b) {
  const uint32_t mask = 0U - static_cast<uint32_t>(first);
  return (a & mask) | (b & ~mask);
}

INLINED uint32_t round_off(uint32_t bits, unsigned dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

struct Bfloat16 {
  static INLINED float widen(uint32_t bits) { return float_of(bits << 16); }
  static INLINED uint32_t narrow(float value) { return round_off(bits_of(value), 16); }
};

struct Float16 {
  static constexpr uint32_t kInfinity = 0x7c00;
  static constexpr uint32_t kLeastNormal = 0x0400;
  static constexpr uint32_t kRebias = (127 - 15) << 23;
  // Between 0.5 and 1, float32's steps are those of a subnormal float16.
  static constexpr float kSubnormalBias = 0.5F;

  static INLINED float widen(uint32_t bits) {
    const uint32_t size = bits & 0x7fff;
    const uint32_t small = bits_of(float_of(bits_of(kSubnormalBias) + size) - kSubnormalBias);
    const uint32_t other = (size << 13) + pick(size >= kInfinity, 2 * kRebias, kRebias);
    return float_of((bits & 0x8000) << 16 | pick(size < kLeastNormal, small, other));
  }

  static INLINED uint32_t narrow(float value) {
    const uint32_t size = bits_of(value) & 0x7fffffff;
    const uint32_t small = bits_of(float_of(size) + kSubnormalBias) - bits_of(kSubnormalBias);
    const uint32_t rounded = round_off(size - kRebias, 13);
    const uint32_t large = pick(size > 0x7f800000, 0x7e00, kInfinity);
    const uint32_t other = pick(rounded < kInfinity, rounded, large);
    return (bits_of(value) >> 16 & 0x8000) |
           pick(size < kRebias + (kLeastNormal << 13), small, other);
  }
};

template <class Format>
struct Widen {
  static INLINED void run(char *out, const char *in, size_t count) {
#pragma omp simd
    for (size_t at = 0; at < count; ++at) store(out, at, Format::widen(load<uint16_t>(in, at)));
  }
};

template <class Format>
struct Narrow {
  static INLINED void run(char *out, const char *in, size_t count) {
#pragma omp simd
    for (size_t at = 0; at < count; ++at) {
      store(out, at, static_cast<uint16_t>(Format::narrow(load<float>(in, at))));
    }
  }
};

// ---- Instruction sets ----

struct Portable {
  template <class Loop, class... Arguments>
  static auto run(Arguments... arguments) -> decltype(Loop::run(arguments...)) {
    return Loop::run(arguments...);
  }
};

#ifdef __x86_64__
struct Avx2 {
  template <class Loop, class... Arguments>
  __attribute__((target("avx2"))) static auto run(Arguments... arguments)
      -> decltype(Loop::run(arguments...)) {
    return Loop::run(arguments...);
  }
};

struct Avx512 {
  template <class Loop, class... Arguments>
  __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl"))) static auto run(
      Arguments... arguments) -> decltype(Loop::run(arguments...)) {
    return Loop::run(arguments...);
  }
};

__attribute__((target("avx2,f16c"))) void widen_f16c(char *out, const char *in, size_t count) {
  for (; count >= 8; count -= 8, in += 16, out += 32) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i_u *>(in));
    _mm256_storeu_ps(reinterpret_cast<float *>(out), _mm256_cvtph_ps(halves));
  }
  Widen<Float16>::run(out, in, count);
}

__attribute__((target("avx2,f16c"))) void narrow_f16c(char *out, const char *in, size_t count) {
  for (; count >= 8; count -= 8, in += 32, out += 16) {
    const __m256 floats = _mm256_loadu_ps(reinterpret_cast<const float *>(in));
    _mm_storeu_si128(reinterpret_cast<__m128i_u *>(out),
                     _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
  }
  Narrow<Float16>::run(out, in, count);
}
#endif

// ---- Tables ----

// Runs the float32 kernels on 16-bit floats, a block at a time.
template <class Set, Convert WidenBlock, Convert NarrowBlock>
struct ViaFloat32 {
  static constexpr size_t kCount = 512;
  struct alignas(64) Block {
    char bytes[kCount * sizeof(float)];
  };

  template <muster_op_t Op>
  static void combine(char *out, const char *a, const char *b, size_t count) {
    Block x;
    Block y;
    for (size_t at = 0; at < count; at += kCount) {
      const size_t some = std::min(kCount, count - at);
      WidenBlock(x.bytes, a + 2 * at, some);
      WidenBlock(y.bytes, b + 2 * at, some);
      constexpr Kernel kKernel = Set::template run<Combine<float, Op>>;
      kKernel(x.bytes, x.bytes, y.bytes, some);
      NarrowBlock(out + 2 * at, x.bytes, some);
    }
  }

  static void divide(char *out, const char *in, size_t count, uint32_t divisor) {
    Block x;
    for (size_t at = 0; at < count; at += kCount) {
      const size_t some = std::min(kCount, count - at);
      constexpr Divide kDivide = Set::template run<Quotient<float>>;
      kDivide(x.bytes, in + 4 * at, some, divisor);
      NarrowBlock(out + 2 * at, x.bytes, some);
    }
  }

  static constexpr TypeKernels kKernels{
      {combine<MUSTER_SUM>, combine<MUSTER_PRODUCT>, combine<MUSTER_MIN>, combine<MUSTER_MAX>},
      divide,
      nullptr,
      WidenBlock,
      NarrowBlock};
};

template <class Set, class T, muster_op_t Op>
constexpr Kernel kKernel = Set::template run<Combine<Operand<T, Op>, Op>>;

template <class Set, class T>
constexpr TypeKernels kPlain{{kKernel<Set, T, MUSTER_SUM>, kKernel<Set, T, MUSTER_PRODUCT>,
                              kKernel<Set, T, MUSTER_MIN>, kKernel<Set, T, MUSTER_MAX>}};

template <class Set, class T>
constexpr TypeKernels kFloats{kPlain<Set, T>.combine, Set::template run<Quotient<T>>,
                              Set::template run<AllFinite<T>>};

template <class Set, class Loop>
constexpr Convert kConvert = Set::template run<Loop>;

// In the order of muster_type_t.
template <class Set, Convert WidenHalf, Convert NarrowHalf>
constexpr KernelSet kernel_set(View name) {
  using Half = ViaFloat32<Set, WidenHalf, NarrowHalf>;
  using Bfloat = ViaFloat32<Set, kConvert<Set, Widen<Bfloat16>>, kConvert<Set, Narrow<Bfloat16>>>;
  return {name,
          {kPlain<Set, int8_t>, kPlain<Set, uint8_t>, kPlain<Set, int16_t>, kPlain<Set, uint16_t>,
           kPlain<Set, int32_t>, kPlain<Set, uint32_t>, kPlain<Set, int64_t>, kPlain<Set, uint64_t>,
           kFloats<Set, float>, kFloats<Set, double>, Half::kKernels, Bfloat::kKernels}};
}

constexpr std::array kSets{
    kernel_set<Portable, kConvert<Portable, Widen<Float16>>, kConvert<Portable, Narrow<Float16>>>(
        "portable"),
#ifdef __x86_64__
    kernel_set<Avx2, widen_f16c, narrow_f16c>("AVX2"),
    kernel_set<Avx512, widen_f16c, narrow_f16c>("AVX-512"),
#endif
};

size_t count_usable() {
#ifdef __x86_64__
  std::array<unsigned, 4> id{};
  const bool has_f16c = __get_cpuid(1, &id[0], &id[1], &id[2], &id[3]) && (id[2] & bit_F16C) != 0;
  if (!has_f16c || !__builtin_cpu_supports("avx2")) return 1;
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl")) {
    return 2;
  }
#endif
  return kSets.size();
}

}  // namespace

std::span<const KernelSet> usable_kernel_sets() {
  static const size_t count = count_usable();
  return {kSets.data(), count};
}

}  // namespace muster::comm
