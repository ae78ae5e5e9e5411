// Every kernel set that this processor can run, against arithmetic done one value at a time.
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "lib/comm/average.hpp"
#include "test.hpp"
#include "util/bytes.hpp"

namespace muster::test::kernel_test {
namespace {

using namespace comm;

template <class T>
T reference(int op, T a, T b) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  T result = op == MUSTER_MIN ? std::min(a, b) : std::max(a, b);
  if (op == MUSTER_SUM) result = static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
  if (op == MUSTER_PRODUCT) result = static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b));
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || std::isnan(b) || std::isnan(result)) {
      return std::numeric_limits<T>::quiet_NaN();
    }
  }
  return result;
}

// A 16-bit float, by its definition. It rounds by searching for the nearest value.
class Format {
 public:
  explicit Format(int fraction_bits) : fraction_bits_(fraction_bits) {
    const int bias = (1 << (14 - fraction_bits)) - 1;
    // Infinity stands where the next power of two would.
    for (int bits = 0; bits <= (2 * bias + 1) << fraction_bits; ++bits) {
      const int exponent = bits >> fraction_bits;
      const int digits = bits - (std::max(exponent - 1, 0) << fraction_bits);
      sizes_.push_back(std::ldexp(digits, std::max(exponent, 1) - bias - fraction_bits));
    }
  }

  double value(uint16_t bits) const {
    const size_t size = bits & 0x7fff;
    if (size > infinity()) return NAN;
    return std::copysign(size == infinity() ? INFINITY : sizes_[size], bits == size ? 1. : -1.);
  }

  uint16_t round(double value) const {
    if (std::isnan(value)) return infinity() | 1 << (fraction_bits_ - 1);
    const double size = std::fabs(value);
    size_t above = std::lower_bound(sizes_.begin(), sizes_.end() - 1, size) - sizes_.begin();
    if (above > 0) {
      const double middle = (sizes_[above - 1] + sizes_[above]) / 2;
      if (size < middle || (size == middle && above % 2 == 1)) --above;
    }
    return above | (std::signbit(value) ? 0x8000 : 0);
  }

 private:
  size_t infinity() const { return sizes_.size() - 1; }

  int fraction_bits_;
  std::vector<double> sizes_;
};

// The buffers start at odd addresses, and the calls have many lengths.
void expect_kernels(int type, int op, size_t each, View a, View b, View expected) {
  for (const KernelSet &set : usable_kernel_sets()) {
    note_case(str_format("{}, type {}, operation {}", set.name, type, op));
    Bytes out = "<" + Bytes(a) + ">";
    const Bytes other = "..." + Bytes(b);
    for (size_t at = 0, count = 0; at < a.size(); at += count * each) {
      count = std::min(count * 3 / 2 + 1, (a.size() - at) / each);
      char *values = &out[1 + at];
      set.types[type].combine[op](values, values, &other[3 + at], count);
    }
    EXPECT(out.front() == '<' && out.back() == '>');
    const size_t right = std::mismatch(expected.begin(), expected.end(), &out[1]).second - &out[1];
    EXPECT_EQ(right / each, a.size() / each);
  }
}

template <class T>
View bytes(const std::vector<T> &values) {
  return {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)};
}

template <class T, class Reference>
void expect_type(int type, const std::vector<T> &a, const std::vector<T> &b, Reference reference) {
  std::vector<T> expected(a.size());
  for (int op = MUSTER_SUM; op < MUSTER_AVERAGE; ++op) {
    for (size_t at = 0; at < a.size(); ++at) expected[at] = reference(op, a[at], b[at]);
    expect_kernels(type, op, sizeof(T), bytes(a), bytes(b), bytes(expected));
  }
}

template <class T>
void expect_native(int type) {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> edges{T(0),
                             static_cast<T>(-T(0)),
                             T(1),
                             Limits::lowest(),
                             Limits::max(),
                             Limits::denorm_min(),
                             Limits::infinity(),
                             static_cast<T>(-Limits::infinity()),
                             static_cast<T>(-Limits::quiet_NaN())};
  Random random;
  const auto draw = [&] {
    T value = edges[random.below(edges.size())];
    if (!random.one_in(3)) std::memcpy(&value, random.bytes(sizeof value).data(), sizeof value);
    return value;
  };
  std::vector<T> a(3000);
  std::vector<T> b(3000);
  std::generate(a.begin(), a.end(), draw);
  std::generate(b.begin(), b.end(), draw);
  expect_type(type, a, b, reference<T>);
}

// Pairs every value with a nearby one, so that rounding often hits a tie, and with a random one.
void expect_16_bits(int type, const Format &format) {
  Random random;
  std::vector<uint16_t> a;
  std::vector<uint16_t> b;
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    a.insert(a.end(), 2, bits);
    b.push_back(bits ^ (random.next() & 0x83ff));
    b.push_back(random.next());
  }
  expect_type(type, a, b, [&](int op, uint16_t x, uint16_t y) {
    return format.round(reference(op, format.value(x), format.value(y)));
  });
}

TEST(kernels, integers_wrap_around) {
  expect_native<int8_t>(MUSTER_INT8);
  expect_native<uint8_t>(MUSTER_UINT8);
  expect_native<int16_t>(MUSTER_INT16);
  expect_native<uint16_t>(MUSTER_UINT16);
  expect_native<int32_t>(MUSTER_INT32);
  expect_native<uint32_t>(MUSTER_UINT32);
  expect_native<int64_t>(MUSTER_INT64);
  expect_native<uint64_t>(MUSTER_UINT64);
}

TEST(kernels, float_results_that_are_nan_are_the_canonical_nan) {
  expect_native<float>(MUSTER_FLOAT32);
  expect_native<double>(MUSTER_FLOAT64);
}

TEST(kernels, float16_rounds_to_nearest_even) { expect_16_bits(MUSTER_FLOAT16, Format(10)); }
TEST(kernels, bfloat16_rounds_to_nearest_even) { expect_16_bits(MUSTER_BFLOAT16, Format(7)); }

// `round` gives the bits of a quotient.
template <class Sum, class Round>
void expect_quotients(int type, Round round) {
  Random random;
  std::vector<Sum> sums(3001);
  for (Sum &sum : sums) {
    sum = load<Sum>(random.bytes(sizeof sum).data(), 0);
    if (std::isnan(sum)) sum = std::numeric_limits<Sum>::quiet_NaN();
  }
  for (const uint32_t divisor : {3, 8}) {
    std::vector<decltype(round(Sum()))> expected(sums.size());
    std::transform(sums.begin(), sums.end(), expected.begin(),
                   [&](Sum sum) { return round(sum / static_cast<Sum>(divisor)); });
    for (const KernelSet &set : usable_kernel_sets()) {
      note_case(str_format("{}, type {}, divisor {}", set.name, type, divisor));
      Bytes means(bytes(expected).size(), '?');
      set.types[type].divide(means.data(), bytes(sums).data(), sums.size(), divisor);
      EXPECT(means == bytes(expected));
    }
  }
}

TEST(kernels, quotients_round_to_nearest_even) {
  expect_quotients<float>(MUSTER_FLOAT32, [](float mean) { return mean; });
  expect_quotients<double>(MUSTER_FLOAT64, [](double mean) { return mean; });
  expect_quotients<float>(MUSTER_FLOAT16, std::bind_front(&Format::round, Format(10)));
  expect_quotients<float>(MUSTER_BFLOAT16, std::bind_front(&Format::round, Format(7)));
}

template <class T>
void expect_finding(int type) {
  using Limits = std::numeric_limits<T>;
  for (const KernelSet &set : usable_kernel_sets()) {
    std::vector<T> values(71, Limits::lowest());
    for (T &value : values) {
      for (const T odd : {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), T(-0.)}) {
        value = odd;
        EXPECT_EQ(set.types[type].all_finite(bytes(values).data(), values.size()), odd == 0);
      }
    }
  }
}

TEST(kernels, a_value_that_is_not_finite_is_found_at_any_place) {
  expect_finding<float>(MUSTER_FLOAT32);
  expect_finding<double>(MUSTER_FLOAT64);
}

// Every rank has the same value. The numbers of ranks lie on both sides of each change of width.
template <class T>
void expect_own_mean(int type, const std::vector<T> &values) {
  for (const uint32_t ranks : {2, 256, 257, 258, 65536, 65537, 65538}) {
    note_case(str_format("type {}, {} ranks", type, ranks));
    const Average average(type, ranks);
    Bytes terms(values.size() * average.sum_size(), '\0');
    Bytes sums = terms;
    average.widen(terms.data(), bytes(values).data(), values.size());
    for (uint32_t left = ranks; left > 0; left /= 2) {
      if (left % 2 == 1)
        average.addition().combine(sums.data(), sums.data(), terms.data(), sums.size());
      average.addition().combine(terms.data(), terms.data(), terms.data(), terms.size());
    }
    Bytes means(bytes(values).size(), '?');
    EXPECT_EQ(average.divide(means.data(), sums.data(), values.size()), values.size());
    EXPECT(means == bytes(values));
  }
}

template <class... Types>
void expect_own_means(int type) {
  (expect_own_mean<Types>(type++,
                          {std::numeric_limits<Types>::min(), std::numeric_limits<Types>::max()}),
   ...);
}

TEST(average, the_average_of_equal_extreme_values_is_exact_for_many_ranks) {
  expect_own_means<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>(
      MUSTER_INT8);
  expect_own_mean<uint16_t>(MUSTER_FLOAT16, {0x0001, 0x7bff, 0xfbff});
}

TEST(kernels, an_unknown_type_or_operation_is_refused) {
  EXPECT_REFUSED(Reduction({-1, MUSTER_SUM}), MUSTER_ERR_ARGUMENT, "-1 is not a muster_type_t");
  EXPECT_REFUSED(Reduction({MUSTER_INT8, 99}), MUSTER_ERR_ARGUMENT, "99 is not a muster_op_t");
}

}  // namespace
}  // namespace muster::test::kernel_test
